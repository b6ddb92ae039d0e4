"""What the tests do with a page, and headless Chromium, driven through its DevTools protocol on a pair of pipes."""

import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

from lab import wait_for

OPTIONS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync
--disable-component-update --disable-extensions --hide-scrollbars --remote-debugging-pipe"""
# No name resolves, so neither the page nor the browser can reach past this machine.
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9}


class Browser:
    """A subclass has value, go_to, click_at, press, resize, prefer and close, and collects errors and requests."""

    def open(self, url: str) -> None:
        self.go_to(url)
        self.wait_for_text("#tiles", "Progress")

    def text(self, selector: str) -> str:
        return str(self.value(f"document.querySelector({json.dumps(selector)})?.innerText ?? ''"))

    def wait_for_text(self, selector: str, part: str) -> None:
        wait_for(lambda: part in self.text(selector) or self.errors)
        assert not self.errors, self.errors

    def click(self, selector: str, across: float = 0.5, down: float = 0.5) -> None:
        self.settle()
        element = f"document.querySelector({json.dumps(selector)})"
        box = self.value(f"{element}.scrollIntoView({{block: 'center'}}), {element}.getBoundingClientRect().toJSON()")
        self.click_at(box["x"] + across * box["width"], box["y"] + down * box["height"])

    def settle(self) -> None:
        """Waits until a change of layout has been drawn."""
        for _ in range(3):
            self.value("new Promise(requestAnimationFrame)")


class Chromium(Browser):
    def __init__(self, profile: Path, width: int = 1360, height: int = 900) -> None:
        options = [*OPTIONS.split(), ONLY_LOOPBACK, f"--user-data-dir={profile}"]
        if os.geteuid() == 0:
            options.append("--no-sandbox")  # It does not start as root otherwise.
        argv = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *options]
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        assert self.process.stdin and self.process.stdout
        self.commands, self.replies = self.process.stdin, self.process.stdout
        self.unread = b""
        self.count = 0
        self.session: dict[str, str] = {}
        self.errors: list[Any] = []
        self.requests: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(width, height)

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], 180)[0], "Chromium does not answer"
            more = self.replies.read(1 << 20)
            assert more, "Chromium has ended, or is not installed"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method: str, **params: Any) -> Any:
        self.count += 1
        command = {"id": self.count, "method": method, "params": params} | self.session
        self.commands.write(json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.count:
            event, details = message.get("method"), message.get("params")
            if event == "Runtime.exceptionThrown" or (
                event == "Log.entryAdded" and details["entry"]["level"] == "error"
            ):
                self.errors.append(details)
            if event == "Network.requestWillBeSent":
                self.requests.append(details["request"]["url"])
        assert "error" not in message, message
        return message["result"]

    def value(self, expression: str) -> Any:
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def press(self, *keys: str) -> None:
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            for kind in ("keyDown", "keyUp"):
                self.call(
                    "Input.dispatchKeyEvent", type=kind, key=key, text=text, windowsVirtualKeyCode=KEY_CODES.get(key, 0)
                )

    def go_to(self, url: str) -> None:
        self.call("Page.navigate", url=url)

    def click_at(self, x: float, y: float) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def prefer(self, scheme: str) -> None:
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def close(self) -> None:
        self.commands.close()  # Chromium ends with its pipe.
        self.process.wait(60)
        self.replies.close()
