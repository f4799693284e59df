"""run, exec and cp."""

import os
import random
import signal
import subprocess

import pytest

from driver import SLEEPERS, fingerprint, read_until, until


@pytest.mark.also_root
def test_streams_pass_byte_for_byte(user):
    data = random.Random(1).randbytes(5 << 20)
    done = user.paddock("run", "--empty", "--", "tee", "/dev/stderr", input=data, text=False)
    assert done.stdout == data and done.stderr == data


def test_arguments_pass_byte_for_byte(user):
    words = [b"", b"two words", b"$HOME 'x' \"y\"", b"\xff\xfe", b"--json", b"line\nbreak"]
    done = user.paddock("run", "--empty", "printf", "%s|", *words, text=False)
    assert done.stdout == b"|".join(words) + b"|"


def test_merged_outputs_keep_their_order(user):
    script = "for i in $(seq 200); do echo o$i; echo e$i >&2; done"
    assert user.throwaway(script, "--empty", stderr=subprocess.STDOUT) == user.sh(f"{script} 2>&1")


@pytest.mark.parametrize(
    ("argv", "status"),
    [
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM),
        (["no-such-program"], 127),
        (["/etc/passwd"], 126),
    ],
)
def test_exit_statuses(user, argv, status):
    assert user.paddock("run", "--empty", "--", *argv, status=status).stdout == ""


def test_a_time_out_ends_the_command_and_its_children(user):
    workspace = user.new("--empty")
    script = "trap '' TERM; sleep 300 & echo started; sleep 300"
    until(lambda: user.inside(workspace, script, "--timeout", "0.3", status=124))
    until(lambda: not user.inside(workspace, SLEEPERS))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_signals_reach_the_command(user, number):
    script = f"trap 'echo caught; exit 7' {number}; echo ready; sleep 300 & wait"
    command = user.start("paddock", "run", "--empty", "--", "sh", "-c", script)
    read_until(command.stdout.fileno(), b"ready\n")
    command.send_signal(number)
    assert (command.stdout.read(), command.wait()) == (b"caught\n", 7)


def test_a_command_ends_with_its_client(user):
    workspace = user.new("--empty")
    command = user.start("paddock", "exec", workspace, "--", "sleep", "300")
    until(lambda: user.inside(workspace, SLEEPERS))
    command.kill()
    until(lambda: not user.inside(workspace, SLEEPERS))


def test_a_closed_pipe_reaches_the_command(user):
    assert user.sh("paddock run --empty -- yes | head -n 1", status=128 + signal.SIGPIPE) == "y\n"


def test_a_stalled_reader_holds_up_only_its_own_command(user):
    workspace = user.new("--empty")
    size = 20 << 20
    script = f"head -c {size} /dev/zero; touch finished"
    stalled = user.start("paddock", "exec", workspace, "--", "sh", "-c", script)
    assert stalled.stdout.read(1) == b"\0"
    assert len(user.inside(workspace, f"head -c {size} /dev/zero")) == size
    assert user.inside(workspace, "ls") == ""
    assert len(stalled.stdout.read()) == size - 1 and stalled.wait() == 0


@pytest.mark.also_root
def test_what_is_left_in_the_background_goes_on(user):
    workspace = user.new("--empty")
    script = "mkfifo go; (read _ < go; head -c 1000000 /dev/zero; touch survived) & echo left"
    assert user.inside(workspace, script) == "left\n"
    user.inside(workspace, "echo > go")
    until(lambda: "survived" in user.inside(workspace, "ls"))


@pytest.mark.also_root
def test_run_leaves_nothing(user, repo):
    before = fingerprint(repo)
    assert (
        user.throwaway("cat src/main.py; rm -r *; sleep 300 & mkdir -m 0 locked")
        == 'print("hello")\n'
    )
    until(lambda: all(str(name).startswith("repos/") for name in user.leftovers()))
    assert fingerprint(repo) == before and user.json("ls") == []
    assert user.throwaway("ls") == "docs\nnumbers.txt\nsrc\n"


def test_variables_go_in_only_when_asked(user):
    workspace = user.new("--empty", "--env", "GIVEN=a=b c", "--env", "MINE", env={"MINE": "m"})
    user.paddock("engine", "stop")
    assert user.inside(workspace, 'echo "$GIVEN,$MINE"') == "a=b c,m\n"
    assert "GIVEN, MINE (by --env)" in user.paddock("status", workspace).stdout


