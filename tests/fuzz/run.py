"""Usage: python3 tests/fuzz/run.py SECONDS [TARGET...]

Runs each target, or those that are named, for that much CPU time, and as many at once as there are
cores. What a target learns is kept in build/fuzz/runs/TARGET, beside its log and its findings.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
FUZZER = TOP / "build/fuzz/tests/fuzz/fuzz"
# No input is larger than a few KiB, so to reach any of these is a finding.
LIMITS = ["-timeout=25", "-malloc_limit_mb=64", "-rss_limit_mb=2048"]
ROW = "{:<10} {:>7} {:>12} {:>7} {:>7}  {:>10}  {}"


def list_targets():
    """By name: the size of its inputs, and its own source files."""
    rows = [line.split() for line in subprocess.check_output(FUZZER, text=True).splitlines()]
    return {
        name: (size, {file for pattern in patterns for file in (TOP / "src").glob(pattern)})
        for name, size, *patterns in rows
    }


def dictionary_of(sources):
    """Their short strings, which are the words that they look for."""
    text = "".join(re.sub(r"(?m)^#include.*|'\\?\"'", "", file.read_text()) for file in sources)
    strings = set(re.findall(r'"((?:[^"\\\n]|\\.)*)"', text))
    words = {word for string in strings for word in [string, *string.split()]}
    return "".join(
        f'"{word}"\n' for word in sorted(words) if re.fullmatch(r"[ -\[\]-~]{2,40}", word)
    )


def own_coverage(log, sources):
    """How many functions of those files were reached, of how many.

    A share of their edges would mislead: about half are the sanitizers', and lead to a report.
    """
    rows = re.findall(r"(?m)^(UN)?COVERED_FUNC: .* (/\S+):\d+$", log)
    reached = [not missed for missed, file in rows if Path(file).resolve() in sources]
    return f"{sum(reached)} of {len(reached)}" if reached else "-"


def last_number(pattern, log):
    found = re.findall(pattern, log)
    return f"{int(found[-1]):,}" if found else "-"


def cpu_seconds(pid):
    """Its own, and those of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) // os.sysconf("SC_CLK_TCK")


def stop_after(fuzzer, seconds, stop_file):
    """Returns the CPU seconds for which it was fuzzing.

    SIGUSR1 would stop it too, but without the search for leaks at its exit. That is the only one
    left once libFuzzer has given up searching after each input.
    """
    spent = 0
    while fuzzer.poll() is None and (spent := cpu_seconds(fuzzer.pid)) < seconds:
        time.sleep(0.5)
    stop_file.write_text("libFuzzer takes no notice of an empty one.")
    return spent


def fuzz(name, size, sources, seconds):
    folder = TOP / "build/fuzz/runs" / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    # libFuzzer refuses an empty one.
    (folder / "dictionary").write_text(f"# {name}\n{dictionary_of(sources)}")
    (folder / "stop").unlink(missing_ok=True)
    command = [
        *[FUZZER, f"--target={name}", "-stop_file=stop", f"-max_len={size}", *LIMITS],
        *["-dict=dictionary", "-print_final_stats=1", "-print_coverage=1", "-print_funcs=0"],
        *["corpus", TOP / "tests/fuzz/corpus" / name],
    ]
    with tempfile.TemporaryDirectory() as scratch, open(folder / "log", "w") as output:
        # GLib's own allocator would hide its blocks from ASan.
        variables = {**os.environ, "G_SLICE": "always-malloc", "TMPDIR": scratch}
        variables["UBSAN_OPTIONS"] = "print_stacktrace=1"
        fuzzer = subprocess.Popen(command, cwd=folder, env=variables, stdout=output, stderr=output)
        spent = stop_after(fuzzer, int(seconds), folder / "stop")
        status = fuzzer.wait()

    log = (folder / "log").read_text(errors="replace")
    written = re.findall(r"Test unit written to \./(\S+)", log)
    finding = (folder / (written[-1] if written else "log")).relative_to(TOP)
    figures = [r"number_of_executed_units: (\d+)", r"corp: (\d+)", r"cov: (\d+)"]
    row = [f"{spent:,}", *(last_number(pattern, log) for pattern in figures)]
    print(ROW.format(name, *row, own_coverage(log, sources), finding if status else 0), flush=True)
    return status == 0


def main(seconds="", *chosen):
    targets = list_targets()
    if not re.fullmatch(r"[1-9][0-9]*", seconds):
        sys.exit(f"The seconds must be a whole number above 0, not {seconds!r}.")
    for name in set(chosen) - set(targets):
        sys.exit(f"There is no target called {name}. Choose from: {' '.join(targets)}")

    print(ROW.format("Target", "Seconds", "Runs", "Inputs", "Edges", "Functions", "Findings"))
    sys.stdout.flush()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        names = dict.fromkeys(chosen or targets)
        passed = list(pool.map(lambda name: fuzz(name, *targets[name], seconds), names))
    if not all(passed):
        sys.exit("Each finding is explained in the log beside it.")


if __name__ == "__main__":
    main(*sys.argv[1:])
