import pytest

from conformance import SLEEPER, Conformance, kill_engine, make_project, names
from driver import until
from exec_rig import ExecRig
from ssh_rig import SshRig, destruction


@pytest.fixture(scope="module")
def rig(installation):
    return ExecRig(installation)


class TestConformance(Conformance):
    pass


def plug_in(user, rig, cases):
    """A program on the user's PATH, which is the example but for these cases of its verb."""
    script = f"""#!/bin/sh
        example={rig.program}
        echo "$1" >>~/verbs
        case $1 in
        {cases}
        esac
        exec $example "$@"
    """
    user.write(user.home / "bin/mine", script, "755")
    user.env["PATH"] += f":{user.home}/bin"
    user.configure(sandbox={"provider": "exec:mine"})


def verbs(user):
    return (user.home / "verbs").read_text().split()


def refusal(user, *options):
    return user.refused("run", "--empty", *options, "--", "true", status=125)


def test_a_program_that_breaks_the_protocol_is_told_how(user, rig):
    assert "Use --provider exec:PROGRAM" in refusal(user, "--provider", "exec")
    assert "cannot run nothing. Name an executable" in refusal(user, "--provider", "exec:nothing")
    for answer, words in [
        ("echo protocol=2", "describe`: it must print protocol=1"),
        ("true", "describe`: it must print protocol=1"),
        ("echo protocol=1; echo pause=true", "pause must be yes or no"),
        ("echo protocol=1; echo folder=here", "folder must be an absolute path"),
        ("yes", "describe` printed more than 1 MiB"),
        ("printf 'log \\033[2Jin\\nfirst.\\n' >&2; exit 3", "with status 3: log [2Jin first.\n"),
    ]:
        plug_in(user, rig, f"describe) {answer}; exit ;;")
        assert words in refusal(user)
    assert set(verbs(user)) == {"describe"}


def test_create_gets_the_order_and_is_tried_again_on_request(user, rig):
    cases = """
        describe) printf '\\357\\273\\277'; $example describe | sed 's/=\\(.*\\)/ = "\\1"\\r/'; echo later=maybe; exit ;;
        create) [ -e ~/order ] || { touch ~/order; exit 75; }; env >~/order ;;
    """
    plug_in(user, rig, cases)
    user.configure(sandbox={"lease": 90, "longest": 600}, limits={"cpus": 1.5, "memory": "1G"})
    options = ["--empty", "--image", "small", "--provider", "exec:../bin/mine"]
    assert user.throwaway("echo hello", *options) == "hello\n"
    assert verbs(user).count("create") == 2 and "extend" not in verbs(user)
    order = dict(line.split("=", 1) for line in (user.home / "order").read_text().splitlines())
    expected = {"PROTOCOL": "1", "IMAGE": "small", "LASTING": "no", "CPUS": "1.5", "LEASE": "90"}
    expected |= {"LONGEST": "600", "MEMORY": str(1 << 30), "DISK": str(20 << 30)}
    assert {name: order[f"PADDOCK_{name}"] for name in expected} == expected


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ('create) $example "$@"; echo out of money >&2; exit 1 ;;', "status 1: out of money"),
        ("run) echo no way in >&2; exit 1 ;;", "no way in"),
    ],
)
def test_a_failure_half_way_leaves_no_machine(user, rig, case, words):
    plug_in(user, rig, case)
    assert words in refusal(user)
    assert "remove" in verbs(user) and not rig.machines() and not names(user)


def test_pause_resume_and_extend_are_called_where_offered(user, rig):
    cases = f"""
        describe) echo pause=yes; echo extend=yes ;;
        extend) echo $PADDOCK_LEASE >>~/leases; exit ;;
        pause) touch ~/resting; exit ;;
        resume) exec rm ~/resting ;;
        status) [ ! -e ~/resting ] || exec echo resting ;;
        remove) {destruction("$PADDOCK_EXEC_FOLDER/*/$2")} ;;
    """
    plug_in(user, rig, cases)
    user.configure(sandbox={"lease": 9})
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > unkept; sleep 4242 &")
    until(lambda: verbs(user).count("extend") > 2, "the lease to be renewed")
    assert set((user.home / "leases").read_text().split()) == {"9"}
    user.paddock("pause", "ws")
    assert (user.home / "resting").exists()
    assert user.inside("ws", f"cat unkept; {SLEEPER}") == "unkept\n0\n"
    assert [verbs(user).count(verb) for verb in ("create", "pause", "resume")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("traits", "egress", "outcome"),
    [
        ("disposable=no", "unenforced", "user namespaces"),
        ("disposable=yes", "enforced", "set `egress = unenforced`"),
        ("disposable=yes", "unenforced", "in_place"),
    ],
)
def test_a_machine_that_cannot_nest(user, rig, installation, traits, egress, outcome):
    with SshRig(installation, can_nest=False) as plain:
        plain.equip(user)
        plain.host.sh("ip link add wire type veth peer name far; ip link set wire up")
        cases = f"""
            describe) printf '%s\\n' protocol=1 {traits}; exit ;;
            run) exec ssh -F ~/ssh/config root@box "$3" ;;
        """
        plug_in(user, rig, cases)
        user.configure(sandbox={"egress": egress})
        if " " in outcome:
            assert outcome in refusal(user)
        else:
            user.new("--name", "ws", "--empty")
            status = user.json("status", "ws")
            assert (status["isolation"], status["network"]["egress"]) == (outcome, egress)
            assert user.inside("ws", "id -u") == "1000\n"
        user.paddock("engine", "stop")


def test_history_that_was_cut_short_is_sent_again(user):
    make_project(user)
    user.new("--name", "ws")
    # As a sandbox that ends while they arrive leaves them.
    objects = "find /run/paddock/history/ -type f"
    user.inside("ws", f"{objects} | xargs chmod u+w; {objects} | xargs truncate -s 10")
    kill_engine(user)
    assert user.inside("ws", "git log --format=%s") == "second\nfirst\n"
