"""Looking at workspaces, in a state folder with a hundred times more than in another."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from programs import paddock, stop_engine
from table import compare, of_the_time
from timing import Side, milliseconds, size

WORKSPACES = size(10, 2)
COMMANDS = 50  # Each logs two events.
TIMES = size(100, 10)
ROUNDS = size(100, 10)
REPLAYED = 100


@dataclass
class State:
    """With an engine of its own. All its sandboxes are running.

    ws0 has the long log, and is the only one of the current folder, so `status` has to find it."""

    times: int

    def choose(self) -> None:
        os.environ["PADDOCK_HOME"] = str(Path.home() / f"state{self.times}")

    def fill(self) -> None:
        self.choose()
        paddock("new", "--name", "ws0")
        for number in range(1, WORKSPACES * self.times):
            paddock("new", "--empty", "--name", f"ws{number}")
        for _ in range(COMMANDS * self.times):
            paddock("exec", "ws0", "--", "seq", "100")

    def count_events(self) -> int:
        self.choose()
        return int(json.loads(paddock("status", "ws0", "--json"))["last_event"])

    def side(self, *arguments: str) -> Side:
        def measure() -> float:
            self.choose()
            return milliseconds(["paddock", *arguments])

        return measure

    def replay(self) -> Side:
        arguments = "events", "ws0", "--json", f"--after={self.count_events() - REPLAYED}"
        if len(paddock(*arguments).splitlines()) != REPLAYED:
            sys.exit(f"the replay does not have {REPLAYED} events")
        return self.side(*arguments)


def look(large: State, small: State) -> None:
    many, few = (
        f"{WORKSPACES * each.times:,} workspaces and {each.count_events():,} events"
        for each in (large, small)
    )
    for work, ours, theirs, most in [
        (f"`ls`, with {many}", large.side("ls"), small.side("ls"), TIMES),
        ("`status` there", large.side("status"), small.side("status"), 1.5),
        (f"Replay of the last {REPLAYED} events there", large.replay(), small.replay(), 1.5),
    ]:
        compare((work, ours), (f"With {few}", theirs), ROUNDS, of_the_time(most))


def main() -> None:
    states = State(TIMES), State(1)
    try:
        for state in states:
            state.fill()
        look(*states)
    finally:
        for state in states:
            state.choose()
            stop_engine()