def test_only_the_head_and_tail_of_output_are_logged(user):
    workspace = user.new("--empty")
    user.inside(workspace, "seq 100000; echo bad >&2; exit 3", status=3)
    logged = user.events(workspace)[-1]["message"]["metadata"]
    assert (logged["kind"], logged["exit_status"], logged["stderr"]) == (
        "command.ended",
        3,
        "bad\n",
    )
    assert logged["stdout"].startswith("1\n2\n") and logged["stdout"].endswith("\n100000\n")
    assert "bytes left out" in logged["stdout"] and len(logged["stdout"]) < 20000


@pytest.mark.also_root
def test_cp_there_and_back(user):
    user.sh("""
        mkdir -p tree/deep/er tree/empty
        head -c 3000000 /dev/urandom > tree/deep/er/blob
        echo x > tree/run.sh && chmod +x tree/run.sh
        ln -s /etc/passwd tree/link && echo odd > tree/$'a\\nb \\xff'
    """)
    workspace = user.new("--empty")
    user.paddock("cp", "tree", f"{workspace}:")
    user.paddock("cp", "tree/run.sh", f"{workspace}:/tmp/renamed")
    assert user.inside(workspace, "ls; test -x /tmp/renamed") == "tree\n"
    assert user.draft(workspace) == {}

    user.paddock("cp", f"{workspace}:tree", "back")
    assert fingerprint(user.cwd / "back") == fingerprint(user.cwd / "tree")
    user.paddock("cp", f"{workspace}:/tmp/renamed", "back")
    assert (user.cwd / "back/renamed").read_text() == "x\n"


@pytest.mark.also_root
def test_cp_out_writes_through_no_link_and_sets_no_id(user):
    workspace = user.new("--empty")
    user.sh("mkdir ../private")
    user.inside(workspace, f"mkdir d; ln -s {user.home}/private d/x; touch d/id; chmod 4755 d/id")
    user.paddock("cp", f"{workspace}:d", ".")
    assert (user.cwd / "d/id").stat().st_mode & 0o7777 == 0o755
    user.inside(workspace, "rm d/x; mkdir d/x; touch d/x/planted")
    assert "d/x" in user.refused("cp", f"{workspace}:d", ".")
    assert not os.listdir(user.home / "private")


def test_cp_says_what_is_wrong(user):
    workspace = user.new("--empty")
    user.sh("head -c 5000000 /dev/zero > big")
    assert "No such file" in user.refused("cp", f"{workspace}:missing", ".")
    assert "No such file" in user.refused("cp", "missing", f"{workspace}:")
    assert "No such file" in user.refused("cp", "big", f"{workspace}:no/folder/")
    assert "Read-only" in user.refused("cp", "big", f"{workspace}:/usr")
    assert "WS:PATH" in user.refused("cp", "big", "other", status=2)


def test_cp_leaves_git_folders_alone_and_keeps_permissions(user, repo):
    workspace = user.new()
    user.inside(workspace, "echo new > numbers.txt; install -D /dev/null .git/hooks/pre-commit")
    user.sh("chmod 600 numbers.txt; git config remote.origin.url https://me:token@host.invalid")
    git = fingerprint(repo / ".git")
    user.paddock("cp", f"{workspace}:.", ".")
    assert user.sh("stat -c %a numbers.txt; cat numbers.txt") == "600\nnew\n"
    assert fingerprint(repo / ".git") == git
    user.paddock("cp", ".", f"{workspace}:")
    assert "token" not in user.inside(workspace, "cat .git/config")


def test_output_through_a_child_that_outlives_the_command_arrives(user):
    # The child cannot write before the command has ended, since it waits for that end.
    assert user.throwaway("exec > >(tac); seq 3", "--empty") == "3\n2\n1\n"


def test_a_chatty_background_process_does_not_hold_the_command(user):
    assert user.throwaway("echo first; yes &", "--empty").startswith("first\n")


def test_a_killed_command_does_not_wait_for_a_stalled_reader(user):
    command = user.start("paddock", "run", "--empty", "--", "yes")
    command.stdout.read(1)
    command.terminate()
    assert command.wait() == 128 + signal.SIGTERM


def test_a_workspace_that_was_locked_or_emptied_can_still_be_entered(user, repo):
    user.cwd = repo / "src"
    workspace = user.new()
    for damage in "chmod 644 . /workspace", "cd ..; rm -r src":
        user.inside(workspace, damage)
        assert user.inside(workspace, "pwd") == "/workspace/src\n"


def test_a_running_command_is_not_removed_unasked_and_hears_of_an_engine_stop(user):
    workspace = user.new("--empty")
    command = user.start("paddock", "exec", workspace, "--", "sh", "-c", "echo ready; sleep 300")
    read_until(command.stdout.fileno(), b"ready")
    assert "a command is running" in user.refused("rm", workspace)
    user.paddock("engine", "stop")
    assert command.wait() == 125 and b"the engine was stopped" in command.stderr.read()
