import pytest

from conformance import Conformance, kill_engine
from daytona_stand_in import IMAGE, ORGANIZATION, Daytona
from driver import read_until, until
from example_project import FIX, teach, write_project
from hosted_stand_in import NAME, OWNER, Refusal
from manual import Shell, block


@pytest.fixture(scope="module")
def rig(installation):
    with Daytona(installation) as daytona:
        yield daytona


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
    key = user.env.pop("DAYTONA_API_KEY")
    with Shell(user) as shell:
        shell.run(block("docs/providers/daytona.md", "export"), {"dtn_...": key})
        assert FIX in shell.type("paddock diff") and len(rig.machines()) == 1
        shell.type("paddock rm --force")


def protection(user):
    status = user.json("status", "ws")
    return status["isolation"], status["network"]["egress"]


def test_asks_for_a_closed_sandbox_with_time_limits(user, rig):
    user.env |= {"DAYTONA_TARGET": "eu", "DAYTONA_ORGANIZATION_ID": ORGANIZATION}
    user.configure(sandbox={"lease": 61}, daytona={"image": "as-root"})
    user.new("--name", "ws", "--empty")
    order = dict(rig.only().order)
    labels = order.pop("labels")
    assert labels.keys() == {NAME, OWNER}
    assert order == {
        "name": labels[NAME],
        "snapshot": "as-root",
        "target": "eu",
        "public": False,
        "networkBlockAll": True,
        "autoStopInterval": 2,
        "autoDeleteInterval": -1,
    }
    assert rig.seen("create")[0].headers["x-daytona-organization-id"] == ORGANIZATION


def test_without_the_engine_a_workspace_stops_and_any_other_goes(user, rig):
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > unkept")
    (name,) = rig.machines()
    command = user.start("paddock", "run", "--empty", "--", "sh", "-c", "echo; sleep 600")
    assert command.stdout.readline() == b"\n" and len(rig.machines()) == 2
    kill_engine(user)

    def has_run_out():
        rig.skip(60)
        return rig.machines() == {name: "resting"}

    until(has_run_out, "the leases to run out")
    assert user.inside("ws", "cat unkept") == "unkept\n"


def test_only_a_throwaway_has_a_time_to_live(user, rig):
    rig.longest_minutes = 60
    assert "Lower `longest` under [sandbox]" in user.refused("run", "--empty", "true", status=125)
    rig.longest_minutes = 0
    user.configure(sandbox={"longest": 3600})
    command = user.start("paddock", "run", "--empty", "--", "sh", "-c", "echo running; sleep 600")
    read_until(command.stdout.fileno(), b"running")
    assert 3500 < rig.only().expires - rig.now() <= 3600
    rig.skip(3600)
    until(lambda: not rig.machines(), "its time to run out")
    assert command.wait() == 125
    user.new("--name", "ws", "--empty")
    assert not rig.only().expires


def test_an_image_from_a_registry_gets_the_limits_as_far_as_they_are_allowed(user, rig):
    user.configure(limits={"cpus": 1.5, "memory": "64G", "disk": "20G"})
    user.new("--name", "ws", "--empty", "--image", f"docker://{IMAGE}")
    order = rig.only().order
    assert [order[name] for name in ("cpu", "memory", "disk")] == [2, 8, 10]


@pytest.mark.parametrize("tier", ["refuses", "ignores"])
def test_a_tier_that_blocks_nothing_will_do_where_the_sandbox_nests(user, rig, tier):
    rig.tier = tier
    user.new("--name", "ws", "--empty")
    assert ("networkBlockAll" in rig.only().order) == (tier == "ignores")
    assert protection(user) == ("nested", "enforced")
    assert user.inside("ws", "ip -o link | cut -d: -f2").split() == ["lo"]


@pytest.mark.parametrize("tier", ["refuses", "ignores"])
def test_where_it_cannot_nest_it_is_refused_or_declared(user, rig, tier):
    rig.tier, rig.can_nest = tier, False
    assert "set `egress = unenforced` under [sandbox]" in user.refused("new", "--empty")
    until(lambda: not rig.machines(), "its machine to be removed")

    user.configure(sandbox={"egress": "unenforced"})
    rig.requests.clear()
    user.new("--name", "ws", "--empty")
    # The rules that divert the workload must leave the station's own connection alone.
    assert len(rig.seen("dial")) == 1
    assert protection(user) == ("in_place", "unenforced")
    assert "eth0" in user.inside("ws", "ip -o link; echo unkept > unkept")
    assert (
        user.inside("ws", "id -u; sudo -n id -u 2>/dev/null || echo refused") == "1000\nrefused\n"
    )
    rig.only().machine.cut()
    user.paddock("pause", "ws")
    assert user.inside("ws", "cat unkept") == "unkept\n"


def test_a_change_that_is_under_way_is_waited_for(user, rig):
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > unkept")
    sandbox = rig.only()
    for operation in ("pause", "resume", "remove"):
        rig.inject(operation, *[Refusal(409, "Sandbox state change in progress")] * 2)
    token = sandbox.token
    user.paddock("pause", "ws")
    assert sandbox.state == "stopped"
    assert user.inside("ws", "cat unkept") == "unkept\n" and sandbox.token != token
    user.paddock("rm", "ws", "--force")
    until(lambda: not rig.machines(), "its machine to be removed")


def test_one_that_starts_too_slowly_is_removed_once_it_can_be(user, rig):
    user.configure(sandbox={"start": 1})
    rig.is_stalled = True
    command = user.start("paddock", "new", "--empty")
    until(lambda: any(each.status == 409 for each in rig.seen("remove")), "a refused removal")
    rig.is_stalled = False
    assert b"waiting for Daytona" in command.communicate()[1]
    until(lambda: not rig.machines(), "its machine to be removed")


def test_a_start_that_is_refused_says_why_and_loses_nothing(user, rig):
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > unkept")
    user.paddock("pause", "ws")
    rig.inject("resume", Refusal(400, "Total CPU limit exceeded. Maximum allowed: 10."))
    assert "allowed: 10. Delete some sandboxes" in user.refused("resume", "ws")
    assert user.inside("ws", "cat unkept") == "unkept\n"


def test_refusals_name_their_cure_and_leave_no_machine(user, rig):
    for image, words in [
        ("absent", "Snapshot absent not found. Set `image` under [daytona]"),
        ("broken", "has failed: the entrypoint was not found"),
        ("docker://absent:1", "has failed: pull access denied for that image"),
        ("docker://", "an image's name must follow docker://"),
        ("without-sudo", "is not root, and has no sudo without a password"),
    ]:
        assert words in user.refused("new", "--empty", "--image", image)
    for name, value in [("DAYTONA_TARGET", "mars"), ("DAYTONA_ORGANIZATION_ID", "other")]:
        assert name in user.refused("new", "--empty", env={name: value})
    rig.inject("create", Refusal(400, ["name must be a string"]))
    assert "Daytona answered 400: name must be a string" in user.refused("new", "--empty")
    until(lambda: not rig.machines(), "the machines to be removed")
