"""Prints results as the rows of the table in docs/performance.md."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from timing import Side, medians

HEAD = """\
| Name | Work | Rounds | Paddock | Beside | Ratio | Aim |
|---|---|--:|--:|---|---|---|"""


@dataclass
class Aim:
    """How two times are compared, and the bound on that if there is one."""

    wording: str
    is_speed: bool
    bound: float | None = None

    def ratio(self, ours: float, theirs: float) -> float:
        return theirs / ours if self.is_speed else ours / theirs

    def verdict(self, ratio: float) -> str:
        if self.bound is None:
            return ""
        if self.is_speed:
            return judged(f"At least {self.bound:g}", ratio >= self.bound)
        return judged(f"At most {self.bound:g}", ratio <= self.bound)


def of_the_time(most: float | None = None) -> Aim:
    return Aim("{:.2f} of the time", False, most)


def of_the_speed(least: float | None = None) -> Aim:
    return Aim("{:.2f} of the speed", True, least)


def times_as_fast(least: float | None = None) -> Aim:
    return Aim("{:.1f} times as fast", True, least)


def judged(aim: str, is_met: bool) -> str:
    return aim if is_met else f"{aim}: **missed**"


def duration(milliseconds: float) -> str:
    return f"{milliseconds:,.{2 if milliseconds < 10 else 1 if milliseconds < 100 else 0}f} ms"


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.{2 if count < 1e7 else 0}f} MB"


def print_row(
    work: str, rounds: int, ours: str, beside: str = "", ratio: str = "", aim: str = ""
) -> None:
    cells = f"`{sys.argv[1]}`", work, f"{rounds:,}", ours, beside, ratio, aim
    print(f"| {' | '.join(cells)} |".replace("  ", " "), flush=True)


def compare(
    ours: tuple[str, Side],
    theirs: tuple[str, Side],
    rounds: int,
    aim: Aim,
    prepare: Callable[[], object] = lambda: None,
) -> None:
    """Each side comes with what the table calls it."""
    our_time, their_time = medians(rounds, [ours[1], theirs[1]], prepare)
    ratio = aim.ratio(our_time, their_time)
    beside = f"{theirs[0]}, {duration(their_time)}"
    print_row(
        ours[0], rounds, duration(our_time), beside, aim.wording.format(ratio), aim.verdict(ratio)
    )
