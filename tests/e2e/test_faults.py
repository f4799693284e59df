"""Each step of a command fails in turn, and nothing is lost, half done or left behind."""

import errno
import subprocess
import tempfile
from pathlib import Path

import pytest

from driver import fingerprint
from git_fixtures import host, remote  # noqa: F401
from sweep import Fault, Survey, Sweep
from test_gateway import TOKEN, curl
from test_spare import await_spare
from tripwire import Step, Tripwire

# Every wait in a sweep has a limit of its own.
pytestmark = [
    pytest.mark.only(identity="rootless", files="layers", streams="pass"),
    pytest.mark.timeout(0),
]

# Faults for each command, unless --faults says otherwise.
SAMPLE, FULL_SAMPLE = 1, 12

# Of the mounts, those that are writable or hide something. A folder of tools may be left out.
CONFINEMENT = """
    id -u; hostname; grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status; ulimit -u
    grep -E '^([^ ]+ ){5}rw| - tmpfs ' /proc/self/mountinfo | cut -d' ' -f5,6
    cut -d: -f1 /proc/net/dev; cat /proc/1/comm
"""
EDITS = """
    sed -i 's/^2$/two/' numbers.txt; mv docs/guide.md manual.md; rmdir docs; chmod +x src/main.py
    mkdir -p new/deep; echo new > new/deep/file; ln -s numbers.txt link; echo x > debug.log
"""


@pytest.fixture(scope="session")
def program(installation):
    folder = Path(tempfile.mkdtemp(dir=installation.stage / "work"))
    folder.chmod(0o755)
    source, built = Path(__file__).with_name("tripwire.c"), folder / "tripwire"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-Wall", source, "-lseccomp", "-o", built], check=True)
    return built


@pytest.fixture
def tripwire(user, program):
    # Looking for leaks is most of a client's time. The engine has no variables, and so still looks.
    user.env["ASAN_OPTIONS"] += ":detect_leaks=0"
    return Tripwire(user, program)


@pytest.fixture
def sweep(user, tripwire, request):
    option = request.config.getoption
    size = option("faults") or (FULL_SAMPLE if option("full") else SAMPLE)

    def run(*argv, **how):
        Sweep(user, tripwire, argv, **how).run(
            None if size == "all" else int(size), option("fault")
        )

    return run


@pytest.fixture
def drafted(user, repo):
    """A draft with every kind of change, and edits of the user's that are nowhere else."""
    user.sh("mkdir folder; touch folder/a file; git add .; git commit -qm more")
    swaps = "rm -r folder file; touch folder; mkdir file; touch file/a"
    user.inside(user.new("--name", "ws"), EDITS + swaps, "--keep")
    user.sh("echo mine >> numbers.txt; chmod 600 numbers.txt; echo mine >> docs/guide.md")


def files_in(folder):
    found = fingerprint(folder)
    return {name: file for name, file in found.items() if not name.startswith(b".paddock-")}


@pytest.mark.only(files="layers", streams="pass")
def test_a_throwaway_sandbox(sweep):
    sweep("run", "--empty", "--", "sh", "-c", CONFINEMENT)


@pytest.mark.only_full
def test_taking_the_spare(user, sweep):
    def make_spare():
        user.paddock("run", "--empty", "--", "true")
        await_spare(user)

    sweep("run", "--empty", "--", "sh", "-c", CONFINEMENT, warm_up=make_spare)


@pytest.mark.only_full
@pytest.mark.only(identity="rootless", streams="pass")
def test_a_first_workspace(user, repo, sweep):
    user.sh("echo uncommitted >> numbers.txt")

    def files():
        ids = [row["workspace_id"] for row in user.json("ls")]
        return [user.inside(each, "git status --short; cat *.txt") for each in ids]

    sweep("new", observe=files, adds=True)


@pytest.mark.only_full
@pytest.mark.only(files="layers", streams="pass")
def test_a_later_start(user, repo, sweep):
    user.inside(user.new("--name", "ws"), "echo precious > unkept")
    sweep("exec", "ws", "--", "sh", "-c", f"{CONFINEMENT} cat unkept *.txt")


def test_keep(user, repo, sweep):
    user.inside(user.new("--name", "ws"), EDITS)
    sweep(
        *["keep", "ws"],
        observe=lambda: user.paddock("diff", "ws").stdout,
        warm_up=lambda: user.paddock("resume", "ws"),
    )


@pytest.mark.only_full
def test_apply(repo, drafted, sweep):
    sweep("apply", "ws", observe=lambda: files_in(repo))


