"""Starting from a remote, credentials and pooling, against real git servers."""

import json
import pwd
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from driver import descendants, until
from git_server import NO_TOKEN, TOKEN, GitHost, files_holding, refill
from scripted_model import Reply

pytest_plugins = ["git_fixtures"]


# Starting from a remote


@pytest.mark.also_root
def test_from_clone_to_push(user, remote, ws):
    first = remote.git("rev-parse", "main")
    assert user.inside(ws, "git status -sb; git rev-parse HEAD") == f"## main\n{first}\n"
    assert user.json("push", ws)["push"]["commit"] is None
    user.inside(
        ws, "echo new > new.txt; git add .; git -c user.name=a -c user.email=a commit -m in"
    )
    user.paddock("keep", ws)
    user.inside(ws, "echo unkept > unkept.txt")
    user.paddock("engine", "stop")

    push = user.json("push", ws, "-m", "Add $(new)\n\n# it")["push"]
    assert push["pushed"] and push["branch"] == "paddock/ws" and push["remote"] == remote.url
    assert remote.git("log", "-1", "--format=%H %T %P|%an <%ae>|%cn|%B", "paddock/ws") == (
        f"{push['commit']} {user.json('status', ws)['draft']['tree']} {first}|"
        "Tester <tester@paddock.invalid>|Tester|Add $(new)\n\n# it"
    )
    assert user.json("status", ws)["state"] == "paused"
    assert "paddock/ws has this draft already" in user.paddock("push", ws).stdout
    assert [note["text"][:19] for note in user.notes(ws, "draft.pushed")] == [
        f"Pushed {push['commit'][:12]}"
    ]
    user.paddock("keep", ws)
    assert "Pushed" in user.paddock("push", ws).stdout
    assert (
        remote.git("log", "-1", "--format=%P %s", "paddock/ws") == f"{push['commit']} Work from ws"
    )


def test_base_and_branch(user, remote):
    first = remote.git("rev-parse", "main")
    second = remote.commit("git tag -am v1 v1; echo 2 > two")
    topic = remote.commit("echo 3 > three", "topic")
    for options, expected in [
        (["--base", first[:9]], f"HEAD {first}"),
        (["--base", "v1"], f"HEAD {first}"),
        (["--base", first], f"HEAD {first}"),
        (["--base", "topic"], f"topic {topic}"),
        (["--branch", "topic"], f"topic {topic}"),
        (["--branch", "fresh"], f"fresh {second}"),
        (["--branch", "fresh", "--base", "v1"], f"fresh {first}"),
    ]:
        script = "echo $(git rev-parse --abbrev-ref HEAD) $(git rev-parse HEAD)"
        assert user.throwaway(script, "--repo", remote.url, *options).strip() == expected, options
    for path in remote.path, f"file://{remote.path}/":
        assert user.throwaway("git describe --abbrev=0", "--repo", path) == "v1\n"
    assert len(list((user.state / "repos").iterdir())) == 2


def test_depth_never_shortens_another_workspace(user, remote):
    for number in range(4):
        remote.commit(f"echo {number} > n")

    def new(*options):
        return user.new("--repo", remote.url, *options)

    def count(workspace):
        return int(user.inside(workspace, "git fsck --no-dangling; git rev-list --count HEAD"))

    one = new("--depth", "1")
    assert count(one) == 1
    three = new("--depth", "3")
    assert [count(new("--depth", "2")), count(three)] == [3, 3]
    user.inside(one, "touch shallow", "--keep")
    remote.commit("echo more > n")
    user.paddock("sync", one)
    user.paddock("push", one, "-m", "From a shallow one")
    assert remote.git("rev-list", "--count", f"paddock/{one}") == "7"
    # As a power cut during a fetch leaves it.
    user.sh(f"cd {user.state}/repos/*/mirror.git; touch -d 2001-01-01 shallow.lock")
    whole = new()
    new("--depth", "1")
    refill(user, whole)
    assert count(whole) == 6


def test_an_empty_remote(user, host):
    remote = host.repository("empty")
    first, second = (user.new("--repo", remote.url, "--branch", "main") for _ in range(2))
    assert "up to date" in user.paddock("sync", first).stdout
    user.inside(first, "echo a > a", "--keep")
    user.inside(second, "echo b > b", "--keep")
    user.paddock("push", first)
    assert remote.git("log", "--format=%P|%s", "main") == f"|Work from {first}"
    assert "paddock sync" in user.refused("push", second)
    user.paddock("sync", second)
    assert user.inside(second, "git status -s; git rev-list --count HEAD") == "?? b\n1\n"
    user.paddock("push", second)
    assert remote.git("ls-tree", "--name-only", "main") == "a\nb"


