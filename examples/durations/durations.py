"""Reads durations such as "90s" and "1h30m"."""

import re

SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse(text: str) -> int:
    """Returns the duration in seconds."""
    if not re.fullmatch(r"(\d+[dhms])+", text):
        raise ValueError(f"not a duration: {text!r}")
    total = 0
    for amount, unit in re.findall(r"(\d+)([dhms])", text):
        total = int(amount) * SECONDS_IN[unit]
    return total
