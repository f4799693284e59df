"""A real terminal, which a test types on and reads."""

import shlex

import pytest

from driver import until


class Terminal:
    def __init__(self, user):
        self.user = user

    def __enter__(self):
        size = ["-x", "120", "-y", "40"]
        self.tmux("-u", "new-session", "-d", *size, "cat", env={"SHELL": "/bin/sh"})
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    def tmux(self, *arguments, **options):
        return self.user.run("tmux", "-S", self.user.home / "tmux", *arguments, **options).stdout

    def open(self, *arguments):
        command = shlex.join(["paddock", *map(str, arguments)])
        script = f"trap : INT; {command}; echo ended with $?; exec cat"
        variables = [f"-e{name}={value}" for name, value in self.user.env.items()]
        self.tmux("new-window", *variables, "sh", "-c", script)

    def close(self):
        self.tmux("kill-window")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def await_screen(self, condition, what):
        try:
            until(lambda: condition(self.screen()), what)
        except AssertionError:
            pytest.fail(f"no {what!r} in:\n{self.screen()}")

    def expect(self, text):
        self.await_screen(lambda screen: text in screen, text)

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def paste(self, text):
        self.tmux("set-buffer", text, ";", "paste-buffer", "-p")

    def say(self, text):
        """To an agent's own interface, which must have drawn the text before it takes Enter."""
        self.paste(text)
        self.expect(text)
        self.keys("Enter")

    def leave(self):
        self.say("/exit")
        self.expect("ended with 0")
