"""A program that uses libpaddock, which a test steers one call at a time."""

import json
import select
import subprocess
from types import SimpleNamespace

from driver import PATIENCE


def compile_c(installation, source, program):
    """As a user would, but with every warning and with the library's own sanitizers."""
    library = installation.bin.parent / "lib"
    query = ["--define-prefix", "--cflags", "--libs", library / "pkgconfig/paddock.pc"]
    flags = subprocess.check_output(["pkg-config", *query], text=True).split()
    strict = ["-Wall", "-Wextra", "-Werror", f"-fsanitize={installation.sanitizers}"]
    subprocess.run(
        ["cc", *strict, source, *flags, f"-Wl,-rpath,{library}", "-o", program], check=True
    )
    return program


class Refusal(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")


def flatten(options):
    """A list stands for an option that is given several times."""
    lists = {name: each if isinstance(each, list) else [each] for name, each in options.items()}
    return [word for name, values in lists.items() for value in values for word in (name, value)]


class Program:
    def __init__(self, user, path, *habits, **options):
        self.process = user.start(path, *habits, stdin=subprocess.PIPE, **options)
        self.pid = self.process.pid
        self.held = []

    def ask(self, *words, **options):
        words = ["NULL" if word is None else word for word in [*words, *flatten(options)]]
        line = "".join((w if isinstance(w, bytes) else str(w).encode()).hex() + " " for w in words)
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], f"{words[0]} hangs"
        said = self.process.stdout.readline()
        assert said, self.process.stderr.read().decode()
        answer = SimpleNamespace()
        for name, value in json.loads(said).items():
            if isinstance(value, str):
                value = bytes.fromhex(value).decode(errors="surrogateescape")
            setattr(answer, name, json.loads(value) if name == "json" and value else value)
        if answer.code:
            raise Refusal(answer.code, answer.message)
        return answer

    def open(self, **options):
        return Client(self, self.ask("open", **options).handle)

    def finish(self):
        """Frees all in the order of its making, so parents first. Nothing may leak or be said."""
        for each in list(self.held):
            each.free()
        assert self.process.communicate(timeout=PATIENCE) == (b"", b"")
        assert self.process.returncode == 0


class Handle:
    def __init__(self, program, handle):
        self.program, self.handle = program, handle
        program.held.append(self)

    def ask(self, verb, *words, **options):
        return self.program.ask(verb, self.handle, *words, **options)

    def job(self, verb, *words, **options):
        return Job(self.program, self.ask(verb, *words, **options).handle)

    def do(self, verb, *words, **options):
        return self.job(verb, *words, **options).wait()

    def free(self):
        self.program.held.remove(self)
        self.ask(f"{type(self).__name__.lower()}_free")


class Client(Handle):
    def session(self, **options):
        return Session(self.program, self.ask("session", **options).handle)

    def request(self, operation, **params):
        return self.do("request", operation, json.dumps(params)).json

    def sandboxes(self):
        """Each workspace's, by its name."""
        return {each["workspace_name"]: each["sandbox"] for each in self.request("workspace.list")}


class Session(Handle):
    @property
    def name(self):
        return self.ask("workspace").name

    def sh(self, command, **options):
        done = self.do("run", command, **options)
        assert done.exit_code == 0, done
        return done.text


class Job(Handle):
    def wait(self):
        self.program.held.remove(self)
        return self.ask("wait")

    def events(self):
        while (event := self.ask("next")).type is not None:
            yield event

    def await_event(self, text):
        """The first event with that in its JSON."""
        return next(event for event in self.events() if text in json.dumps(event.json))

    def is_ready(self):
        return bool(self.ask("poll").ready)

    def cancel(self):
        self.ask("cancel")
        return self
