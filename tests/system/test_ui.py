"""stint ui and stint report, over HTTP and in Chromium and Firefox."""

import http.client
import json
import signal
import socket
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest
from browser import Browser, Chromium
from firefox import Firefox
from history import Attempt, ensemble, freeze, invent, serve
from lab import Lab, wait_for

MARKUP = "</script><img src=x onerror=document.title=1> @DATA@"
ROUTES = ("/", "/api/view", "/api/job?name=SETUP", "/metrics")


@pytest.fixture(params=[Chromium, pytest.param(Firefox, marks=pytest.mark.large)])
def browser(tmp_path: Path, request: pytest.FixtureRequest) -> Iterator[Browser]:
    with closing(request.param(tmp_path / "profile")) as started:
        yield started


def get(address: str, route: str, method: str = "GET", **headers: str) -> tuple[int, str]:
    """It sends the token as a header, unless `headers` has another."""
    parts = urlsplit(address)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=120)) as connection:
        connection.request(method, route, headers={"Authorization": parts.query.replace("token=", "Bearer ")} | headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def view(address: str, since: int = 0) -> Any:
    return json.loads(get(address, f"/api/view?since={since}")[1])


def chain_of_two(lab: Lab) -> None:
    freeze(
        lab,
        {"NUMCHUNKS": 2, "CHUNKSIZEUNIT": "year"},
        {"SIM": {"RUNNING": "chunk", "DEPENDENCIES": "SIM-1"}},
        CONFIG={"BUDGET": 100},
    )


def test_every_route_needs_the_token_and_a_loopback_name(lab: Lab) -> None:
    chain_of_two(lab)
    server, address = serve(lab)
    port, token = urlsplit(address).port, address.split("=")[1]
    assert f"\nssh -N -L {port}:127.0.0.1:{port} " in server.output()
    assert lab.command("ss", "-Hltn", f"sport = :{port}").stdout.split()[3::5] == [f"127.0.0.1:{port}"]
    for route in (*ROUTES, "/style.css"):
        for wrong in ("", "Bearer ", f"Bearer {token[:-1]}", f"Bearer {token}0", f"Basic {token}"):
            assert get(address, route, Authorization=wrong)[0] == 401
    for route in ROUTES:
        assert get(address, f"{route}{'&' if '?' in route else '?'}token={token}", Authorization="")[0] == 200
        assert get(address, route, Host="localhost:1234")[0] == 200
        for host in ("example.org", f"127.0.0.1.example.org:{port}", ""):
            assert get(address, route, Host=host)[0] == 403
        assert get(address, route, "POST")[0] == 405
    assert get(address, "/../state.db")[0] == get(address, "/api/job?name=..%2F..")[0] == 404
    assert "SETUP" in get(address, "/api/job?name=SETUB")[1]
    assert token not in serve(lab)[1]
    assert "Give --port another number" in lab.stint("ui", "run", "--port", str(port), status=1).stderr
    lab.stint("ui", "run", "--port", "65536", status=2)
    lab.stint("ui", ".", status=2)
    server.send_signal(signal.SIGTERM)
    lab.finish(server)


def test_metrics_and_changes_follow_the_campaign(lab: Lab) -> None:
    chain_of_two(lab)
    past = [Attempt("1_SIM", 0, 0, 1, 10, "timeout"), Attempt("1_SIM", 1, 2, 4, 10)]
    invent(lab, past)
    address = serve(lab)[1]
    lines = get(address, "/metrics")[1].splitlines()
    samples = dict(line.replace('campaign="t"', "").split() for line in lines if not line.startswith("#"))
    assert all(f"# TYPE {name.split('{')[0]} gauge" in lines for name in samples)
    expected = {
        'stint_jobs{,state="completed"}': 2,
        "stint_daemon_up{}": 0,
        "stint_sypd{}": 12,
        "stint_asypd{}": 6,
        "stint_core_seconds{}": 108000,
        "stint_budget_core_seconds{}": 360000,
        'stint_lost_core_seconds{,cause="timeout"}': 36000,
        'stint_section_queue_seconds{,section="SIM"}': 3600,
    }
    assert {name: float(samples[name]) for name in expected} == pytest.approx(expected)

    first = view(address)
    assert first["spending"][-1][1:] == pytest.approx([30, 10])
    assert first["speed"] == [[1, pytest.approx(12), pytest.approx(6)]]
    assert "jobs" not in view(address, first["version"])
    invent(lab, [*past, Attempt("2_SIM", 4, 4, None, 10, "running")])
    wait_for(lambda: view(address)["status"]["counts"]["running"] == 1)
    changes = view(address, first["version"])
    assert "graph" not in changes
    assert len(changes["jobs"]) == 7
    assert changes["jobs"][:3] == [first["graph"]["names"].index("2_SIM"), first["states"].index("running"), 1]


def test_a_reload_sends_the_new_graph(lab: Lab) -> None:
    chain_of_two(lab)
    address = serve(lab)[1]
    version = view(address)["version"]
    lab.stint("reload", "run", "--yes", "--set", "EXPERIMENT.NUMCHUNKS=3")
    graph = wait_for(lambda: view(address, version).get("graph"))
    assert graph["names"] == ["SETUP", "1_SIM", "2_SIM", "3_SIM"]


def test_idle_and_slow_clients_keep_nobody_waiting(lab: Lab) -> None:
    ensemble(lab, members=10, chunks=100)
    address = serve(lab)[1]
    parts = urlsplit(address)
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", parts.port or 0))) for _ in range(150)]
        clients[-1].sendall(f"GET /api/view?{parts.query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert clients[-1].recv(12) == b"HTTP/1.1 200"
        with closing(sqlite3.connect(lab.run_dir / "state.db", timeout=0)) as database:
            database.execute("BEGIN EXCLUSIVE")
        assert get(address, "/metrics")[0] == 200


def test_the_page_never_asks_slurm(lab: Lab) -> None:
    lab.workflow("JOBS: {LATE: {SCRIPT: 'true', CUSTOM_DIRECTIVES: ['#SBATCH --begin=now+1hour']}}\n")
    lab.run("--once")
    (slot,) = lab.slots()
    for program in ("squeue", "scontrol", "sacct", "sinfo"):
        lab.wrap(program, f"touch {lab.folder}/asked; exit 1")
    why = json.loads(get(serve(lab)[1], "/api/job?name=LATE")[1])["why"]
    lab.stint("report", "run")
    lab.command("scancel", slot[0])
    assert why["kind"] == "pending" and slot[0] in why["text"]
    assert not (lab.folder / "asked").exists()


def pixel(browser: Browser, across: float, down: float) -> str:
    """The grid's colour at a point."""
    at = f"grid.canvas.width * {across}, grid.canvas.height * {down}"
    return "#" + bytes(browser.value(f"[...grid.canvas.getContext('2d').getImageData({at}, 1, 1).data]")[:3]).hex()


def test_the_page_follows_a_campaign_by_keyboard_and_shows_logs_as_text(lab: Lab, browser: Browser) -> None:
    lab.write("markup", MARKUP.encode() + b" \xff\n")
    lab.write(
        "sim.sh",
        f"""
        if [ %MEMBER%%CHUNK% != b2 ]; then exit; fi
        echo "try %FAIL_COUNT%"
        until [ -e {lab.folder}/gate ] || ((SECONDS > 600)); do sleep 0.1; done
        cat {lab.folder}/markup
        exit 7
        """,
    )
    lab.workflow(
        """
        EXPERIMENT: {MEMBERS: a b, NUMCHUNKS: 3, CHUNKSIZEUNIT: month}
        JOBS: {SIM: {RUNNING: chunk, DEPENDENCIES: SIM-1, FILE: sim.sh, RETRIALS: 1}}
        """,
        head="DEFAULT: {EXPID: t}\n",
    )
    daemon = lab.start()
    wait_for(lambda: lab.journals.file("b_2_SIM", "1.log"))
    server, address = serve(lab)
    browser.prefer("light")
    browser.open(address)
    browser.wait_for_text("#tiles", "1 running")
    browser.press("g", "ArrowDown", "ArrowRight", "Enter")
    browser.wait_for_text("#log", "try 0")
    assert browser.text("#panel h2") == "b_2_SIM"

    lab.write("gate", "")
    assert daemon.wait(300) == 1
    browser.wait_for_text("#attention", "b_2_SIM")
    browser.wait_for_text("#tiles", "4 completed")
    browser.wait_for_text("#log", f"try 1\n{MARKUP} \ufffd")
    browser.press("Tab", "Tab", "Enter")
    browser.wait_for_text("#log", "try 0")
    browser.press("Escape")
    assert browser.value("document.activeElement.id") == "grid"
    browser.press("/", *"b 3", "Enter")
    browser.wait_for_text("#panel", "It waits for b_2_SIM")
    browser.press("n")
    browser.wait_for_text("#panel", "It failed")
    browser.press("Escape")
    browser.settle()
    assert [pixel(browser, across, 0.8) for across in (0.2, 0.45, 0.9)] == ["#2f9e77", "#d92d3f", "#e4e7ed"]
    browser.press("t")
    assert pixel(browser, 0.45, 0.8) == "#ff5c6c"
    browser.click("#grid", 0.9, 0.4)
    browser.wait_for_text("#panel h2", "a_3_SIM")
    assert browser.value("document.images.length") == 0
    assert all(url.startswith((address.split("?")[0], "data:")) for url in browser.requests)

    server.terminate()
    wait_for(lambda: "does not answer" in browser.text("#trouble"))
    file = Path(lab.stint("report", "run").stdout.strip())
    assert file == lab.folder / "t-report.html"
    browser.go_to("about:blank")
    browser.settle()
    browser.errors.clear()
    browser.requests.clear()
    browser.open(f"{file.as_uri()}#b_2_SIM")
    browser.wait_for_text("#log", MARKUP)
    assert browser.value("document.images.length") == 0
    assert all(url.startswith((file.as_uri(), "data:")) for url in browser.requests)


def test_a_large_campaign_is_merged_to_fit_and_hides_no_failure(lab: Lab, browser: Browser) -> None:
    freeze(lab, {"MEMBERS": "m[001-120]", "NUMCHUNKS": 200}, {"SIM": {"RUNNING": "chunk"}})
    invent(lab, [Attempt("m060_100_SIM", 0, 1, 2, 4, "failed"), Attempt("m001_1_SIM", 0, 0, 100, 4)])
    lab.stint("report", "run", "--output", "page.html")
    browser.prefer("dark")
    browser.open((lab.folder / "page.html").as_uri())
    assert "a cell is 2 members × 2 chunks" in browser.text("#grid-note")
    assert "failed" in browser.text("#grid-key")
    browser.press("g", "PageDown", "PageDown", *["ArrowDown"] * 9, *["ArrowRight"] * 49, "Enter")
    browser.wait_for_text("#panel", "It failed")
    assert browser.text("#panel h2") == "m060_100_SIM"
    browser.press("/", *"m120_200_SIM", "Enter")
    browser.wait_for_text("#panel", "only of its most notable jobs")
    browser.press("Escape")
    browser.click(".node[data-key=SETUP]")
    browser.wait_for_text("#grid-note", "SETUP only")
    browser.press("Enter")
    browser.value("timeline.canvas.focus()")
    browser.press("+", "ArrowLeft")
    assert browser.value("timeline.shown().map((time) => (time - timeline.whole[0]) / HOUR)") == [40, 90]
    browser.click("#timeline", 0.5, 21 / browser.value("timeline.canvas.clientHeight"))
    browser.wait_for_text("#panel h2", "m001_1_SIM")
    assert not browser.errors


@pytest.mark.large
def test_the_pages_benchmark_needs_no_slurm(lab: Lab) -> None:
    lab.env.pop("SLURM_CONF", None)
    script = Path(__file__).with_name("measure_web.py")
    # Its status says whether the limits were met, which a sanitized build does not promise.
    result = lab.command("/usr/bin/python3", "-B", script, lab.folder, status=None, seconds=1800)
    assert "the report's size" in result.stdout, result.stderr


def test_the_address_the_keyboard_and_the_theme(lab: Lab, browser: Browser) -> None:
    chain_of_two(lab)
    invent(lab, [Attempt("1_SIM", 0, 0, 1, 10)])
    address = serve(lab)[1]
    browser.resize(800, 700)
    browser.open(address + "#NO_SUCH")
    browser.wait_for_text("#panel", "no job named NO_SUCH")
    browser.press("/", "S", "I", "M")
    box = "byId('search').getBoundingClientRect()"
    assert browser.value(f"document.elementFromPoint({box}.x + 5, {box}.y + 5).id") == "search"
    browser.press("Tab", "Enter")
    browser.wait_for_text("#panel h2", "2_SIM")
    browser.wait_for_text("#panel .jobs", "1_SIM")
    browser.click('#panel .jobs [data-key="1_SIM"]')
    browser.wait_for_text("#panel h2", "1_SIM")
    browser.value("history.back()")
    browser.wait_for_text("#panel h2", "2_SIM")
    assert "budget 100" not in browser.text("#spending")
    browser.press("t")
    browser.open(serve(lab)[1])
    assert browser.value("document.documentElement.dataset.theme") == "dark"


def test_a_page_whose_server_hangs_says_as_of_when_it_is(lab: Lab, browser: Browser) -> None:
    chain_of_two(lab)
    server, address = serve(lab)
    browser.open(address)
    browser.value("getSelection().selectAllChildren(byId('freshness'))")
    selected, now = browser.value("[getSelection().toString(), campaign.view.now]")
    wait_for(lambda: browser.value("campaign.view.now") > now + 1000)
    assert browser.value("getSelection().toString()") == selected
    server.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: "This page is as of" in browser.text("header #trouble"))
        assert browser.text("#freshness") == "out of date"
    finally:
        server.send_signal(signal.SIGCONT)


def test_a_campaign_whose_partition_is_down_says_so_at_the_top(lab: Lab, own_slurm: Any, browser: Browser) -> None:
    own_slurm()
    lab.command("scontrol", "update", "PartitionName=compute", "State=DOWN")
    lab.workflow("JOBS: {A: {SCRIPT: 'true'}}\n")
    lab.start()
    wait_for(lambda: "\nNothing runs. Slurm will not start A" in lab.stint("status", "run", status=None).stdout)
    browser.open(serve(lab)[1])
    assert "its partition is down" in browser.text("header #standstill")
    assert browser.text("#timeline-key") == "in the queue"