@pytest.mark.only_full
def test_push(user, remote, sweep):  # noqa: F811
    user.inside(user.new("--repo", remote.url, "--name", "ws"), "echo new > new", "--keep")
    sweep("push", "ws", observe=lambda: remote.git("log", "--all", "--format=%T %P %D"))


@pytest.mark.only_full
def test_an_environments_build(user, repo, sweep):
    setup = "mkdir out; cp numbers.txt out/a; echo b > ~/b"
    check = "cmp numbers.txt out/a && test -s ~/b"
    user.approve(user.new("--name", "ws"), "--setup", setup, "--input", "*.txt", "--check", check)

    def layers():
        return [fingerprint(layer) for layer in user.state.glob("repos/*/layers/*")]

    sweep("verify", "ws", observe=layers)


def test_setting_a_balance(user, sweep):
    user.paddock("credits", "set", "10")
    sweep("credits", "set", "25", observe=lambda: user.json("credits")["balance"])


@pytest.mark.only_full
def test_a_charge(user, repo, model, sweep):
    user.paddock("credits", "set", "100")
    user.new("--name", "ws")

    def charges():
        return [
            each["amount"] for each in user.json("credits", "ledger") if each["kind"] == "model"
        ]

    sweep(
        *["exec", "ws", "--", "sh", "-c", curl(flags=f"{TOKEN} --fail-with-body")],
        observe=charges,
        warm_up=lambda: user.paddock("resume", "ws"),
        adds=True,
    )


def test_an_apply_that_is_cut_is_taken_back_around_later_edits(user, repo, drafted, tripwire):
    before = files_in(repo)
    user.paddock("engine", "stop")
    tripwire.start_engine()
    last_file = Step("engine: renameat2 project/src/main.py", 1, True)
    _, _, errors = Fault(tripwire, "full", last_file).strike(["paddock", "apply"])
    assert "applied only in part" in errors and not (repo / "docs/guide.md").exists()
    user.sh("echo later >> numbers.txt; echo later > docs/guide.md")
    edited = (repo / "numbers.txt").read_bytes()
    user.paddock("engine", "stop")
    user.paddock("ls")

    (aside,) = repo.glob("docs/guide.md.paddock-*")
    assert aside.read_text() == "guide\nmine\n" and not list(repo.glob(".paddock-*"))
    aside.unlink()
    changed = {name: file[1] for name, file in files_in(repo).items() - before.items()}
    assert changed == {b"numbers.txt": edited, b"docs/guide.md": b"later\n"}
    assert files_in(repo).keys() == before.keys()


@pytest.mark.only_full
@pytest.mark.parametrize(
    "name, rename",
    [
        ("numbers.txt", Step("engine: renameat2 project/numbers.txt", 1, True)),
        ("manual.md", Step("engine: renameat2 project/manual.md", 1, True)),
        ("docs/guide.md", Step("engine: renameat project/.paddock-*/old-*", 1, True)),
    ],
    ids=["replaced", "added", "removed"],
)
def test_a_save_at_the_last_moment_of_an_apply_stays(user, repo, drafted, tripwire, name, rename):
    before = files_in(repo)
    user.paddock("engine", "stop")
    tripwire.start_engine()

    class Editor(Fault):
        def judge(self, step):
            if step == self.step:
                user.write(repo / name, "saved")
                self.is_over = True
            return 0

    _, _, errors = Editor(tripwire, "save", rename).strike(["paddock", "apply"])
    assert f"{name} changed meanwhile" in errors
    changed = {path: file[1] for path, file in files_in(repo).items() - before.items()}
    assert changed == {name.encode(): b"saved"}


def test_a_keep_whose_objects_git_has_dropped_is_not_acknowledged(user, repo, tripwire):
    user.inside(user.new("--name", "ws"), EDITS)
    user.paddock("engine", "stop")
    tripwire.start_engine()
    user.paddock("resume", "ws")
    move = "git unpack-objects: mkdir state/repos/*.sha1/drafts.git/objects/*"
    watch = Survey()
    watch.judge = lambda step: errno.ENOSPC if step.name == move else 0
    status, _, errors = tripwire.run(["paddock", "keep", "ws"], watch)
    assert status == 1 and "has not stored" in errors and user.draft("ws") == {}
    user.paddock("keep", "ws")
    assert "+two" in user.paddock("diff", "ws").stdout


def test_a_mark_that_cannot_be_read_is_not_given_up(user, repo):
    user.new("--name", "ws")
    mark = next(user.state.glob("sandboxes/*")) / "mark-cut"
    user.write(mark, "", mode="000")
    assert "Permission denied" in user.refused("keep", "ws") and mark.exists()
    mark.chmod(0o600)
    user.paddock("keep", "ws")
    assert not mark.exists()
