"""Runs programs as a test's user, and looks at what they did."""

import collections
import contextlib
import json
import os
import pty
import select
import stat
import subprocess
import tempfile
import time
from pathlib import Path

TOP = Path(__file__).parents[2]
KEY = "sk-made-up-7f3a9c51e0b24d68"
UNPRIVILEGED = 61001
PATIENCE = 60
SPARE = "spare-"
SLEEPERS = "grep -lx sleep /proc/[0-9]*/comm 2>/dev/null || true"

GIT_CONFIG = "[user]\nname = Tester\nemail = tester@paddock.invalid\n[init]\ndefaultBranch = main\n"


class Installation:
    def __init__(self, stage):
        self.stage = stage
        self.bin = next((stage / "installed").rglob("paddockd")).parent
        self.agents = stage / "agents/bin"
        self.modules = stage / "agents/lib/node_modules"
        self.thread_options = self.bin / "tsan.options"
        self.sanitizers = "thread" if self.thread_options.exists() else "address,undefined"

    def new_folder(self):
        """One that any user can read, and that goes with the stage."""
        folder = Path(tempfile.mkdtemp(dir=self.stage / "work"))
        folder.chmod(0o755)
        return folder


def until(condition, what="the condition", patience=PATIENCE):
    """Asks ever less often, since asking may run a program, and so slow what is waited for."""
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < patience, f"gave up waiting for {what}"
        time.sleep(min(0.01 + waited / 4, 0.2))
    return result


def read_until(fd, wanted, patience=PATIENCE):
    """Reads a descriptor until `wanted` has come, and returns all that did."""
    seen = b""
    while wanted not in seen:
        assert select.select([fd], [], [], patience)[0], f"no {wanted!r} in {seen!r}"
        chunk = os.read(fd, 65536)
        assert chunk, f"the output ended without {wanted!r}: {seen!r}"
        seen += chunk
    return seen


def becoming(uid):
    """What goes before a command for that user. To change the user itself, Python would copy this
    whole process each time."""
    change = ["/usr/bin/unshare", f"--setgid={uid}", f"--setuid={uid}", "--"]
    return change if uid != os.geteuid() else []


def fingerprint(folder):
    """Every name under the folder, .git included, with its mode and its bytes."""
    found = {}
    for parent, folders, files in os.walk(os.fsencode(folder)):
        for name in folders + files:
            path = os.path.join(parent, name)
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                content = Path(os.fsdecode(path)).read_bytes()
            found[os.path.relpath(path, os.fsencode(folder))] = (mode, content)
    return found


