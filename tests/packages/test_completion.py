"""Tab, in real shells on a real terminal, with the scripts where `make install` puts them."""

import os
import re
import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from driver import until
from manual import TOP
from server import Server
from tmux import Terminal

# Each shell's own file, with a plain prompt and its completion system.
SHELLS = {
    "bash": (".bashrc", "PS1='> '; source /usr/share/bash-completion/bash_completion"),
    "zsh": (".zshrc", "PS1='> '; fpath+=($XDG_DATA_DIRS/zsh/site-functions); autoload compinit; compinit -u"),
    "fish": (".config/fish/config.fish", "function fish_prompt; echo '> '; end; set fish_greeting; set fish_autosuggestion_enabled 0"),
}  # fmt: skip

# What is typed before Tab, and what it adds.
CASES = [
    ("paddock rece", "ipt "),
    ("paddock help veri", "fy "),
    ("paddock env app", "rove "),
    ("paddock key set anth", "ropic "),
    ("paddock config set --project memo", "ry "),
    ("paddock agent --harn", "ess "),
    ("paddock agent --harness cla", "ude-code "),
    ("paddock agent --harness=cla", "ude-code "),
    ("paddock agent --policy rul", "es.json "),
    ("paddock agent --policy=rul", "es.json "),
    ("paddock agent --attach two", "\\ words.txt "),
    ("paddock agent --repo r", "emote/"),
    ("paddock agent -w tri", "al "),
    ("paddock agent rul", ""),
    ("paddock status tri", "al "),
    ("paddock status rul", ""),
    ("paddock env show --json tri", "al "),
    ("paddock keep trial rul", "es.json "),
    ("paddock cp tri", "al:"),
    ("paddock cp trial:a rul", "es.json "),
    ("paddock run --provider exe", "c:"),
    ("paddock run --env A=b:c -- sha256s", "um "),
    ("paddock exec trial cat rul", "es.json "),
]


class Prompt:
    def __init__(self, terminal, shell):
        self.terminal = terminal
        variables = [f"-e{name}={value}" for name, value in terminal.user.env.items()]
        terminal.tmux("new-window", *variables, "env", shell)
        terminal.expect(">")

    def complete(self, typed):
        """Keys are read in order, so once the mark has appeared, the Tab has been dealt with."""
        self.terminal.keys("-l", f"{typed}\t%")
        self.terminal.expect("%")
        line = next(line for line in self.terminal.screen().splitlines() if "%" in line)
        self.terminal.keys("C-u", "C-l")
        self.terminal.await_screen(lambda screen: "%" not in screen, "an empty line")
        return line.removeprefix("> ").partition("%")[0]


def set_up(user, shell, more=""):
    file, text = SHELLS[shell]
    user.write(user.home / file, f"{text}\n{more}\n")
    # Or fish would start making completions out of this machine's manual pages.
    user.sh("mkdir -p ~/.local/share/fish/generated_completions")
    user.env["LANG"] = "C.UTF-8"


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_with_no_engine_running(user, installation, shell):
    user.sh("touch rules.json 'two words.txt' && mkdir remote")
    user.new("--empty", "--name", "trial")
    user.paddock("engine", "stop")
    user.env["XDG_DATA_DIRS"] = str(installation.bin.parent / "share")
    set_up(user, shell)
    with Terminal(user) as terminal:
        prompt = Prompt(terminal, shell)
        assert [prompt.complete(typed) for typed, _ in CASES] == ["".join(case) for case in CASES]
        terminal.keys("-l", "paddock re\t\t")
        terminal.expect("retry" if shell == "bash" else "Start a workspace again")
    assert user.engine_pid() is None


