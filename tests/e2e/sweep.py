"""Fails the steps of a command in turn, and looks at what each failure has left.

The command is first run undisturbed, which shows its steps and what it should come to. Each trial
then starts from a copy of the same files, with a new engine."""

import contextlib
import difflib
import errno
import os
import pprint
import random
import re
import signal
import sqlite3
from pathlib import Path

from driver import is_running, until
from tripwire import steady

# `error` is EIO, once. `full` is ENOSPC from then on, until the command has ended. `kill` is
# SIGKILL for the engine, and `crash` for its children too, which then tidy nothing up. Each has the
# steps that it suits, and the words that name it as the cause.
WAYS = {
    "error": (lambda step: True, "Input/output error|disk I/O error"),
    "full": (lambda step: step.needs_room, "disk is full|No space left"),
    "kill": (lambda step: ": open" not in step.name, "the engine (ended|stopped)"),
    "crash": (lambda step: step.name.startswith("git"), "the engine (ended|stopped)"),
}
# The steps whose failure cannot name its cause, and what is said instead.
QUOTED = {
    # Git and libcurl do not always say why, and are then quoted as they are.
    "git": "git [a-z-]+|cannot push to",
    "engine: (socket|connect)$": "Failed to connect",
    # There is no way left to tell it.
    "jail: sendmsg": "paddock-guest did not answer",
    # A socket from the guest that cannot be made safe counts as a lie.
    "engine: setsockopt": "the sandbox ended",
    # The jail's filter answers for the call that the tracer has skipped.
    "jail: execve": "Function not implemented",
}
# A full disk can refuse the way back too. This is all that excuses a half.
ADMITS_PART = "applied only in part"
# What has been done is not undone for want of its entry there, so the engine can only say so.
AUDIT = "the audit log lacks"
# What the engine cannot remove is left to the next, and what git cannot to `paddock gc`.
ENGINES_REMOVALS = "engine: (unlink|rmdir|opendir|chmod|openat state/engine.tmp/)"
GITS_REMOVALS = "git .*: (unlink|rmdir)"

DATABASE = {
    "PRAGMA integrity_check": [("ok",)],
    "PRAGMA foreign_key_check": [],
    "SELECT * FROM holds": [],
    "SELECT * FROM ledger WHERE hold_id NOTNULL GROUP BY hold_id HAVING sum(held)": [],
    "SELECT total(balance) - (SELECT total(amount) FROM ledger) FROM accounts": [(0,)],
}


class Survey:
    """A watch that disturbs nothing."""

    is_over = False

    def __init__(self):
        self.steps = []

    def follows(self, program):
        return True

    def judge(self, step):
        self.steps.append(step)
        return 0


class Fault:
    """A watch that fails one step in one way."""

    def __init__(self, tripwire, way, step):
        self.tripwire, self.way, self.step = tripwire, way, step
        self.has_fired = self.is_over = False

    def __str__(self):
        return f"{self.way} at {self.step.name} #{self.step.count}"

    def follows(self, program):
        return self.has_fired or self.step.name.startswith(f"{program}:")

    def judge(self, step):
        self.has_fired |= step == self.step
        if not self.has_fired:
            return 0
        if self.way == "full":
            return errno.ENOSPC if step.needs_room else 0
        self.is_over = True
        if self.way == "error":
            return errno.EIO
        kill(self.tripwire.processes() if self.way == "crash" else [self.tripwire.engine])
        return 0

    def strike(self, argv):
        """Returns how the command ended, with an engine running again."""
        tripwire, refusals = self.tripwire, self.tripwire.refusals
        ending = tripwire.run(argv, self)
        if self.has_fired and self.way in ("error", "full"):
            assert tripwire.refusals > refusals, "the call was not refused"
            assert is_running(tripwire.engine), "the engine has ended"
        elif self.has_fired:
            until(lambda: not tripwire.processes(), "the engine's children to end")
            tripwire.start_engine()
        return ending


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def require_same(found, wanted, when):
    lines = [pprint.pformat(each).splitlines() for each in (wanted, found)]
    changes = [line for line in difflib.ndiff(*lines) if line[0] in "+-"]
    assert found == wanted, "\n".join([when, *changes])


def own_cgroups():
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        yield Path(f"/sys/fs/cgroup/{controllers}{path}")


def names_under(home):
    """A sandbox's own files are left out, and so are objects, whose number depends on how far git
    got. Its temporary files are not."""
    found = set()
    for parent, folders, files in os.walk(home):
        found |= {steady(os.path.relpath(f"{parent}/{name}", home)) for name in folders + files}
        if re.search("/(sandboxes|checkouts|layers)/[^/]+$", parent):
            folders.clear()
    return {
        name
        for name in found
        if not re.search(r"/objects/(\*|pack|pack/pack-\*\.(pack|idx|rev))$", name)
    }


