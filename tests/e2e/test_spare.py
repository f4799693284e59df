"""The sandbox that is made ready after a run, for the next one."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from driver import descendants, is_running, process_field, until

LITTER = "/tmp/left /var/tmp/left /dev/shm/left $HOME/left /workspace/left"


def await_spare(user):
    """Returns its pid, once all else is cleared away and the engine waits with it on offer."""
    engine = user.engine_pid()

    def is_asleep(pid):
        states = (process_field(task, "State") for task in os.listdir(f"/proc/{pid}/task"))
        return all(state and state.startswith("S") for state in states)

    def ready():
        pid = user.spare()
        return (
            descendants(engine) == [pid]
            and process_field(pid, "Name") == "guest"
            and is_asleep(pid)
            and is_asleep(engine)
            and pid
        )

    return until(ready, "a spare")


def runs_in(user, pid, *flags, script=""):
    """Whether a run with those flags gets that sandbox. It is still running when we look."""
    process = user.start(
        "paddock",
        "run",
        *flags,
        "--",
        "sh",
        "-ec",
        f"{script}\necho in; cat",
        stdin=subprocess.PIPE,
    )
    assert process.stdout.readline() == b"in\n", process.stderr.read()
    is_there = bool(descendants(pid))
    assert process.communicate() == (b"", b"") and process.returncode == 0
    return is_there


@pytest.mark.also_root
def test_the_next_run_gets_a_spare_that_nothing_has_used(user, repo):
    user.throwaway(f"touch {LITTER}; echo spoiled > numbers.txt; sleep 600 >/dev/null 2>&1 &")
    spare = await_spare(user)
    assert user.json("engine", "status")["sandboxes"] == 0
    user.write("docs/guide.md", "edited since\n")
    script = f"""
        for path in {LITTER}; do test ! -e $path; done
        test "$(wc -l < numbers.txt) $(cat docs/guide.md) $NEW" = "20 edited since yes"
        if pgrep -x sleep; then exit 1; fi
        mv src moved; git mv docs manual
    """
    assert runs_in(user, spare, "--env", "NEW=yes", script=script)
    until(lambda: not is_running(spare), "it to end with its run")
    assert await_spare(user) != spare


@pytest.mark.also_root
def test_a_spare_is_confined_and_equipped_as_a_new_sandbox_is(user, repo):
    portrait = """{
        grep -E '^(Umask|[UG]id|Groups|Sig(Blk|Ign)|Cap|NoNewPrivs|Seccomp)' /proc/self/status
        cat /proc/$$/limits /proc/$$/?id_map /proc/$$/oom_score_adj /proc/net/route; nice; nproc
        cut -d ' ' -f 5,6 /proc/$$/mountinfo; stat -c '%n %a %u' / /* ~ /var/tmp /dev/*
        env | cut -d = -f 1 | sort
        find /sys -name cpu.max -o -name cpu.cfs_quota_us -o -name pids.max -o -name memory.max \\
            -o -name memory.limit_in_bytes | sort | xargs -r cat
    }"""
    new = user.run("paddock", "run", "--", "sh", "-ec", portrait).stdout
    assert "Seccomp:\t2" in new
    user.write("expected", new)
    script = f"{portrait} > /tmp/found; diff expected /tmp/found >&2"
    assert runs_in(user, await_spare(user), script=script)


@pytest.mark.only(files="layers", streams="pass")
def test_a_spare_is_passed_over_when_anything_has_changed(user, repo):
    tools = user.home / "tools"
    user.write(tools / "tool", "#!/bin/sh\necho first", "755")
    user.env["PATH"] += f":{tools}"
    user.throwaway("tool")

    def is_passed_over(change, *flags, script=""):
        spare = await_spare(user)
        change(spare)
        assert not runs_in(user, spare, *flags, script=script)
        until(lambda: not is_running(spare), "it to be cleared away")

    def after(script):
        return lambda _: user.sh(script)

    # The same paths, of which one is another folder now.
    replace = f"mv {tools} {tools}.old; cp -r {tools}.old {tools}; sed -i s/first/second/ {tools}/*"
    is_passed_over(after(replace), script='test "$(tool)" = second')
    is_passed_over(after("touch new; git add new; git commit -qm new"), script="test -e new")
    is_passed_over(lambda spare: (os.kill(spare, 9), until(lambda: not is_running(spare))))
    is_passed_over(after(":"), "--cpus", "1", script='test "$(nproc)" = 1')
    is_passed_over(lambda _: user.configure(sandbox={"nesting": "allow"}), "--cpus", "1")


@pytest.mark.only(identity="rootless", files="layers", streams="pass")
def test_a_spare_is_passed_over_when_the_host_has_mounted_something(user):
    user.write(user.home / "tools/bin/tool", "#!/bin/sh", "755")
    user.write(user.home / "tools/share/data/covered", "")
    user.env["PATH"] += f":{user.home}/tools/bin"
    data = user.home / "tools/share/data"
    asked = user.home / "asked"
    user.sh(f"mkfifo {asked}")
    with user.in_namespace(f"(cat {asked} && mount -t tmpfs tmpfs {data}) & :"):
        user.throwaway(f"test -e {data}/covered", "--empty")
        spare = await_spare(user)
        user.sh(f": > {asked}")
        until(lambda: not user.sh(f"ls {data}"), "the mount")
        assert not runs_in(user, spare, "--empty", script=f"test ! -e {data}/covered")


@pytest.mark.only(identity="root", files="layers", streams="pass")
def test_a_spare_is_passed_over_when_a_folder_on_the_way_has_been_opened(user):
    """Root's engine can enter it all along, and the jail cannot."""
    closed = user.home / "closed"
    user.write(closed / "tools/tool", "#!/bin/sh", "755")
    user.sh(f"chown nobody {closed}; chmod 700 {closed}")
    user.env["PATH"] += f":{closed}/tools"
    assert user.throwaway("command -v tool || echo missing", "--empty") == "missing\n"
    spare = await_spare(user)
    user.sh(f"chmod 755 {closed}")
    assert not runs_in(user, spare, "--empty", script="tool")


@pytest.mark.concurrent
@pytest.mark.only(files="layers", streams="pass")
def test_runs_and_gc_that_compete_for_the_spare_share_nothing(user):
    script = f"for path in {LITTER}; do test ! -e $path; touch $path; done; echo clean"

    def work(number):
        if number % 8 == 7:
            user.paddock("gc")
        return user.throwaway(script, "--empty")

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(work, range(24))) == {"clean\n"}


@pytest.mark.only(files="layers", streams="pass")
def test_a_spare_does_not_stay(user):
    scratch = user.state / "engine.tmp"
    user.throwaway("true", "--empty")
    spare = await_spare(user)
    user.paddock("gc")
    assert not is_running(spare) and not list(scratch.iterdir())

    # It would hold on to the person's folder.
    user.throwaway("true", "--empty", "--mount", f"{user.cwd}:/mounted")
    until(lambda: not list(scratch.iterdir()) and not descendants(user.engine_pid()))

    user.new("--empty")
    user.configure(engine={"linger": 1})
    user.throwaway("true", "--empty")
    until(lambda: not list(scratch.iterdir()) and len(descendants(user.engine_pid())) == 1)
