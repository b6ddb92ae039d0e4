"""Headless Firefox, driven through WebDriver BiDi on loopback."""

import json
import subprocess

from browser import Browser
from lab import wait_for

KEYS = {"Tab": 0x04, "Enter": 0x06, "Escape": 0x0C, "PageDown": 0x0F, "ArrowLeft": 0x12, "ArrowRight": 0x14}
KEYS |= {"ArrowDown": 0x15}


class Firefox(Browser):
    def __init__(self, profile):
        self.profile, self.errors, self.requests, self.count = profile, [], [], 0
        profile.mkdir()
        self.start("light")

    def start(self, scheme):
        import websocket  # Only scripts/test --all installs it.

        settings = {
            "network.dns.disabled": True,  # So that neither the page nor the browser can reach past this machine.
            "layout.css.prefers-color-scheme.content-override": ["dark", "light"].index(scheme),
        }
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items())
        (self.profile / "user.js").write_text("".join(lines))
        log = self.profile / "log"
        with log.open("w") as output:
            argv = ["firefox-esr", "--headless", "--no-remote", "--profile", self.profile, "--remote-debugging-port=0"]
            self.process = subprocess.Popen(argv, stdout=output, stderr=output)
        address = wait_for(lambda: [word for word in log.read_text().split() if word.startswith("ws://127.0.0.1")])[0]
        self.socket = websocket.create_connection(f"{address}/session", timeout=180, suppress_origin=True)
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"], contexts=[self.context])
        self.resize(1360, 900)

    def call(self, method, **params):
        self.count += 1
        self.socket.send(json.dumps({"id": self.count, "method": method, "params": params}))
        while (message := json.loads(self.socket.recv())).get("id") != self.count:
            if message["method"] == "network.beforeRequestSent":
                self.requests.append(message["params"]["request"]["url"])
            elif message["params"]["level"] == "error":
                self.errors.append(message["params"])
        assert message["type"] == "success", message
        return message["result"]

    def value(self, expression):
        as_text = f"Promise.resolve(({expression})).then((value) => JSON.stringify(value ?? null))"
        result = self.call("script.evaluate", expression=as_text, target={"context": self.context}, awaitPromise=True)
        assert result["type"] == "success", result
        return json.loads(result["result"]["value"])

    def go_to(self, url):
        self.call("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def act(self, device, actions):
        self.call(
            "input.performActions", context=self.context, actions=[{"type": device, "id": device, "actions": actions}]
        )

    def press(self, *keys):
        values = [chr(0xE000 + KEYS[key]) if len(key) > 1 else key for key in keys]
        self.act("key", [{"type": kind, "value": value} for value in values for kind in ("keyDown", "keyUp")])

    def click_at(self, x, y):
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.act("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *presses])

    def resize(self, width, height):
        self.call("browsingContext.setViewport", context=self.context, viewport={"width": width, "height": height})

    def prefer(self, scheme):
        self.close()
        self.start(scheme)

    def close(self):
        self.call("browser.close")
        self.socket.close()
        self.process.wait(60)
