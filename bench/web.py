"""The web app in headless Chromium: a long conversation and a large diff, each beside a small one.
Prints how long each takes to open, and its frames while it is in use."""

import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from programs import paddock
from table import duration, print_row
from timing import size

from scripted_model import Reply, ScriptedModel

ROUNDS = size(5, 1)
STEP = "It **reads** `one` more file, and says a few [words](https://example.com) of it. " * 4

# Each records the time between frames, while it does its work in every one.
FRAMES = """return tab.evaluate(async () => {
    const box = document.querySelector(".scroller"), gaps = [];
    for (let last = await new Promise(requestAnimationFrame); %s; ) {
        %s;
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
})"""
SCROLLING = FRAMES % ("gaps.length < 120", "box.scrollTop += 60")
STREAMING = FRAMES % ("!box.lastChild.textContent.includes('End of %d.')", "")


class Tab:
    def __init__(self, process: subprocess.Popen[str], url: str) -> None:
        self.process, self.url = process, url

    def run(self, script: str) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(f"const tab = await page(''); {script}"), file=self.process.stdin)
        self.process.stdin.flush()
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer
        return answer.get("value")

    def open(self, path: str, selector: str) -> float:
        """The milliseconds until that is on the page."""
        self.run(f"await tab.goto('{self.url}{path}', {{waitUntil: 'commit'}})")
        found = f"document.querySelector('{selector}') && performance.now()"
        return float(self.run(f"return (await tab.waitForFunction(() => {found})).jsonValue()"))


def converse(model: ScriptedModel, name: str, turns: int, steps: int) -> str:
    paddock("new", "--empty", "--name", name, "--harness", "builtin")
    model.script["Go"] = [Reply(STEP, "Read", {"file_path": f"{n}"}) for n in range(steps)]
    for _ in range(turns):
        paddock("agent", "-w", name, "Go")
    return f"a conversation of {len(paddock('events', name, '--json').splitlines()):,} events"


def change(name: str, files: int) -> str:
    paddock("new", "--empty", "--name", name)
    line = "def step_%g(text): return int(text) * 60  # seconds"
    script = f"for n in $(seq {files}); do seq -f '{line}' 40 > f$n.py; done"
    paddock("exec", name, "--keep", "--", "sh", "-c", script)
    return f"a diff of {files} files"


def stream(tab: Tab, model: ScriptedModel, name: str, number: int) -> list[float]:
    model.script["More"] = [Reply(f"{STEP}\n\n" * 40 + f"End of {number}.")]
    with subprocess.Popen(["paddock", "agent", "-w", name, "More"], stdout=subprocess.DEVNULL):
        gaps: list[float] = tab.run(STREAMING % number)
    return gaps


def report(titles: list[str], opening: list[list[float]], frames: list[list[float]]) -> None:
    for title, times, gaps in zip(titles, opening, frames, strict=True):
        print_row(f"Opening {title}", ROUNDS, duration(statistics.median(times)))
        frame = (
            statistics.median(gaps),
            statistics.quantiles(gaps, n=20, method="inclusive")[-1],
            max(gaps),
        )
        work = "Its frames: the median, the 95th percentile and the longest"
        print_row(work, ROUNDS, "{:.0f}, {:.0f} and {:.0f} ms".format(*frame))


def measure(tab: Tab, model: ScriptedModel) -> None:
    link = json.loads(paddock("open", "--json"))["link"]
    tab.run(f"await tab.goto('{link}'); await tab.waitForSelector('.empty')")
    sizes = "performance.getEntries().reduce((sum, each) => sum + (each.encodedBodySize ?? 0), 0)"
    loaded = tab.run(f"return tab.evaluate(() => {sizes})")
    print_row("The web app's first load, gzipped", 1, f"{loaded / 1000:.0f} KB")

    talks = [converse(model, "long", size(4, 1), size(47, 4)), converse(model, "short", 1, 2)]
    diffs = [change("large", size(500, 30)), change("small", 20)]
    opening: list[list[float]] = [[], [], [], []]
    frames: list[list[float]] = [[], [], [], []]
    for _ in range(ROUNDS):
        for index, name in enumerate(["long", "short"]):
            opening[index].append(tab.open(f"/w/{name}", ".markdown"))
        for index, name in enumerate(["large", "small"], 2):
            opening[index].append(tab.open(f"/w/{name}/changes", ".side .hljs-keyword"))
            frames[index] += tab.run(SCROLLING)
    for index, name in enumerate(["long", "short"]):
        tab.open(f"/w/{name}", ".markdown")
        for _ in range(ROUNDS):
            frames[index] += stream(tab, model, name, time.monotonic_ns())
    report(talks + diffs, opening, frames)


def main() -> None:
    browser = ["node", "browser.mjs", str(Path.cwd()), shutil.which("chromium") or "chromium"]
    pipe = subprocess.PIPE
    with ScriptedModel("made-up-key") as model:
        os.environ.update(
            ANTHROPIC_API_KEY=model.key,
            ANTHROPIC_BASE_URL=model.url,
        )
        serve = ["paddock", "serve", "--json", "--port", "0"]
        with (
            subprocess.Popen(serve, stdout=pipe, stderr=subprocess.DEVNULL) as server,
            subprocess.Popen(browser, stdin=pipe, stdout=pipe, text=True) as chromium,
        ):
            try:
                assert server.stdout
                measure(Tab(chromium, json.loads(server.stdout.readline())["url"]), model)
            finally:
                paddock("engine", "stop")