@pytest.mark.parametrize("shell", SHELLS)
def test_the_documented_line_loads_it_from_any_prefix(user, shell):
    [line] = re.findall(f"`([^`]*completion {shell}[^`]*)`", (TOP / "docs/install.md").read_text())
    set_up(user, shell, line.replace("\\|", "|"))
    # Newer shells also look beside the program.
    user.sh("mkdir -p ~/elsewhere/bin && ln -s $(command -v paddock) ~/elsewhere/bin")
    user.env["PATH"] = f"{user.home}/elsewhere/bin:/usr/bin:/bin"
    with Terminal(user) as terminal:
        assert Prompt(terminal, shell).complete("paddock rece") == "paddock receipt "


def offered(user, *words, **options):
    done = user.paddock("completion", "next", "--", *words, **options)
    assert done.stderr == ""
    return done.stdout.splitlines()


def test_the_fixed_choices_are_those_that_the_help_names(user):
    for *command, flag in [
        ("new", "--harness"), ("new", "--provider"), ("user", "--role"), ("credits", "--by"),
    ]:  # fmt: skip
        [line] = offered(user, *command, flag)
        choices = line.partition("\t")[2].partition(";")[0]
        named = re.sub(r" \(.*?\)|^\w+: (any of )?|PROGRAM", "", choices)
        assert offered(user, *command, flag, "") == re.split(r", ?| or ", named)


def test_names_are_those_of_the_engine_or_the_server_in_use(user):
    assert offered(user, "status", "", env={"PADDOCK_HOME": str(user.home / "none")}) == []
    assert not (user.home / "none").exists()
    user.new("--empty", "--name", "mine")
    user.paddock("team", "add", "research")
    user.paddock("user", "add", "lead", "--role", "owner", "--team", "research")
    token = user.paddock("token", "create", "--user", "lead", "--team", "research").stdout.strip()
    with Server(user) as server:
        login = {"PADDOCK_URL": server.url, "PADDOCK_TOKEN": token}
        user.new("--empty", "--name", "theirs", env=login)
        assert offered(user, "status", "", env=login) == ["theirs"]
        assert offered(user, "user", "rm", "", env=login) == ["lead"]
        assert offered(user, "status", "") == ["mine"]
        assert offered(user, "queue", "--team", "r") == ["research"]
    user.paddock("engine", "stop")
    assert offered(user, "status", "") == ["mine"]
    assert offered(user, "user", "rm", "") == []
    assert user.engine_pid() is None


def test_a_database_is_left_as_it_was_even_if_it_is_newer_or_damaged(user):
    user.new("--empty", "--name", "mine")
    user.paddock("engine", "stop")
    database = user.state / "paddock.db"
    whole = database.read_bytes()
    newer = whole[:60] + (9999).to_bytes(4, "big") + whole[64:]  # SQLite's user_version.
    for content, names in [(newer, ["mine"]), (b"no database" * 1000, []), (whole, ["mine"])]:
        database.write_bytes(content)
        assert offered(user, "status", "") == names
        assert database.read_bytes() == content
    assert [row["workspace_name"] for row in user.json("ls")] == ["mine"]


def test_a_name_that_a_shell_would_act_on_is_not_offered(user):
    user.new("--empty", "--name", "mine")
    user.paddock("engine", "stop")
    for name in [
        "$(touch ran)",
        "a`b`",
        "a b",
        "a\n:command 1",
        ":files",
        "-f",
        "a\x1b[2J",
        "fine",
    ]:
        with closing(sqlite3.connect(user.state / "paddock.db")) as database, database:
            database.execute("UPDATE workspaces SET name = ?", [name])
        assert offered(user, "status", "") == (["fine"] if name == "fine" else [])


def test_a_server_or_an_engine_that_does_not_answer_is_given_up_on(user):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        login = {"PADDOCK_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "PADDOCK_TOKEN": "x"}
        assert offered(user, "cp", "", env=login) == [":files"]
        # Nothing is left behind to hold the connection.
        connection, _ = silent.accept()
        until(lambda: not connection.recv(65536), "the connection to close")

    user.new("--empty")
    pid = user.engine_pid()
    os.kill(pid, signal.SIGSTOP)
    try:
        assert offered(user, "cp", "") == [":files"]
    finally:
        os.kill(pid, signal.SIGCONT)