class Sweep:
    """`observe` gives what the command changes, which must be wholly before or wholly after. With
    none, the command's output is what counts. `warm_up` is called on each new engine. A command
    that `adds` to what is there is not run again once it has."""

    def __init__(self, user, tripwire, argv, observe=None, warm_up=None, adds=False):
        self.user, self.tripwire, self.argv = user, tripwire, ["paddock", *argv]
        self.observe, self.warm_up, self.adds = observe, warm_up, adds

    def copy(self, script):
        self.user.sh(
            f"shopt -s extglob; chmod -R u+rwX {self.user.state}\n{script}", cwd=self.user.folder
        )

    def begin(self):
        self.copy("rm -rf !(copy); cp -a copy/* .")
        self.tripwire.start_engine()
        if self.warm_up:
            self.warm_up()

    def stop(self):
        self.user.paddock("engine", "stop")
        until(lambda: not self.tripwire.processes(), "the engine and its children to end")
        log = self.user.state / "engine.log"
        complaints = [line for line in log.read_text().splitlines() if line and AUDIT not in line]
        assert not complaints, "\n".join(complaints)
        log.write_text("")

    def check_remains(self):
        left = sorted(names_under(self.user.home) - self.usual_names)
        assert not left, f"left behind: {left[:5]}"
        names = [f"paddock-{engine}-*" for engine in self.tripwire.engines]
        assert [each for top in own_cgroups() for name in names for each in top.glob(name)] == []
        self.tripwire.engines.clear()
        assert str(self.user.folder) not in Path("/proc/self/mountinfo").read_text()
        for repository in self.user.state.glob("repos/*/*.git"):
            self.user.run("git", f"--git-dir={repository}", "fsck", "--no-dangling")
        address = f"file:{self.user.state}/paddock.db?immutable=1"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            for question, answer in DATABASE.items():
                require_same(database.execute(question).fetchall(), answer, question)

    def survey(self):
        self.user.paddock("engine", "stop")
        self.copy("mkdir copy; cp -a !(copy) copy")
        self.begin()
        survey = Survey()
        self.before = self.observe() if self.observe else ""
        status, output, errors = self.tripwire.run(self.argv, survey)
        self.after = self.observe() if self.observe else output
        assert status == 0 and self.before != self.after, errors
        self.stop()
        self.usual_names = names_under(self.user.home)
        return survey.steps

    def check_ending(self, fault, status, output, errors):
        """Returns what is there now."""
        cause = WAYS[fault.way][1]
        for steps, words in QUOTED.items():
            if fault.way in ("error", "full") and re.match(steps, fault.step.name):
                cause += f"|{words}"
        assert not status or re.search(cause, output + errors), f"no cause in: {output}{errors}"
        found = self.observe() if self.observe else output
        if not status:
            require_same(found, self.after, "it succeeded, but:")
        elif not self.observe:
            require_same(output, self.after[: len(output)], "it ran, but:")
        elif found != self.after and not (fault.way == "full" and ADMITS_PART in errors):
            require_same(found, self.before, errors)
        return found

    def trial(self, fault):
        self.begin()
        ending = fault.strike(self.argv)
        failed = fault.step.name if fault.way == "error" else ""
        if re.match(ENGINES_REMOVALS, failed):
            self.stop()
            self.tripwire.start_engine()
        if self.check_ending(fault, *ending) != self.after or not self.adds:
            output = self.user.run(*self.argv).stdout
            require_same(self.observe() if self.observe else output, self.after, "run again:")
        if re.match(GITS_REMOVALS, failed):
            self.user.paddock("gc")
        until(lambda: all(map(is_running, self.tripwire.processes())), "children to be reaped")
        self.stop()
        self.check_remains()

    def list_faults(self, pattern):
        """In a fixed order that looks random. One step of each name comes before a second of any,
        so that a sample is spread widely."""
        steps = self.survey()
        faults = [
            Fault(self.tripwire, way, step) for step in steps for way in WAYS if WAYS[way][0](step)
        ]
        faults = [fault for fault in faults if re.search(pattern, str(fault))]
        return sorted(faults, key=lambda each: (each.step.count, random.Random(str(each)).random()))

    def run(self, most, pattern):
        """Goes on after a failure, since a whole sweep takes long and one fault hides others."""
        faults, fired, missed, failures = self.list_faults(pattern), 0, [], []
        for fault in faults:
            try:
                self.trial(fault)
            except Exception as failure:
                failures.append(f"{fault}\n{failure}")
                print(failures[-1], flush=True)
                kill(self.tripwire.processes())
                until(lambda: not self.tripwire.processes())
            fired += fault.has_fired
            missed += [] if fault.has_fired else [str(fault)]
            if fired == most:
                break
        print(
            f"{self.argv[1]}: {fired} of {len(faults)} faults fired. Steps not met again: {missed}"
        )
        assert not failures, f"{len(failures)} trials failed, and --fault repeats one"
        # Threads race, and so a few steps of the survey's may not come again.
        assert fired and len(missed) <= max(6, fired // 10)
