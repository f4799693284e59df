"""Usage: soak.py [SANDBOXES]

Has one engine run that many sandboxes, 50 at a time, in rounds. Prints what it holds after each,
and fails unless that is flat.
"""

import contextlib
import dataclasses
import json
import os
import random
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from errands import MIX, PAGE, SCRIPT, SITE, paddock
from gauges import Gauges, Sample
from scripted_model import ScriptedModel

SANDBOXES = 10_000
AT_ONCE = 50
ROUNDS = 10
KEY = "sk-made-up-for-the-soak"

MEMORY_SLACK_KB = 2048
# Each sandbox adds two entries to the ledger, and each model call one, with a record of its own.
RECORDS_KB_EACH = 1.5
# SQLite starts its log again at about 4 MB.
LOG_MAX_KB = 8192


class Site(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(PAGE)))
        self.end_headers()
        self.wfile.write(PAGE.encode())

    def log_message(self, *_: object) -> None:
        pass


def make_project() -> None:
    os.mkdir("app")
    os.chdir("app")
    commit = "git -c user.name=Tester -c user.email=tester@paddock.invalid commit -qm first"
    script = f"git init -q; echo 1 > numbers.txt; git add .; {commit}"
    subprocess.run(["sh", "-ec", script], check=True)
    paddock("new", "--name", "first")
    check = "test -e /var/tmp/built && test -s note.txt"
    paddock("env", "set", "--setup", "touch /var/tmp/built", "--input", "*.lock", "--check", check)
    paddock("env", "approve")
    paddock("exec", "--", "true")
    paddock("rm", "--force")


def crowd() -> None:
    """Short errands overlap by chance. These sandboxes are sure to be alive together."""
    argv = ["paddock", "run", "--empty", "--", "sh", "-c", "echo up; exec cat"]
    with contextlib.ExitStack() as stack:
        runs = [
            stack.enter_context(
                subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            for _ in range(AT_ONCE)
        ]
        assert all(run.stdout and run.stdout.readline() == b"up\n" for run in runs)
        # Half of their clients vanish, and the others end in order.
        for run in runs[::2]:
            run.kill()
    assert all(run.returncode == 0 for run in runs[1::2])


def play_round(number: int, sandboxes: int) -> None:
    crowd()
    mixes = -((AT_ONCE - sandboxes) // sum(errand.share * errand.sandboxes for errand in MIX))
    errands = [errand for errand in MIX for _ in range(errand.share * max(mixes, 1))]
    random.Random(number).shuffle(errands)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(lambda at: errands[at].do(f"ws-{number}-{at}"), range(len(errands))))


def show(*cells: object) -> None:
    print("".join(f"{cell!s:>12}" for cell in cells), flush=True)


def find_growth(samples: list[Sample], collected: Sample) -> list[str]:
    first, last = samples[0], samples[-1]
    bounds: dict[str, tuple[float, float]] = {
        name: (max(getattr(sample, name) for sample in samples), getattr(first, name))
        for name in ("descriptors", "threads", "children", "rows", "files_kb")
    }
    # The first rounds fill SQLite's cache, and bring each of malloc's arenas to its full size.
    settled = [sample.memory_kb for sample in samples[len(samples) * 2 // 5 :]]
    half = max(len(settled) // 2, 1)
    earlier, later = statistics.median(settled[:half]), statistics.median(settled[-half:])
    records = RECORDS_KB_EACH * (last.sandboxes - first.sandboxes)
    bounds |= {
        "memory_kb": (later, earlier + MEMORY_SLACK_KB),
        "database_kb": (last.database_kb, first.database_kb + records),
        "log_kb": (max(sample.log_kb for sample in samples), LOG_MAX_KB),
        "drafts_kb after gc": (collected.drafts_kb, first.drafts_kb),
    }
    return [f"{name}: {got} is over {most}" for name, (got, most) in bounds.items() if got > most]


@contextlib.contextmanager
def one_engine() -> Iterator[None]:
    """A server keeps it between the rounds. A longer `linger` would keep the spare as well."""
    argv = ["paddock", "serve", "--json", "--port", "0"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and server.stdout.readline(), "the server did not start"
            yield
        finally:
            paddock("engine", "stop")


def soak(sandboxes: int, state: Path) -> list[str]:
    make_project()
    gauges = Gauges(json.loads(paddock("engine", "status", "--json"))["pid"], state)
    rounds = max(min(ROUNDS, sandboxes // (2 * AT_ONCE)), 2)
    show(*(field.name for field in dataclasses.fields(Sample)))
    samples = []
    for number in range(rounds):
        play_round(number, -(-sandboxes // rounds))
        samples.append(gauges.sample())
        show(*dataclasses.astuple(samples[-1]))
    assert samples[-1].sandboxes >= sandboxes
    paddock("gc")
    collected = gauges.sample()
    show("after gc", *dataclasses.astuple(collected)[1:])
    return find_growth(samples, collected)


def main() -> None:
    sandboxes = int(sys.argv[1]) if sys.argv[1:] else SANDBOXES
    state, began = Path.home() / "state", time.monotonic()
    ThreadingHTTPServer.request_queue_size = AT_ONCE
    with ScriptedModel(KEY) as model, ThreadingHTTPServer((SITE, 80), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        model.script = SCRIPT
        os.environ.update(
            PADDOCK_HOME=str(state), ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=model.url
        )
        try:
            with one_engine():
                faults = soak(sandboxes, state)
        finally:
            complaints = (state / "engine.log").read_text()
            print(complaints, end="", file=sys.stderr)
    if faults or complaints:
        sys.exit("\n".join(["The soak failed.", *faults]))
    print(f"All is flat, after {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