def process_field(pid, name):
    """A line of /proc/PID/status, or None if the process is gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return next(line.split(None, 1)[1] for line in lines if line.startswith(f"{name}:"))
    return None


def is_running(pid):
    return (process_field(pid, "State") or "Z")[0] not in "ZX"


def descendants(pid):
    children = collections.defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            with open(f"/proc/{name}/stat", "rb", buffering=0) as file:
                _state, parent, _ = file.read().rpartition(b")")[2].split(None, 2)
            children[int(parent)].append(int(name))
    found = [pid]
    for parent in found:
        found += children[parent]
    return found[1:]


class User:
    def __init__(self, installation, folder, identity, files, streams):
        self.installation = installation
        self.uid = UNPRIVILEGED if identity == "rootless" and os.geteuid() == 0 else os.geteuid()
        self.folder = folder
        self.home = folder / "home"
        self.cwd = self.home / "project"
        self.state = self.home / "state"
        self.files = files
        self.settings = {"sandbox": {"files": files, "streams": streams}, "engine": {"linger": 600}}
        self.wrapper = []
        self.patience = 2 * PATIENCE
        self.started = []
        self.env = {
            "HOME": str(self.home),
            "PADDOCK_HOME": str(self.state),
            "PATH": f"{installation.bin}:{installation.agents}:/usr/bin:/bin",
            "G_SLICE": "always-malloc",
            # Tests expect statuses such as 1, which must not pass for a sanitizer's report.
            "ASAN_OPTIONS": "exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99",
            "TSAN_OPTIONS": f"include_if_exists={installation.thread_options}",
        }

    def __enter__(self):
        self.folder.chmod(0o755)
        os.chown(self.folder, self.uid, -1)
        self.sh(f"mkdir -m 700 {self.home} && mkdir {self.cwd}", cwd="/")
        self.write(self.home / ".gitconfig", GIT_CONFIG)
        self.configure()
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()
        self.stop_engine()

    def stop_engine(self):
        """Every test ends by showing that nothing went wrong in the engine, or outlived it."""
        self.cwd = self.home
        pid = self.engine_pid()
        inside = descendants(pid) if pid else []
        self.paddock("engine", "stop")
        assert not [each for each in inside if is_running(each)]
        log = self.state / "engine.log"
        assert not log.exists() or log.read_text() == "", log.read_text()
        assert not pid or not list((self.state / "engine.tmp").iterdir())

    def configure(self, **sections):
        for name, values in sections.items():
            self.settings.setdefault(name, {}).update(values)
        lines = []
        for name, values in self.settings.items():
            lines += [f"[{name}]", *(f"{key} = {value}" for key, value in values.items())]
        self.write(self.state / "config.ini", "\n".join(lines) + "\n")

    def _command(self, argv):
        return [*becoming(self.uid), *self.wrapper, *argv]

    def _options(self, env=None, cwd=None, **options):
        variables = {k: v for k, v in (self.env | (env or {})).items() if v is not None}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return pipes | {"env": variables, "cwd": cwd or self.cwd} | options

    def run(self, *argv, status=0, text=True, **options):
        done = subprocess.run(
            self._command(argv), timeout=self.patience, **self._options(**options)
        )
        if text:
            done.stdout, done.stderr = (
                (output or b"").decode(errors="surrogateescape")
                for output in (done.stdout, done.stderr)
            )
        assert done.returncode == status, f"{argv}\n{done.stdout!s}\n{done.stderr!s}"
        return done

    def start(self, *argv, **options):
        self.started.append(subprocess.Popen(self._command(argv), **self._options(**options)))
        return self.started[-1]

    def start_on_terminal(self, *argv, **options):
        """Returns the process, and the descriptor of its keyboard and screen."""
        ours, theirs = pty.openpty()
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        process = self.start("setsid", "--ctty", *argv, **streams, **options)
        os.close(theirs)
        return process, ours

    def on_terminal(self, *argv, **options):
        process, terminal = self.start_on_terminal(*argv, **options)
        screen = b""
        with contextlib.suppress(OSError):  # A terminal ends with EIO.
            while chunk := os.read(terminal, 65536):
                screen += chunk
        os.close(terminal)
        assert process.wait() == 0, screen
        return screen

    def sh(self, script, **options):
        return self.run("bash", "-euo", "pipefail", "-c", script, **options).stdout

    def write(self, path, text, mode="644"):
        script = '{ [ -d "$1" ] || mkdir -p "$1"; } && cat > "$0" && exec chmod "$2" "$0"'
        data = text if isinstance(text, bytes) else text.encode()
        path = Path(self.cwd, path)
        self.run("sh", "-c", script, path, path.parent, mode, input=data, cwd="/")

    def make_checkout(self):
        self.sh("""
            git init -q
            mkdir src docs
            seq 1 20 > numbers.txt
            echo 'print("hello")' > src/main.py
            echo guide > docs/guide.md
            printf '*.log\\nout/\\n' > .gitignore
            git add . && git commit -qm first
        """)

    def paddock(self, *arguments, **options):
        return self.run("paddock", *arguments, **options)

    def refused(self, *arguments, status=1, **options):
        """The one line that a failing command prints."""
        done = self.paddock(*arguments, status=status, **options)
        assert done.stderr.startswith("paddock: ") and done.stderr.count("\n") == 1, done.stderr
        return done.stderr

    def json(self, *arguments, **options):
        return json.loads(self.paddock(*arguments, "--json", **options).stdout)

    def events(self, *arguments):
        lines = self.paddock("events", "--json", *arguments).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def notes(self, workspace, kind):
        """The metadata of the workspace's own events of that kind."""
        found = (event["message"].get("metadata", {}) for event in self.events(workspace))
        return [metadata for metadata in found if metadata.get("kind") == kind]

    def prompts(self, workspace):
        sent = (each["message"] for each in self.events(workspace) if each["type"] == "user.prompt")
        return [message["content"][0]["text"] for message in sent]

    def new(self, *arguments, **options):
        return self.paddock("new", *arguments, **options).stdout.strip()

    def inside(self, workspace, script, *flags, **options):
        argv = ["exec", workspace, *flags, "--", "bash", "-euo", "pipefail", "-c", script]
        return self.paddock(*argv, **options).stdout

    def throwaway(self, script, *flags, **options):
        argv = ["run", *flags, "--", "bash", "-euo", "pipefail", "-c", script]
        return self.paddock(*argv, **options).stdout

    def draft(self, workspace):
        files = self.json("status", workspace)["draft"]["files"]
        return {file["path"]: file["status"] for file in files}

    def approve(self, workspace, *options):
        self.paddock("env", "set", workspace, *options)
        self.paddock("env", "approve", workspace)

    def verify(self, workspace, result="passed", *options):
        """The record of a check, which must have that result."""
        status = {"passed": 0, "failed": 1, "inconclusive": 3}[result]
        check = self.json("verify", workspace, *options, status=status)
        assert check["result"] == result
        return check

    def engine_pid(self):
        return self.json("engine", "status")["pid"]

    def start_measurable_engine(self):
        """Returns its pid. One that a client starts has no variables, and so its sanitizer would
        keep what is freed."""
        script = 'exec paddockd engine "$0" "$0/config.ini" 3>&1 >/dev/null 2>"$0/engine.log"'
        env = {"ASAN_OPTIONS": "quarantine_size_mb=1"}
        assert self.run("sh", "-c", script, self.state, env=env).stdout == ""
        return self.engine_pid()

    def kill_engine(self):
        pid = self.engine_pid()
        doomed = [pid, *descendants(pid)]
        os.kill(pid, 9)
        until(lambda: not any(map(is_running, doomed)), "the engine's sandboxes to end")

    def spare(self):
        """The pid of the sandbox that is kept ready for the next run, if there is one."""
        engine = self.engine_pid()
        for pid in descendants(engine) if engine else []:
            with contextlib.suppress(OSError):
                if f"/engine.tmp/{SPARE}" in Path(f"/proc/{pid}/mountinfo").read_text():
                    return pid
        return None

    def leftovers(self):
        """The folders and processes that the engine holds for workspaces and projects. A spare is
        for neither."""
        names = self.sh(
            f"cd {self.state}; find sandboxes repos engine.tmp -mindepth 1 -maxdepth 1 "
            "2>/dev/null || true"
        ).split()
        pid = self.engine_pid()
        found = names + (descendants(pid) if pid else [])
        spare = [name for name in names if name.startswith(f"engine.tmp/{SPARE}")][:1]
        spare += [self.spare()] if spare else []
        return [each for each in found if each not in spare]

    @contextlib.contextmanager
    def in_namespace(self, setup):
        """Runs `setup` with capabilities in new user and mount namespaces, and from then on runs
        every command there, without them. Nothing of the host's changes."""
        script = f"set -e; {setup}; echo ready; exec sleep 600"
        flags = ["--user", "--map-current-user", "--keep-caps", "--mount"]
        holder = self.start("unshare", *flags, "sh", "-c", script, stderr=subprocess.STDOUT)
        read_until(holder.stdout.fileno(), b"ready")
        entry = ["--target", str(holder.pid), "--user", "--mount", "--preserve-credentials"]
        self.wrapper = ["nsenter", *entry, "env", f"--chdir={self.cwd}"]
        try:
            yield
        finally:
            self.paddock("engine", "stop")
            assert self.sh('cat "$PADDOCK_HOME/engine.log" 2>/dev/null || true') == ""
            self.wrapper = []
