"""What bench/web runs. Each time is the median of five."""

import os
import sqlite3
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from browser import Browser, Chromium
from history import ensemble, serve
from lab import Lab

# Until the frame that shows it has been painted.
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        begun = time.perf_counter()
        work()
        times.append(time.perf_counter() - begun)
    return statistics.median(times)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def share_of_a_core(lab: Lab, pid: int) -> float:
    """While a page is open, and the campaign changes each second."""
    begun, before = time.perf_counter(), cpu_seconds(pid)
    with closing(sqlite3.connect(lab.run_dir / "state.db", timeout=60)) as database:
        for _ in range(30):
            with database:
                database.execute("INSERT INTO events VALUES (NULL, 0, 'notice', '', 'a change')")
            time.sleep(1)
    return (cpu_seconds(pid) - before) / (time.perf_counter() - begun)


def measure(lab: Lab, browser: Browser) -> list[tuple[str, float, float, str]]:
    ensemble(lab, members=100, chunks=500)
    server, address = serve(lab)

    def load() -> None:
        browser.call("Page.navigate", url="about:blank")
        browser.open(address)
        browser.value(PAINTED)

    def keys(*names: str) -> float:
        def press() -> None:
            for name in names:
                browser.press(name)
                browser.value(PAINTED)

        return seconds(press) / len(names)

    def open_job() -> None:
        browser.press("n")
        browser.value("panel.refresh()")
        browser.value(PAINTED)

    rows = [("first view", seconds(load), 2.0, "s"), ("redraw of everything", keys("t"), 0.2, "s")]
    browser.press("g")
    rows.append(("a key in the grid", keys("ArrowRight", "ArrowDown"), 0.1, "s"))
    browser.value("timeline.canvas.focus()")
    rows.append(("zoom of the timeline", keys("+", "-"), 0.1, "s"))
    rows.append(("opening a job", seconds(open_job), 0.5, "s"))
    browser.press("Escape")
    rows.append(("server's share of a core", share_of_a_core(lab, server.pid), 0.15, ""))
    peak = Path(f"/proc/{server.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    rows.append(("server's memory", int(peak) / 1000, 200, "MB"))
    rows.append(("stint stats", seconds(lambda: lab.stint("stats", "run")), 2, "s"))
    rows.append(("stint report", seconds(lambda: lab.stint("report", "run")), 10, "s"))
    rows.append(("the report's size", (lab.folder / "t-report.html").stat().st_size / 1e6, 10, "MB"))
    assert not browser.errors, browser.errors
    return rows


if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "lab"
    folder.mkdir()
    with closing(Lab(folder)) as scratch, closing(Chromium(folder / "profile")) as chromium:
        results = measure(scratch, chromium)
    for what, value, limit, unit in results:
        print(f"{what:26}{value:8.3g} {unit:2} of {limit:<5} ({value / limit:.2f})")
    sys.exit(any(value > limit for _, value, limit, _ in results))
