"""`shell`, and `run` and `exec` on a terminal."""

import fcntl
import os
import signal
import struct
import termios

import pytest

from driver import read_until, until

pytestmark = pytest.mark.also_root

CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"

WATCHER = """
import os, signal
wanted = {signal.SIGWINCH, signal.SIGCONT}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
signal.signal(signal.SIGINT, signal.SIG_DFL)
print("watching")
while number := signal.sigwait(wanted):
    print("resumed" if number == signal.SIGCONT else "%d %d" % os.get_terminal_size()[::-1])
"""


class Screen:
    def __init__(self, user, *argv):
        self.process, self.fd = user.start_on_terminal(
            *argv, env={"TERM": "xterm", "PS1": "outer> "}
        )

    def type(self, keys, expected):
        os.write(self.fd, keys.encode())
        return read_until(self.fd, expected.encode()).decode()

    def resize(self, rows, columns):
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def is_raw(self):
        return not termios.tcgetattr(self.fd)[3] & termios.ICANON


def test_a_shell_has_job_control_and_follows_the_window(user, repo):
    user.write("watch.py", WATCHER)
    user.new("--name", "ws")
    screen = Screen(user, "paddock", "shell")
    screen.type("", "ws:/workspace$ ")
    screen.type("sleep 300 & echo $TERM $(tty)\n", "xterm /dev/pts/0")
    screen.type("python3 watch.py\n", "watching")
    screen.resize(31, 101)
    screen.type("", "31 101")
    screen.type(CTRL_Z, "Stopped")
    screen.type("fg\n", "resumed")
    screen.resize(32, 102)
    screen.type("", "32 102")
    screen.type(CTRL_C, "ws:/workspace$ ")
    screen.type("echo status $? jobs $(jobs -r | wc -l)\n", "status 130 jobs 1")
    screen.type("getent hosts elsewhere.test\n", "paddock allow ws elsewhere.test")
    screen.type("exit 7\n", "exit")
    assert screen.process.wait() == 7 and not screen.is_raw()


def test_ctrl_z_suspends_run_as_it_would_the_command(user):
    screen = Screen(user, "bash", "--norc", "-i")
    screen.type("", "outer> ")
    screen.type(
        "paddock run --empty -- sh -c 'echo is $((1+1)); read line; echo got $line; read again'\n",
        "is 2",
    )
    screen.type(CTRL_Z, "Stopped")
    screen.type("echo outside $((2+2))\n", "outside 4")
    screen.type("fg\n", "again'\r\n")
    until(screen.is_raw)
    screen.type("word\n", "got word")
    screen.type(CTRL_C, "outer> ")
    screen.type("echo status $?\n", "status 130")


def test_the_terminal_inside_is_the_sandboxs_own_and_pipes_stay_pipes(user):
    report = "for fd in 0 1 2; do readlink /proc/$$/fd/$fd; done >/dev/stdout"
    script = f"paddock run --empty -- sh -c '{report}'"
    assert user.on_terminal("sh", "-c", script).split() == [b"/dev/pts/0"] * 3
    assert user.on_terminal("sh", "-c", f"{script} 2>/dev/null").count(b"pipe:") == 1
    assert user.on_terminal("sh", "-c", f"{script} | cat").count(b"pipe:") == 3
    assert user.on_terminal("sh", "-c", f"echo | {script}").count(b"pipe:") == 3


def test_all_of_the_output_arrives_and_the_background_goes_on(user):
    user.new("--empty", "--name", "ws")
    server = "(until [ -e go ]; do sleep .01; done; echo unseen && touch lived) &"
    screen = user.on_terminal("paddock", "exec", "ws", "--", "sh", "-c", f"{server} seq 100000")
    assert screen.split() == [b"%d" % n for n in range(1, 100001)]
    user.inside("ws", "touch go; until [ -e lived ]; do sleep .01; done", "--timeout", "30")


@pytest.mark.parametrize("ending", ["signal", "engine", "eof"])
def test_the_terminal_is_put_back_however_it_ends(user, ending):
    screen = Screen(user, "paddock", "run", "--empty", "--", "sh", "-c", "echo ready; exec cat")
    screen.type("", "ready")
    assert screen.is_raw()
    if ending == "signal":
        screen.process.send_signal(signal.SIGTERM)
    elif ending == "engine":
        user.kill_engine()
    else:
        os.write(screen.fd, CTRL_D.encode())
    assert screen.process.wait() == {"signal": 143, "engine": 125, "eof": 0}[ending]
    assert not screen.is_raw()
    user.paddock("ls")


@pytest.mark.parametrize("ending", ["", "| cat"])
def test_a_suspended_command_stands_still_and_goes_on_in_the_background(user, ending):
    user.new("--empty", "--name", "ws")
    user.inside("ws", "mkfifo word")
    screen = Screen(user, "bash", "--norc", "-i")
    screen.type("", "outer> ")
    script = "echo $$ > pid; echo is $((1+1)); read a < word; echo got $a"
    screen.type(f"paddock exec ws -- sh -c '{script}' {ending}\n", "is 2")
    screen.type(CTRL_Z, "Stopped")
    until(lambda: user.inside("ws", "ps -o state= $(cat pid)") == "T\n", "it to stop")
    screen.type("bg\n", "&")
    user.inside("ws", "echo it > word")
    screen.type("", "got it")
