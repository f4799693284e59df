"""Reads the fenced blocks out of the README and docs/, so that a test runs what a reader sees.

A test anywhere under tests/ claims a block by calling `block`, `blocks` or `cannot_run` with
literal arguments. test_manual.py finds those calls, and fails if a block has no claim.
"""

import ast
import contextlib
import fcntl
import re
import shlex
import subprocess
import textwrap
from dataclasses import dataclass, field

from driver import TOP, read_until, until

LINK = r"https?://\S+"
FENCE = re.compile(r"^( *)(```+|~~~+)(\S*).*\n((?:.*\n)*?)\1\2$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str = field(repr=False)

    def filled(self, placeholders=None):
        """The text, with a value for each placeholder. Every one of them must be in it."""
        values = {name: str(value) for name, value in (placeholders or {}).items()}
        absent = [name for name in values if name not in self.text]
        assert not absent, f"{self} has no {absent}"
        names = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
        return re.sub(names, lambda name: values[name[0]], self.text) if values else self.text

    def commands(self, placeholders=None):
        """Of an `sh` block. Unpack them, so that the test fails when the page gets one more."""
        found, pending = [], ""
        for line in self.filled(placeholders).splitlines(keepends=True):
            pending += line
            if is_whole(pending):
                found.append(pending.strip())
                pending = ""
        assert not pending, f"{self} ends within a command"
        return [command for command in found if command and not command.startswith("#")]

    def transcript(self, placeholders=None):
        """Of a `console` block: each command, with what the page says that it prints."""
        parts = re.split(r"^\$ (.*)\n", self.filled(placeholders), flags=re.MULTILINE)
        return list(zip(parts[1::2], parts[2::2], strict=True))


def is_whole(command):
    parsed = subprocess.run(["bash", "-n"], input=command.encode(), capture_output=True)
    return not parsed.stderr and not command.endswith("\\\n")


def pages():
    return ["README.md", *sorted(str(path.relative_to(TOP)) for path in TOP.glob("docs/**/*.md"))]


def blocks(page, language=None):
    """All of the page's blocks, or those in that language. The page's path is from the top."""
    text = (TOP / page).read_text()
    found = (
        Block(page, text.count("\n", 0, fence.start()) + 1, fence[3], textwrap.dedent(fence[4]))
        for fence in FENCE.finditer(text)
    )
    return [each for each in found if language in (None, each.language)]


def block(page, words):
    """The one block of the page that has those words."""
    found = [each for each in blocks(page) if words in each.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} have {words!r}"
    return found[0]


def prose(page):
    """The page without its blocks, in which every line keeps its number."""
    return FENCE.sub(lambda fence: "\n" * fence[0].count("\n"), (TOP / page).read_text())


def spans(page):
    """What the prose has in backticks."""
    text = prose(page)
    return [
        Block(page, text.count("\n", 0, span.start()) + 1, "", " ".join(span[2].split()))
        for span in re.finditer(r"(`+)(.+?)\1", text, re.DOTALL)
    ]


def cannot_run(page, words, reason):
    assert reason
    return block(page, words)


def claimed():
    """The blocks that the tests' sources ask for."""
    readers = {"block": block, "blocks": blocks, "cannot_run": cannot_run}
    found = set()
    for path in TOP.glob("tests/**/*.py"):
        source = path.read_text()
        if not re.search(r"^(from|import) manual\b", source, re.MULTILINE):
            continue
        for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
            reader = readers.get(ast.unparse(call.func).removeprefix("manual."))
            arguments = [each.value for each in call.args if isinstance(each, ast.Constant)]
            if reader and len(arguments) == len(call.args) + len(call.keywords):
                read = reader(*arguments)
                found.update(read if reader is blocks else [read])
    return found


def settle(user, settings, placeholders=None):
    """Puts the block in the user's config.ini, beside what their `configure` has been given."""
    user.configure()
    path = user.state / "config.ini"
    user.write(path, settings.filled(placeholders) + path.read_text())


@contextlib.contextmanager
def usual_ports(user):
    """The pages and the samples of state name fixed ports, which one test at a time can have."""
    with (user.installation.stage / "work/ports.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class Shell:
    """A user's bash, which keeps its folder, variables and functions from command to command.
    It has the user's variables as they are when it starts."""

    def __init__(self, user):
        self.user = user

    def __enter__(self):
        self.process = self.user.start("bash", "-o", "pipefail", stdin=subprocess.PIPE)
        self.screens = []
        return self

    def __exit__(self, *_):
        self.end_jobs()
        self.process.communicate()

    def ask(self, line):
        self.process.stdin.write(f"{line}; echo $?\n".encode())
        self.process.stdin.flush()
        return int(read_until(self.process.stdout.fileno(), b"\n"))

    def type(self, command, status=0, input=""):
        """Returns stdout and stderr together, as a terminal shows them. `input` is a line."""
        screen = self.user.folder / f"screen-{self.process.pid}-{len(self.screens)}"
        self.screens.append(screen)
        keys = f"<<<{shlex.quote(input)}" if input else "</dev/null"
        ended = self.ask(f"eval {shlex.quote(command)} {keys} &>{screen}")
        assert ended == status, f"{command}\nended with {ended}:\n{self.screen()}"
        return self.screen()

    def screen(self):
        """What the latest command has printed so far, which grows if it ended in `&`."""
        return self.screens[-1].read_text()

    def start(self, command, ready):
        """Leaves one that lasts running, and returns its screen once that has the pattern."""
        is_in_background = re.search(r" & *(#.*)?$", command)
        self.type(command if is_in_background else f"{{ exec {command}\n}} &")

        def is_ready():
            is_running = self.ask("kill -0 $! 2>/dev/null") == 0
            found = re.search(ready, self.screen())
            assert found or is_running, f"{command}\nended with:\n{self.screen()}"
            return found

        until(is_ready, ready)
        return self.screen()

    def end_jobs(self):
        self.ask("kill $(jobs -p) 2>/dev/null; wait")

    def run(self, block, placeholders=None):
        """Types each command of the block, and returns what each printed."""
        return [self.type(command) for command in block.commands(placeholders)]
