"""What keeps large streams, idle sandboxes and a second workspace cheap, by counts and not times."""

import hashlib
import time
from pathlib import Path

import pytest

from driver import until

# About 7 MB, which is well past the point at which a stream is spliced.
LINES = 1_000_000
NUMBERS = "".join(f"{n}\n" for n in range(1, LINES + 1))
# More than two of the warden's ticks.
QUIET_SECONDS = 1.2


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.also_copied
@pytest.mark.only(identity="rootless")
def test_a_spliced_stream_is_whole_and_logged_and_limited(user):
    user.new("--empty", "--name", "ws")
    count = f"paddock exec ws -- seq {LINES}"
    assert digest(user.sh(f"{count} | head -c {len(NUMBERS)}")) == digest(NUMBERS)
    left_out = f"\n[{len(NUMBERS) - 16384} bytes left out]\n"
    logged = user.notes("ws", "command.ended")[0]["stdout"]
    assert logged == NUMBERS[:8192] + left_out + NUMBERS[-8192:]

    cut = user.paddock("exec", "ws", "--max-output", "6M", "--", "seq", str(LINES), status=137)
    assert digest(cut.stdout) == digest(NUMBERS[: 6 << 20])
    assert user.notes("ws", "command.ended")[1]["stdout"][-8192:] == cut.stdout[-8192:]

    assert digest(user.sh(f"{count} >> numbers; cat numbers")) == digest(NUMBERS)
    assert user.sh(f"{count} | paddock exec ws -- sha256sum").split()[0] == digest(NUMBERS)
    user.sh("paddock exec ws -- yes | head -c 20M > /dev/null", status=141)


def is_asleep(engine):
    def switches():
        tasks = Path(f"/proc/{engine}/task").iterdir()
        return [
            (task / "status").read_text().split("voluntary_ctxt_switches:")[1:] for task in tasks
        ]

    try:
        before = switches()
        time.sleep(QUIET_SECONDS)
        return switches() == before
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.also_root
@pytest.mark.only(files="layers")
def test_an_idle_sandbox_wakes_nothing_and_is_watched_again_when_used(user):
    user.new("--empty", "--name", "ws", "--disk", "16M")
    engine = user.engine_pid()
    until(lambda: is_asleep(engine), "the engine to sleep")
    # It writes when its command is long over, and nothing is asked of the guest meanwhile.
    late = f"sleep {2 * QUIET_SECONDS}; head -c 40M /dev/zero > big; sleep 300"
    user.inside("ws", f"({late}) > /dev/null 2>&1 &")
    reached = until(lambda: user.notes("ws", "limit.reached"), "the disk limit")
    assert reached[0]["limit"] == "disk"


@pytest.mark.only(identity="rootless", files="layers", streams="pass")
def test_a_second_workspace_runs_git_three_times(user, repo):
    log = user.home / "git.log"
    user.write(
        user.home / "bin/git", f'#!/bin/sh\necho "$*" >> {log}\nexec /usr/bin/git "$@"', "755"
    )
    user.env["PATH"] = f"{user.home}/bin:{user.env['PATH']}"
    user.new("--name", "first")
    log.write_text("")
    assert user.json("new", "--base", "main")["base_branch"] == "main"
    assert len(log.read_text().splitlines()) == 3, log.read_text()
    for base in "main..main", "^main":
        assert "no commit called" in user.refused("new", "--base", base)


@pytest.mark.only(identity="rootless", files="layers", streams="pass")
def test_a_checkout_is_found_whatever_its_path_holds(user, repo):
    """Its index, its exclusions and its objects are each in a folder with a newline in its name."""
    odd = user.home / "two\nlines"
    user.run("mv", repo, odd, cwd="/")
    user.cwd = odd
    user.sh("echo hidden >> .git/info/exclude; touch hidden a.log; git add -f a.log")
    user.new("--name", "ws")
    assert user.inside("ws", "ls").split() == ["a.log", "docs", "numbers.txt", "src"]
    user.new("--empty", "--name", "other")
    assert user.json("status", cwd=odd / "src")["workspace_name"] == "ws"