def test_bad_remotes_explain_themselves_and_leave_nothing(user, host, remote):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody = f"http://127.0.0.1:{closed.getsockname()[1]}/x.git"
        for options, env, status, words in [
            ([f"{host.origin}/none.git"], {}, 1, "Check the URL"),
            ([nobody], {}, 1, f"cannot read {nobody}"),
            (["file:///no/such.git"], {}, 1, "no repository at /no/such.git"),
            ([remote.url], NO_TOKEN, 1, "set PADDOCK_GIT_TOKEN"),
            ([remote.url], {"PADDOCK_GIT_TOKEN": "wrong-one"}, 1, "Check the token"),
            ([remote.url], {"PADDOCK_GIT_TOKEN": "wrong-one\nhost=x"}, 2, "one line"),
            ([remote.url, "--base", "trunk"], {}, 1, 'called "trunk". Choose one with --base: it has main'),
            ([remote.url, "--base", "abcdef012"], {}, 1, "no branch, tag or commit"),
            ([remote.url, "--branch", "a..b"], {}, 2, "cannot be a branch's name"),
            ([remote.url, "--branch=-f"], {}, 2, "cannot be a branch's name"),
            ([remote.url, "--depth", "0"], {}, 2, "--depth"),
            ([".", "--depth", "1"], {}, 2, "--depth is for a remote"),
            (["ftp://me:wrong-one@localhost/x"], {}, 2, "protocol"),
        ]:  # fmt: skip
            said = user.refused("new", "--name", "ws", "--repo", *options, env=env, status=status)
            assert words in said and "wrong-one" not in said, said
    host.is_silent = True
    impatient = {"GIT_HTTP_LOW_SPEED_TIME": "1"}
    assert "try again" in user.refused("new", "--repo", remote.url, env=impatient)
    assert user.leftovers() == []
    host.is_silent = False
    assert user.new("--name", "ws", "--repo", remote.url) == "ws"


@pytest.mark.only_full
def test_a_server_that_never_answers_is_given_up_on(user, host, remote):
    host.is_silent = True
    assert "did not answer in time" in user.refused("new", "--repo", remote.url)
    assert user.leftovers() == []


def test_git_ends_with_the_engine(user, host, remote):
    host.is_silent = True
    user.start("paddock", "new", "--repo", remote.url)
    until(lambda: user.engine_pid() and len(descendants(user.engine_pid())) >= 3)
    user.kill_engine()


# Credentials


def test_a_fork_remembers_the_token(user, host, remote):
    user.inside(user.new("--name", "ws", "--repo", remote.url), "touch new", "--keep")
    user.paddock("fork", "ws", "--name", "other", env=NO_TOKEN)
    pushed = user.json("push", "other", env=NO_TOKEN)
    assert pushed["push"]["branch"] == pushed["workspace"]["push_branch"] == "paddock/other"


@pytest.mark.also_root
def test_a_token_in_the_url_is_kept_nowhere(user, host, remote):
    traced = user.home / "commands"
    user.sh(f"""
        git config --global credential.helper 'store --file {user.home}/stored'
        git config --global trace2.normalTarget {traced}
    """)
    secrets = dict.fromkeys(["SSH_AUTH_SOCK", "GH_TOKEN", "GITLAB_TOKEN"], "made-up-secret")
    user.env |= NO_TOKEN | secrets
    said = user.paddock("new", "--json", "--name", "ws", "--repo", remote.url.replace("//", f"//me:{TOKEN}@")).stdout  # fmt: skip
    said += user.inside("ws", "cat /proc/[0-9]*/environ 2>/dev/null || true; touch a", "--keep")
    said += user.paddock("push", "ws").stdout + user.paddock("events", "ws", "--json").stdout
    assert f"me@{host.authority}" in said and "remote-http" in traced.read_text()
    assert TOKEN not in said and "made-up-secret" not in said
    assert files_holding(TOKEN, user.home) == []
    user.paddock("engine", "stop")
    assert "set PADDOCK_GIT_TOKEN" in user.refused("sync", "ws")


def test_the_users_own_helper_over_tls_and_never_a_prompt(user, authority):
    user.env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_SSL_CAINFO": str(authority.certificate)}
    user.write(user.home / "ask", f"#!/bin/sh\ntouch {user.home}/asked; echo {TOKEN}", "755")
    user.sh(f"git config --global core.askPass {user.home}/ask")
    with GitHost(user, "host", tls=authority.context) as host:
        remote = host.repository("app", "touch a")
        assert "credentials" in user.refused("new", "--repo", remote.url)
        user.write(user.home / ".git-credentials", f"https://me:{TOKEN}@{host.authority}\n")
        user.sh("git config --global credential.helper store")
        user.inside(user.new("--repo", remote.url, "--name", "ws"), "touch b", "--keep")
        user.paddock("push", "ws")
    assert remote.git("ls-tree", "--name-only", "paddock/ws") == "a\nb"
    assert not (user.home / "asked").exists()


