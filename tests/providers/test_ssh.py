import shutil
import socket

import pytest

from conformance import Conformance, names
from driver import until
from manual import block
from ssh_host import make_key
from ssh_rig import FOLDER, SshRig


@pytest.fixture(scope="module")
def rig(installation):
    with SshRig(installation) as rig:
        yield rig


class TestConformance(Conformance):
    pass


def test_the_manuals_command(user, rig):
    _, command, _ = block("docs/providers.md", "buildbox").commands({"buildbox": "box"})
    with open(shutil.which("make"), "rb") as make:
        rig.host.enclosure.run("sh", "-c", "cat >/bin/make && chmod 755 /bin/make", stdin=make)
    user.configure(sandbox={"provider": "native"}, ssh={"host": "elsewhere"})
    user.write("Makefile", "test:\n\t@readlink /bin/ls\n")
    assert user.sh(command) == "busybox\n", "as only the other machine has it"


def refusal(user, *options):
    said = user.refused("run", "--empty", *options, "--", "true", status=125)
    assert not names(user)
    return said


def test_an_unknown_changed_or_refused_key_names_the_cure(user, rig):
    known, key = user.home / "ssh/known", user.home / "ssh/key"
    stranger = make_key(user.folder / "stranger")
    rig.write_config(user, "StrictHostKeyChecking no\nLogLevel QUIET")
    user.write(known, "")
    assert "box: its host key is not known. Connect to it once with ssh" in refusal(user)
    assert known.read_text() == ""
    user.write(known, f"[127.0.0.1]:{rig.port} {stranger}")
    assert "is not the known one. If you know why it changed" in refusal(user)
    rig.equip(user)
    user.write(key, (user.folder / "stranger").read_text(), "600")
    said = refusal(user)
    assert "Permission denied" in said and "ssh-add -l" in said


def test_bad_settings_name_the_cure(user, rig):
    assert "has no images" in refusal(user, "--image", "debian")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        rig.write_config(user, f"Port {unheard.getsockname()[1]}")
        assert "Connection refused. Check that it is up" in refusal(user)
    rig.write_config(user, "NoSuchOption yes")
    assert "Check ssh's configuration" in refusal(user)
    user.configure(ssh={"config": "~/missing"})
    assert f"cannot read {user.home}/missing. Set [ssh] config" in refusal(user)
    del user.settings["ssh"]
    user.configure()
    assert "Use --provider ssh:HOST, or set [ssh] host" in refusal(user)


def test_a_host_that_begins_with_a_dash_is_no_option(user, rig):
    mark = user.home / "mark"
    user.write(user.home / "proxy", f"#!/bin/sh\ntouch {mark}\n", "755")
    rig.write_config(user, "ProxyCommand false")
    said = refusal(user, "--provider", f"ssh:-oProxyCommand={user.home}/proxy")
    assert "cannot log in to -oProxyCommand" in said and not mark.exists()


def test_nothing_is_forwarded_whatever_the_config_says(user, rig):
    agent = user.start("ssh-agent", "-D", "-a", user.home / "agent")
    until((user.home / "agent").exists, "the agent")
    user.run("ssh-add", user.home / "ssh/key", env={"SSH_AUTH_SOCK": str(user.home / "agent")})
    user.sh("rm ~/ssh/key")
    user.env.update(SSH_AUTH_SOCK=str(user.home / "agent"), AWS_SECRET_ACCESS_KEY="made-up-4d1f")
    rig.write_config(
        user,
        f"""
        ForwardAgent yes
        RemoteForward 4711 127.0.0.1:{rig.port}
        LocalForward {user.home}/forward 127.0.0.1:4711
        RequestTTY force
        RemoteCommand false
        SessionType none
        StdinNull yes
        ForkAfterAuthentication yes
        ControlMaster auto
        ControlPath {user.home}/master
        PermitLocalCommand yes
        LocalCommand touch {user.home}/local
        SendEnv *
        """,
    )
    rig.host.sh("echo 'env >/tmp/login-variables' >/home/worker/.ssh/rc")
    try:
        user.new("--name", "ws", "--empty")
    finally:
        rig.host.sh("rm /home/worker/.ssh/rc")
    typed = b"\n~.\n\r\x04\x03"
    assert user.paddock("exec", "ws", "--", "cat", input=typed, text=False).stdout == typed
    assert agent.poll() is None
    assert rig.host.sh("find /tmp -name 'agent.*'; tail -n +2 /proc/net/tcp") == ""
    assert not [name for name in ("forward", "master", "local") if (user.home / name).exists()]
    variables = rig.host.sh("cat /tmp/login-variables")
    assert "USER=worker" in variables and "made-up-4d1f" not in variables
    user.paddock("engine", "stop")


def test_an_odd_folder_behind_a_talkative_login(user, rig):
    rig.host.sh("""
        printf '#!/bin/sh\\nprintf "Welcome\\\\377\\\\0"; echo note >&2; exec /bin/sh "$@"\\n' >/bin/talk
        chmod 755 /bin/talk
        echo talker:*:1500:1500::/home/worker:/bin/talk >>/etc/passwd
    """)
    folder = "it's a \\ $HOME `id` ü!"
    user.configure(ssh={"folder": f"~/{folder}"})
    provider = f"ssh://talker@127.0.0.1:{rig.port}"
    user.new("--name", "ws", "--empty", "--provider", provider)
    (station,) = (rig.host.files / "home/worker" / folder).glob("*/paddock-*")
    assert station.name in names(user)
    assert user.inside("ws", "ls /home; id -u") == "sandbox\n1000\n"
    assert rig.host.guests()
    user.paddock("rm", "ws", "--force")
    until(lambda: not station.exists() and not rig.host.guests(), "all of it to be gone")


def test_a_lost_record_is_made_up_for_and_other_files_are_left(user, rig):
    assert user.throwaway("echo hello", "--empty") == "hello\n"
    user.paddock("engine", "stop")
    owned = max((rig.host.files / FOLDER[1:]).iterdir(), key=lambda each: each.stat().st_mtime)
    inside, stray = f"{FOLDER}/{owned.name}", "paddock-" + "0" * 20
    rig.host.sh(f"cd {inside}; mkdir {stray} notes; chown 1500 {stray} notes")
    user.throwaway("true", "--empty")
    user.paddock("engine", "stop")
    assert [each.name for each in owned.iterdir()] == ["notes"]


def test_a_login_as_root_works_too(user):
    assert user.throwaway("id -u", "--empty", "--provider", "ssh:root@box") == "1000\n"


def test_a_host_that_cannot_nest_is_refused_and_left_as_it_was(user, installation):
    with SshRig(installation, can_nest=False) as plain:
        plain.equip(user)
        user.configure(sandbox={"egress": "unenforced"})
        before = plain.host.sh("cat /etc/passwd; ls /")
        for login in ("box", "root@box"):
            assert "user namespaces" in refusal(user, "--provider", f"ssh:{login}")
        assert plain.host.sh("cat /etc/passwd; ls /") == before
        assert not list(plain.host.files.glob("**/paddock-sandboxes/*/*"))
        until(lambda: not plain.host.guests(), "its stations to end")
