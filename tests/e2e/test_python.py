"""The Python package, laid out as its wheel is. Most assertions are in python_programs.py."""

import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import manual
from driver import KEY, PATIENCE, TOP, is_running, process_field, read_until
from git_server import NO_TOKEN, TOKEN
from images import bring, tar
from scripted_model import Reply, ask, write

pytest_plugins = ["git_fixtures", "remote_fixtures"]
pytestmark = pytest.mark.only(files="layers", streams="pass")

STRICT_PYTHON = [sys.executable, "-W", "error"]

# ASan must be loaded first, and Python frees too little for its leak check. Neither is passed on.
SITE_CUSTOMIZE = """
import os
os.environ.pop("LD_PRELOAD", None)
os.environ["ASAN_OPTIONS"] = "exitcode=99"
"""


def lay_out(folder):
    shutil.copytree(TOP / "python/paddock", folder / "paddock")
    (folder / "sitecustomize.py").write_text(SITE_CUSTOMIZE)
    return folder


@pytest.fixture(scope="session")
def packages(installation):
    folder = lay_out(installation.new_folder())
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    (folder / "paddock/_native").symlink_to(installation.bin.parent)
    shutil.copytree(TOP / "examples/python", folder / "examples")
    shutil.copy(Path(__file__).with_name("python_programs.py"), folder)
    return folder


class Python:
    def __init__(self, packages):
        self.packages = packages
        asan = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
        self.env = {
            "PYTHONPATH": str(packages),
            "LD_PRELOAD": asan,
            "ASAN_OPTIONS": "exitcode=99:detect_leaks=0",
        }

    def run(self, user, *arguments, env=None, status=0):
        return user.run(*STRICT_PYTHON, *arguments, env=self.env | (env or {}), status=status)

    def output(self, user, *arguments, **options):
        """A warning, or an exception in a finalizer or a thread, shows only on stderr."""
        done = self.run(user, *arguments, **options)
        assert done.stderr == ""
        return done.stdout

    def program(self, user, *arguments, **options):
        return self.output(user, self.packages / "python_programs.py", *arguments, **options)

    def example(self, user, name, *arguments, **options):
        return self.output(user, self.packages / f"examples/{name}.py", *arguments, **options)


@pytest.fixture
def python(packages, user, model):
    user.configure(agent={"harness": "builtin"})
    model.script |= {
        "Say hello": [Reply("Hello there.")],
        "Ask me": [ask("Which?", "This", "That"), Reply("Thanks.")],
        "Stall": [write("/workspace/log.txt", "work\n"), Reply("Waiting.", hold=threading.Event())],
    }
    return Python(packages)


def test_the_main_job(python, user, model, remote):
    user.sh("echo 'Speak like a pirate' > prompt.txt; mkdir data; echo mapped > data/x")
    model.script["Fix it"] = [
        Reply("", "Bash", {"command": "rm numbers.txt"}, thinking="Hmm"),
        write("/workspace/app/fixed", ""),
        Reply("It is fixed."),
    ]
    said = python.program(user, "main_job", remote.url, TOKEN, env=NO_TOKEN)
    version = user.paddock("--version").stdout.split()[1]
    assert said.split() == ["fix", remote.git("rev-parse", "fix"), version]
    assert remote.git("show", "--format=%s", "--name-only", "fix") == "Mend it\n\nfixed\nnote"
    assert model.requests[0].body["model"] == "claude-haiku-4-5"
    assert "Speak like a pirate" in str(model.requests[0].body["system"])
    assert remote.git("diff", "--name-only", "main", "unchecked") == "draft"
    assert remote.git("diff", "--name-only", "fix", "on-exit") == "more"
    assert user.json("ls") == []


@pytest.mark.only_full
def test_only_a_draft_outlasts_its_session(python, user):
    python.program(user, "endings")
    assert [each["workspace_name"] for each in user.json("ls")] == ["kept"]


@pytest.mark.only_full
def test_mapped_folders_an_image_and_a_pull_request(python, user, remote, base):
    bring(user, tar(base))
    user.sh("mkdir in out; echo mapped > in/x")
    user.write(user.home / "tools/gh", "#!/bin/sh\necho https://a.test/pull/7", "755")
    path = f"{user.home}/tools:{user.env['PATH']}"
    said = python.program(user, "mapped", remote.url, env={"PATH": path})
    assert said == "https://a.test/pull/7\n" and user.sh("cat out/y") == "mapped\none\n"


def test_a_model_key_among_the_secrets_stays_outside(python, user, model):
    del user.env["ANTHROPIC_API_KEY"]
    python.program(user, "secrets", KEY, model.url)
    assert model.requests[0].headers["x-api-key"] == KEY


