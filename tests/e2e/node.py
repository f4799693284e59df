"""A Node program that takes a script on each line, as a JSON string, and answers with a line."""

import json
import subprocess
from pathlib import Path

from driver import read_until


class Node:
    def __init__(self, user, name, *arguments, **options):
        """The program's first argument is the folder of the tests' npm packages."""
        # The user may be unable to reach the checkout.
        user.write(user.home / name, Path(__file__).with_name(name).read_text())
        argv = ["node", user.home / name, user.installation.modules, *arguments]
        self.process = user.start(*argv, stdin=subprocess.PIPE, **options)
        self.patience = user.patience

    def attempt(self, script):
        """Has the script's `value`, or its `error`."""
        self.process.stdin.write(json.dumps(script).encode() + b"\n")
        self.process.stdin.flush()
        line = read_until(self.process.stdout.fileno(), b"\n", self.patience)
        assert line.startswith(b"{"), line.decode()
        return json.loads(line)

    def run(self, script):
        answer = self.attempt(script)
        assert "error" not in answer, answer["error"]
        return answer.get("value")
