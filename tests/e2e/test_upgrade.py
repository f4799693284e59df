"""Every release's state folder opens whole, and a later one's is left alone."""

import shutil
import uuid

import pytest

import sample_state
from driver import TOP, User, fingerprint
from library import Program, Refusal, compile_c
from sample_state import DEVS_KEY, TEAMS_KEY, W, ask, changing, project_in_place, surroundings
from server import Client, Server

pytestmark = pytest.mark.only(identity="rootless", files="layers", streams="pass")
SAMPLES = TOP / "tests/upgrades"


def assert_includes(now, then, where):
    """A later version may say more of a thing, and nothing else may differ."""
    if isinstance(then, dict) and isinstance(now, dict):
        assert then.keys() <= now.keys(), where
        for name, value in then.items():
            assert_includes(now[name], value, f"{where} .{name}")
    elif isinstance(then, list) and isinstance(now, list):
        assert len(now) == len(then), where
        for index, value in enumerate(then):
            assert_includes(now[index], value, f"{where} [{index}]")
    else:
        assert now == then, where


def assert_whole(user, people, report):
    # The server's own start has made one token more.
    newest = people["local"].server.operator
    newcomer = newest.call("DELETE", "/v1/tokens/current")["token_id"]
    for name, answers in report["answers"].items():
        for path, then in answers.items():
            now = ask(people[name], path)
            if path == "/v1/audit":
                now["entries"] = [each for each in now["entries"] if newcomer not in str(each)]
            assert_includes(now, then, f"{name}: {path}")
    assert_includes(user.json("config", "get"), report["config"], "config")


def assert_operator_goes_on(user, model):
    unkept = "ls . docs; cat docs/new ~/home /var/tmp/var out/tool; echo $COLOUR"
    assert user.inside("work", unkept).split() == [
        *(".:", "docs", "link", "notes.txt", "numbers.txt", "out", "tool", "docs:", "new"),
        *("unkept", "unkept", "unkept", "built", "green"),
    ]
    assert user.inside("copied", "cat copied.txt unkept.txt") == "draft\nunkept\n"

    model.script["Go on."] = changing("git log --format=%s > log.txt", "log.txt")
    user.paddock("agent", "-w", "work", "Go on.")
    assert "Tidied." in str(model.requests[-1].body["messages"])
    assert user.json("receipt", "work")["result"] == "passed"
    user.paddock("apply", "work")
    changes = "git status --short; tail -qn 1 numbers.txt log.txt docs/guide.md scratch.txt"
    assert user.sh(changes).split() == [
        *("M", "numbers.txt", "D", "obsolete.txt", "??", "link", "??", "log.txt"),
        *("??", "notes.txt", "??", "tool", "21", "first", "guide", "old"),
    ]
    assert (user.cwd / "link").read_bytes() == b"\0\xff"

    user.paddock("undo", "twin")
    assert user.draft("twin") == {"numbers.txt": "modified", "obsolete.txt": "deleted"}
    assert "failed" in user.refused("apply", "failing")
    user.paddock("retry", "broken", "--setup", "true")


def assert_team_goes_on(user, people, model, host):
    lead, dev = people["lead"], people["dev"]
    people["revoked"].get("/v1/me", status=401)
    people["guest"].post(f"{W}/feature/push", status=403)
    balance = lead.get("/v1/credits")["balance"]
    for person, key in (dev, DEVS_KEY), (lead, TEAMS_KEY):
        model.key = key
        turn = person.post(
            f"{W}/feature/prompt", {"prompt": "And now?"}, headers={"Accept": "application/json"}
        )
        assert not turn["error"]
        assert "Begin the feature." in str(model.requests[-1].body["messages"])
    assert lead.get("/v1/credits")["balance"] < balance

    git = ["git", "-C", host.folder / "app.git"]
    pushed = user.run(*git, "rev-parse", "feature").stdout
    for name in "feature", "stopped":
        dev.post(f"{W}/{name}/push")
    assert user.run(*git, "rev-parse", "feature^").stdout == pushed
    files = ["feature:pushed.txt", "feature:pending.txt", "stopped:stopped.txt"]
    assert user.run(*git, "show", *files).stdout == "pushed\npending\ndraft\n"

    dev.call("PUT", f"{W}/timed/term", {"seconds": 60})
    dev.inside("timed", "true")
    assert dev.get(f"{W}/timed/term")["labels"] == {"job": "nightly"}


def assert_opens(user, archive, has_rebooted):
    report = sample_state.unpack(user, archive, has_rebooted)
    with surroundings(user) as (model, host), project_in_place(user), Server(user) as server:
        people = {name: Client(server, token) for name, token in report["tokens"].items()}
        if has_rebooted:
            user.paddock("gc")
        assert_whole(user, people, report)
        assert_operator_goes_on(user, model)
        assert_team_goes_on(user, people, model, host)


@pytest.mark.parametrize(
    "has_rebooted",
    [False, pytest.param(True, marks=pytest.mark.only_full)],
    ids=["at_once", "later"],
)
@pytest.mark.parametrize("archive", sorted(SAMPLES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_releases_state_is_whole_and_usable(user, archive, has_rebooted):
    assert_opens(user, archive, has_rebooted)


@pytest.mark.only_full
def test_so_is_a_new_sample(user, variation, request):
    archive = sample_state.make(user)
    folder = user.installation.new_folder()
    with User(user.installation, folder, **variation) as reader:
        assert_opens(reader, archive, has_rebooted=True)
    if request.config.getoption("keep_state"):
        shutil.copyfile(archive, request.config.getoption("keep_state"))


LATER = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA user_version = 999")
database.close() if sys.argv[2] == "stopped" else os._exit(0)
"""


def look_at(folder):
    times = {path: path.lstat().st_ctime_ns for path in [folder, *folder.rglob("*")]}
    return fingerprint(folder), times


@pytest.fixture(params=["stopped", "killed"])
def later_state(user, request):
    """It must be as it was when the test ends. A killed engine's format is only in its log."""
    version = user.paddock("--version").stdout.split()[1]
    archive = SAMPLES / f"{version}.tar.xz"
    assert archive.exists(), "this version has no sample. Run tests/upgrades/add"
    sample_state.unpack(user, archive, has_rebooted=True)
    # This version would clear these away at its start.
    user.sh(f"cd {user.state}; mkdir engine.tmp/new sandboxes/{uuid.uuid4()}; chmod -R u+rX .")
    user.run("python3", "-c", LATER, user.state / "paddock.db", request.param)
    assert (user.state / "paddock.db-wal").exists() == (request.param == "killed")
    before = look_at(user.state)
    yield user.state
    assert look_at(user.state) == before


def test_a_later_versions_state_is_refused_untouched(user, later_state):
    complaint = user.refused("ls")
    assert "written by a later Paddock (format 999" in complaint and "Upgrade" in complaint
    assert user.refused("run", "--empty", "true", status=125) == complaint
    assert "twin" in user.run("paddockd", "names", later_state).stdout
    assert user.engine_pid() is None


@pytest.mark.only_full
def test_a_private_engine_leaves_it_alone_too(user, later_state):
    driver = compile_c(
        user.installation, TOP / "tests/e2e/library_driver.c", user.folder / "driver"
    )
    program = Program(user, driver)
    with pytest.raises(Refusal, match="written by a later Paddock"):
        program.open(engine="private", state_folder=later_state).sandboxes()
    program.finish()
