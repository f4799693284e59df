import pytest

from conformance import Conformance, kill_engine
from driver import until
from e2b_stand_in import E2b, E2bByName, envelope
from example_project import FIX, teach, write_project
from hosted_stand_in import NAME, OWNER, Answer, Refusal
from manual import Shell, block


@pytest.fixture(scope="module")
def rig(installation):
    with E2b(installation) as e2b:
        yield e2b


@pytest.fixture(autouse=True)
def strictly(request, rig):
    with rig.during(request):
        yield


class TestConformance(Conformance):
    pass


def test_the_manuals_first_steps(user, rig, model):
    write_project(user)
    teach(user, model)
    user.configure(sandbox={"provider": "native"})
    key = user.env.pop("E2B_API_KEY")
    with Shell(user) as shell:
        shell.run(block("docs/providers/e2b.md", "export"), {"e2b_...": key})
        assert FIX in shell.type("paddock diff") and len(rig.machines()) == 1
        shell.type("paddock rm --force")


def keys(rig):
    return [request.headers["idempotency-key"] for request in rig.seen("create")]


def test_asks_for_a_closed_sandbox_with_a_time_limit(user, rig):
    user.configure(sandbox={"lease": 900, "longest": 600}, e2b={"image": "larger"})
    user.new("--name", "ws", "--empty")
    order = dict(rig.only().order)
    assert order.pop("metadata").keys() == {NAME, OWNER}
    assert order == {
        "templateID": "larger",
        "timeout": 600,
        "autoPause": True,
        "autoResume": {"enabled": False},
        "allow_internet_access": False,
        "network": {"allowPublicTraffic": False},
    }
    until(lambda: any(each.status for each in rig.seen("extend")), "the first renewal")
    assert 500 < rig.seen("extend")[0].body["timeout"] <= 600


def test_the_lease_is_renewed_and_runs_out_without_the_engine(user, rig):
    user.configure(sandbox={"lease": 12})
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > unkept")
    (name,) = rig.machines()
    command = user.start("paddock", "run", "--empty", "--", "sh", "-c", "echo; sleep 600")
    assert command.stdout.readline() == b"\n"
    first = rig.named(name).ends
    until(lambda: rig.named(name).ends > first, "a renewal")
    assert len(rig.machines()) == 2

    kill_engine(user)
    rig.skip(12)
    until(lambda: rig.machines() == {name: "resting"}, "one to be paused, and the other killed")
    assert user.inside("ws", "cat unkept") == "unkept\n"


def test_without_idempotency_it_searches_before_it_asks_again(user, rig):
    rig.knows_idempotency = False
    rig.inject("create", "cut after")
    user.new("--name", "ws", "--empty")
    assert (len(rig.seen("create")), len(rig.sandboxes)) == (1, 1)


def test_without_idempotency_a_late_twin_is_removed(user, rig):
    rig.knows_idempotency = False
    rig.inject("create", "cut late")
    user.new("--name", "ws", "--empty")
    assert (len(rig.seen("remove")), len(rig.sandboxes)) == (1, 1)


def test_a_key_changes_only_once_its_request_has_surely_failed(user, rig):
    rig.inject(
        "create",
        "cut before",
        Refusal(409, "in progress", error_code="idempotency_in_progress"),
        Refusal(422, "outcome unknown", error_code="idempotency_outcome_unknown"),
        Refusal(503, "no capacity", error_code="sandbox_capacity_unavailable"),
    )
    user.new("--name", "ws", "--empty")
    assert [key.rsplit("-", 1)[1] for key in keys(rig)] == ["0", "0", "0", "1", "2"]


def test_pause_and_resume_wait_out_a_conflict(user, rig):
    user.new("--name", "ws", "--empty")
    user.inside("ws", "sleep 4242 &")
    for operation in ("pause", "resume"):
        rig.inject(operation, Refusal(409, "it is being snapshotted"))
    token = rig.only().traffic_token
    user.paddock("pause", "ws")
    assert rig.only().state == "paused"
    assert user.inside("ws", "pidof sleep") and rig.only().traffic_token != token


def test_refusals_name_their_cure(user, rig):
    assert "set `image` under [e2b]" in user.refused("new", "--empty", "--image", "absent").lower()
    rig.inject("create", Refusal(500, "too many CPUs", error_code="sandbox_create_refused"))
    assert "E2B answered 500: too many CPUs" in user.refused("new", "--empty")
    crowded = "You have reached the maximum number of concurrent E2B sandboxes (20)."
    rig.inject("create", Refusal(429, crowded, {"Retry-After": 3600}))
    assert "(20). Pause or delete some" in user.refused("new", "--empty")
    assert "E2B_DOMAIN must be" in user.refused("new", "--empty", env={"E2B_DOMAIN": "https://a"})
    user.configure(sandbox={"lease": 7200})
    assert "Lower `lease` under [sandbox]" in user.refused("new", "--empty")
    assert len(rig.seen("create")) == 4


def test_a_command_that_envd_refuses_leaves_no_machine(user, rig):
    error = {"error": {"code": "invalid_argument", "message": "there is no /bin/sh"}}
    rig.inject("execute", Answer(200, envelope(error, flags=2)))
    assert "could not run a command: there is no /bin/sh" in user.refused("new", "--empty")
    until(lambda: not rig.machines(), "its machine to be removed")


def test_a_sandbox_that_is_open_to_all_is_not_used(user, rig):
    rig.closes_ports = False
    assert "may be open to anybody" in user.refused("new", "--empty")
    until(lambda: not rig.machines(), "its machine to be removed")
    assert not rig.seen("upload")


def test_by_tls_at_names_under_a_domain(user, installation):
    with E2bByName(installation) as e2b:
        user.env |= {"E2B_API_URL": None, "E2B_SANDBOX_URL": None} | e2b.variables()
        assert user.throwaway("echo hello", "--empty") == "hello\n"
        user.paddock("engine", "stop")
        hosts = {request.headers["host"].split(".")[0].split("-")[0] for request in e2b.requests}
        assert (hosts, e2b.machines(), e2b.mistakes) == ({"api", "49983", "49700"}, {}, [])