def test_bad_input_is_named_and_not_repeated(python, user):
    python.program(user, "bad_input")


def test_every_way_of_stopping_a_turn(python, user):
    python.program(user, "stopping")


@pytest.mark.only_full
def test_cancelling_at_any_moment(python, user):
    python.program(user, "cancelled_at_any_moment", "1")


@pytest.mark.only_full
def test_nothing_waits_on_the_event_loop(python, user):
    python.program(user, "frozen_engine")


def test_ctrl_c_stops_a_blocking_call(python, user):
    argv = [*STRICT_PYTHON, python.packages / "python_programs.py", "interrupted"]
    process = user.start(*argv, env=python.env)
    read_until(process.stdout.fileno(), b"stalled\n")
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=PATIENCE)[1], process.returncode) == (b"", 0)


@pytest.mark.only_full
def test_a_program_that_ends_in_mid_turn(python, user):
    python.program(user, "exits_mid_turn", "shared")
    assert not user.json("status", "ws")["working"] and user.draft("ws") == {"log.txt": "added"}
    pid, state = python.program(user, "exits_mid_turn", "temporary").split()
    assert not is_running(pid) and not Path(state).exists()


@pytest.mark.only_full
def test_threads_and_a_fork_race_with_the_end(python, user):
    python.program(user, "threads")


@pytest.mark.only_full
def test_two_hundred_tasks_eight_at_a_time(python, user):
    python.program(user, "many_tasks", "200", "8")


@pytest.mark.parametrize("where", ["here", "on_a_server"])
def test_the_examples(python, user, model, remote, repo, where, request):
    together = threading.Barrier(2, timeout=PATIENCE)
    model.script |= {
        "Add a file": [write("/workspace/new", ""), Reply("Added.")],
        "Add one": [write("/workspace/one", ""), Reply("One.", hold=Meeting(together))],
        "Add two": [write("/workspace/two", ""), Reply("Two.", hold=Meeting(together))],
        "Fix the failing test": [write("/workspace/fixed", ""), Reply("All is well.")],
    }
    if where == "on_a_server":
        user.configure(network={"internal": urlsplit(remote.url).hostname})
        user = request.getfixturevalue("dev")
        python.program(user, "given_a_server", *map(user.env.get, ["PADDOCK_URL", "PADDOCK_TOKEN"]), env={"PADDOCK_URL": None, "PADDOCK_TOKEN": None})  # fmt: skip
        user.env["PADDOCK_GIT_TOKEN"] = TOKEN

    said = python.example(user, "one_message", "Add a file")
    assert said.startswith("Added.\n") and "\nadded new\n" in said
    user.sh(said.partition("To take these: ")[2] + "test -e new")

    said = python.example(user, "two_branches", remote.url, "one", "Add one", "two", "Add two")
    for branch in "one", "two":
        assert f"{branch}: pushed {remote.git('rev-parse', branch)}\n" in said
        assert remote.git("diff", "--name-only", "main", branch) == branch

    said = python.example(user, "ci_job", remote.url, "lie", "test -e other", status=1)
    assert "All is well." in said and "Check: failed." in said and not remote.git("branch", "-l", "lie")  # fmt: skip
    job, hook = ["ci_job", remote.url, "fix", "test -e fixed"], remote.path / "hooks/pre-receive"
    remote.user.write(hook, "#!/bin/sh\necho Not today; exit 1", "755")
    assert "Not today" in python.run(user, python.packages / "examples/ci_job.py", *job[1:], status=1).stderr  # fmt: skip
    hook.unlink()
    said = python.example(user, *job)
    assert f"Pushed {remote.git('rev-parse', 'fix')} to fix.\nCheck: passed." in said
    assert len(user.json("ls")) == 1


class Meeting:
    """A hold that lasts until the other agent has come as far."""

    def __init__(self, barrier):
        self.wait, self.set = lambda _: barrier.wait(), barrier.abort


def test_the_manual(python, user, model, remote, repo):
    model.script["Fix the failing test"] = [write("/workspace/fixed", ""), Reply("Fixed.")]
    remote.commit(r"printf 'test:\n\ttest -e fixed\n' > Makefile")
    said = []
    for block in manual.blocks("docs/python.md", "python"):
        said.append(python.output(user, "-c", block.text.replace("https://github.com/you/app.git", remote.url)))  # fmt: skip
    assert said == ["Fixed.", f"{remote.git('rev-parse', 'fix')}\n", "guide\n"]


