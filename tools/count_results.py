"""Prints "N passed, N failed" for JUnit reports. A skip, or a missing report, is a failure."""

import sys
from pathlib import Path
from xml.etree import ElementTree


def outcomes(report: Path) -> list[bool]:
    cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    bad = {"failure", "error", "skipped"}
    return [not any(part.tag in bad for part in case) for case in cases] or [False]


if __name__ == "__main__":
    results = [passed for name in sys.argv[1:] for passed in outcomes(Path(name))]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(not all(results))