def test_a_token_follows_no_redirect(user, host, remote, elsewhere):
    host.redirect = elsewhere.origin
    assert "It redirects" in user.refused("new", "--repo", remote.url)
    assert host.passwords() == {TOKEN} and elsewhere.requests == []


@pytest.mark.only(identity="rootless")
def test_over_ssh(user, remote):
    servers, keys = user.installation.stage / "servers", user.home
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    user.sh("for k in host key; do ssh-keygen -q -t ed25519 -N '' -f $k; done", cwd=keys)
    sshd = user.start(
        servers / "usr/sbin/sshd", "-De", "-f/dev/null", f"-h{keys}/host", "-oStrictModes=no",
        f"-oListenAddress=127.0.0.1:{port}", f"-oAuthorizedKeysFile={keys}/key.pub", "-oPidFile=none",
        env={"LD_LIBRARY_PATH": ":".join(str(path.parent) for path in servers.rglob("libwrap.so.0"))},
    )  # fmt: skip
    agent = user.start("ssh-agent", "-D", "-a", keys / "agent")
    user.env["SSH_AUTH_SOCK"] = str(keys / "agent")
    user.write(keys / "ssh", f"Port {port}\nUserKnownHostsFile {keys}/known\n")
    user.sh(f"git config --global core.sshCommand 'ssh -F {keys}/ssh'")
    scan = f"ssh-keyscan -4 -t ed25519 -p {port} localhost || true"

    def host_key():
        for server in sshd, agent:
            assert server.poll() is None, server.stderr.read()
        return (keys / "agent").exists() and user.sh(scan)

    known = until(host_key, "the servers")

    login = f"{pwd.getpwuid(user.uid).pw_name}@localhost"
    options = ["--repo", f"{login}:{remote.path}", "--branch", "fix"]
    assert "Connect to that host once" in user.refused("new", *options)
    user.write(keys / "known", known)
    assert "ssh-add" in user.refused("new", *options)
    user.run("ssh-add", keys / "key")
    workspace = user.new(*options)
    assert user.new("--repo", f"ssh://{login}{remote.path}/", "--branch", "fix") == workspace
    user.inside(workspace, "echo by ssh > a", "--keep")
    user.paddock("push", workspace)
    assert remote.git("show", "fix:a") == "by ssh"


# Pooling


def test_a_named_branch_is_pooled(user, host, remote):
    spellings = [
        remote.url,
        remote.url.removesuffix(".git") + ".git/",
        remote.url.replace("//intranet", "//me@INTRANET"),
        remote.url,
    ]
    with ThreadPoolExecutor() as pool:
        made = list(pool.map(lambda url: user.json("new", "--repo", url, "--branch", "fix"), spellings))  # fmt: skip
    assert sorted(each["pooled"] for each in made) == [False, True, True, True]
    (name,) = {each["workspace_name"] for each in made}

    again = ["new", "--repo", remote.url, "--branch", "fix"]
    assert user.paddock(*again, "--name", name, "--base", "main").stdout.strip() == name
    for option in ["--name=b", "--no-network", "--env=A=b", "--allow=a.test", "--base=other"]:
        said = user.refused(*again, option)
        assert f"{name} is your workspace for fix" in said and option.split("=")[0] in said
    unpooled = [[], [], ["--branch", "main"], ["--branch", "main"], ["--branch", "other"]]
    assert len({name, *(user.new("--repo", remote.url, *each) for each in unpooled)}) == 6
    assert len(list((user.state / "repos").iterdir())) == 1
    user.paddock("rm", name)
    remote.commit("git tag v1; touch a")
    assert not user.json(*again, "--base", "v1")["pooled"]
    assert user.json(*again, "--base", "v1")["pooled"]
    assert "another --base" in user.refused(*again, "--base", "main")


def test_ten_sessions_on_ten_branches(user, host, remote, model):
    # No agent goes on until all ten are at work.
    all_there, numbers = threading.Event(), range(10)
    for n in numbers:
        write = Reply("Writing.", "Bash", {"command": f"echo {n} > task{n}.txt"}, hold=all_there)
        model.script[f"Do task {n}"] = [write, Reply("Done.")]
    agents = [
        user.start("paddock", "agent", "--repo", remote.url, "--branch", f"task/{n}", "--name", f"w{n}", f"Do task {n}\nin full")
        for n in numbers
    ]  # fmt: skip

    def asked():
        return json.dumps([request.body.get("messages") for request in model.requests])

    for n in numbers:
        until(lambda n=n: f"Do task {n}" in asked(), f"agent {n}")
    all_there.set()
    for agent in agents:
        assert agent.wait(120) == 0, agent.stderr.read()
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda n: user.paddock("push", f"w{n}", env=NO_TOKEN), numbers))
    for n in numbers:
        log = remote.git("log", "--format=%s", "--name-only", f"main..task/{n}")
        assert log == f"Do task {n}\n\ntask{n}.txt"
    assert host.passwords() == {TOKEN} and files_holding(TOKEN, user.state) == []