USERS_CODE = """
import paddock
from paddock import AgentResponse, BlockingPaddock, Event, Paddock

async def with_a_loop(client: Paddock) -> tuple[list[Event], AgentResponse]:
    session = await client.create_session(secrets={"harness_secrets": {"A": None}})
    await session.send_message("hi")  # type: ignore[misc]
    async for _ in session.send_message("hi", stream=False): ...  # type: ignore[attr-defined]
    return [e async for e in client.send_message("hi")], await session.send_message("hi", stream=False)

def without() -> tuple[list[Event], str]:
    BlockingPaddock(budget="5")  # type: ignore[arg-type]
    paddock.Padlock  # type: ignore[attr-defined]
    session = BlockingPaddock(engine="temporary").create_session("fix", name=paddock.__version__)
    session.run_command(["ls"])  # type: ignore[arg-type]
    session.verify().passes  # type: ignore[attr-defined]
    return list(session.send_message("hi")), session.send_message("hi", stream=False).text
"""


@pytest.mark.only_full
def test_users_code_is_typed(packages, tmp_path):
    """Under --strict, an ignore that has no error to hide is an error."""
    (tmp_path / "mine.py").write_text(USERS_CODE)
    for block in manual.blocks("docs/python.md", "python"):
        (tmp_path / f"line_{block.line}.py").write_text(block.text)
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-version=3.10"]
    # From PYTHONPATH, it is used only if it has py.typed.
    done = subprocess.run([*mypy, ".", packages / "examples"], cwd=tmp_path, env={"PYTHONPATH": str(packages)}, capture_output=True, text=True)  # fmt: skip
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_option_of_the_library_can_be_given():
    names = re.findall(r'#define PADDOCK_\w+ (".*?")', (TOP / "include/paddock.h").read_text())
    written = re.findall(r'(?:_one\(|_each\(|yield )(".*?")', (TOP / "python/paddock/_options.py").read_text())  # fmt: skip
    assert set(written) == set(names)


def test_the_command_becomes_the_program(python, user):
    arguments = ["run", "--empty", "--", "sh", "-c", "echo begun; read line; exit 7"]
    ignored = []
    for command, env in (["paddock"], None), ([*STRICT_PYTHON, "-m", "paddock"], python.env):
        process = user.start(*command, *arguments, env=env, stdin=subprocess.PIPE)
        read_until(process.stdout.fileno(), b"begun")
        assert process_field(process.pid, "Name") == "paddock"
        ignored.append(process_field(process.pid, "SigIgn"))
        assert (process.communicate(b"\n", PATIENCE)[1], process.returncode) == (b"", 7)
    assert ignored[0] == ignored[1]


def test_all_that_is_missing_is_named_at_once(python, user, installation):
    prefix = installation.bin.parent
    folder = lay_out(installation.new_folder())
    env, opening = {"PYTHONPATH": str(folder)}, ["-c", "import paddock; paddock.Paddock()"]
    python.output(user, *opening, env=env | {"LD_LIBRARY_PATH": str(prefix / "lib")})

    # These programs ask for libraries that no machine has: the real ones' names, with an x.
    (folder / "paddock/_native/bin").mkdir(parents=True)
    for name, soname in ("paddockd", b"libwslay.so.1"), ("paddock-shell", b"libedit.so.2"):
        program = Path(shutil.copy(prefix / "bin" / name, folder / "paddock/_native/bin"))
        program.write_bytes(program.read_bytes().replace(soname, soname.replace(b"lib", b"lix")))
    for arguments in opening, ["-m", "paddock", "ls"]:
        said = python.run(user, *arguments, env=env | {"PATH": "/nowhere"}, status=1).stderr
        assert said.endswith("run `sudo apt-get install git lixedit2 lixwslay1`\n")


@pytest.mark.only_full
def test_libraries_are_named_by_their_debian_packages(python, user, installation):
    def needs(*programs):
        paths = [installation.bin / each for each in programs]
        said = subprocess.check_output(["readelf", "-d", *paths], text=True)
        # Only the sanitizers that the tests' client has built in need these.
        return set(re.findall(r"NEEDED.*\[(.*)\]", said)) - {"libm.so.6", "libgcc_s.so.1"}

    script = "import sys, paddock._installation as i; print(*i.PROGRAMS); print(*map(i.package_of, sys.argv[1:]))"
    sonames = sorted(needs("paddock", "paddockd", "paddock-shell", "../lib/libpaddock.so.0"))
    examined, named = map(str.split, python.output(user, "-c", script, *sonames).splitlines())
    assert needs(*examined) == set(sonames)
    for soname, package in zip(sonames, named, strict=True):
        files = subprocess.run(["dpkg", "-L", package, f"{package}t64"], capture_output=True, text=True)  # fmt: skip
        assert f"/{soname}\n" in files.stdout, package
