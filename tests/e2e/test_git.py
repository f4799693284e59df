"""Remotes, pushing and syncing, against real git servers."""

import hashlib
import json
import os
import pwd
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driver import fingerprint, until
from git_server import TOKEN, GitHost
from scripted_model import Reply, bash

NO_TOKEN = {"PADDOCK_GIT_TOKEN": None}
LFS = "echo '*.bin filter=lfs diff=lfs merge=lfs -text' > .gitattributes"


@pytest.fixture
def host(user):
    user.env |= {"GIT_CONFIG_NOSYSTEM": "1", "PADDOCK_GIT_TOKEN": TOKEN}
    with GitHost(user, "host") as host:
        yield host


@pytest.fixture
def elsewhere(user):
    """Another port of the same machine, which would take any password."""
    with GitHost(user, "elsewhere", token="another") as host:
        yield host


@pytest.fixture
def remote(host):
    return host.repository("app", "seq 1 20 > numbers.txt; echo out/ > .gitignore")


@pytest.fixture
def ws(user, remote):
    return user.new("--repo", remote.url, "--name", "ws")


@pytest.fixture
def clone(user, remote):
    """The user's folder is a checkout of the remote."""
    user.sh(f"git clone -q {remote.path} . && git remote set-url origin {remote.url}")


def link(path, url, commit):
    """A script that records a submodule, without fetching it."""
    return f"""
        git config -f .gitmodules submodule.{path}.path {path}
        git config -f .gitmodules submodule.{path}.url '{url}'
        mkdir -p {path}; git update-index --add --cacheinfo 160000,{commit},{path}
    """


def refill(user, workspace):
    """As after a power cut: the sandbox's files are made again."""
    workspace_id = user.json("status", workspace)["workspace_id"]
    user.paddock("engine", "stop")
    user.sh(f"cd {user.state}/sandboxes; chmod -R u+rwX {workspace_id}; rm -r {workspace_id}")


def files_holding(secret, folder):
    paths = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
    readable = (path for path in paths if path.is_file() and os.access(path, os.R_OK))
    return [path for path in readable if secret.encode() in path.read_bytes()]


# Starting from a remote


@pytest.mark.also_root
@pytest.mark.also_remote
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


# Credentials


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
    assert not user.json(*again)["pooled"]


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


# Pushing


def test_a_rejected_push_is_cured_by_sync(user, remote, ws):
    user.inside(ws, "echo mine > mine", "--keep")
    user.paddock("push", ws)
    theirs = remote.commit("echo theirs > theirs", "paddock/ws")
    base = remote.commit("echo base > base")
    user.inside(ws, "echo more >> mine", "--keep")
    assert "commits that the draft lacks. Take them in with `paddock sync ws`" in user.refused("push", ws)  # fmt: skip
    assert remote.git("rev-parse", "paddock/ws") == theirs
    assert user.json("sync", ws)["sync"]["merged_commit"] == theirs
    assert user.draft(ws) == {"mine": "added", "theirs": "added"}
    user.paddock("push", ws)
    assert remote.git("log", "-1", "--format=%P", "paddock/ws") == f"{theirs} {base}"
    assert remote.git("show", *(f"paddock/ws:{f}" for f in ["mine", "theirs", "base"])).split() == [
        "mine", "more", "theirs", "base"
    ]  # fmt: skip


def test_what_refuses_a_push_says_why(user, remote, ws):
    user.inside(ws, "touch a", "--keep")
    hook = remote.path / "hooks/pre-receive"
    user.write(hook, "#!/bin/sh\nprintf 'Frozen until \\033[2JMonday\\n'; exit 1", "755")
    said = user.refused("push", ws)
    assert "Frozen until" in said and "The draft is as it was" in said and "\x1b" not in said
    hook.unlink()
    assert "must say something" in user.refused("push", ws, "-m", " ", status=2)
    user.sh("git config --global --unset user.email")
    assert "git config --global user.email" in user.refused("push", ws)
    user.paddock("push", ws, env={f"GIT_{who}_EMAIL": "ci@a.test" for who in ["AUTHOR", "COMMITTER"]})  # fmt: skip
    assert remote.git("log", "-1", "--format=%ae", "paddock/ws") == "ci@a.test"
    user.inside(user.new("--empty", "--name", "bare"), "touch a", "--keep")
    assert "has no remote" in user.refused("push", "bare")


def test_a_push_that_was_taken_as_the_engine_died(user, host, remote, ws):
    user.inside(ws, "touch a", "--keep")
    host.withholds_verdict = True
    user.start("paddock", "push", ws)
    taken = until(
        lambda: remote.git("for-each-ref", "--format=%(objectname)", "refs/heads/paddock")
    )
    engine = user.engine_pid()
    os.kill(engine, 9)
    host.released.set()
    until(lambda: user.engine_pid() != engine, "the engine to end")
    user.inside(ws, "touch b", "--keep")
    user.paddock("push", ws)
    assert remote.git("log", "-1", "--format=%P", "paddock/ws") == taken


def test_a_folder_pushes_to_its_own_remote(user, host, remote, clone):
    fork = host.repository("fork")
    user.sh(f"""
        git remote add mine {fork.url}; git config branch.main.pushRemote mine
        git config user.email work@a.test
        git config credential.helper '!f() {{ echo username=me; echo password={TOKEN}; }}; f'
        for hook in pre-push pre-commit; do ln -s /bin/false .git/hooks/$hook; done
        echo wip > wip.txt; sed -i 1d numbers.txt
    """)
    user.env |= NO_TOKEN
    before = fingerprint(user.cwd)
    workspace = user.new("--branch", "fix/it")
    assert user.inside(workspace, "git branch --show-current; touch a", "--keep") == "fix/it\n"
    said = user.refused("push")
    assert "numbers.txt, wip.txt" in said and "--include-uncommitted" in said
    user.paddock("push", "--include-uncommitted")
    log = fork.git("log", "-1", "--format=%ae", "--name-only", "fix/it")
    assert log.split() == ["work@a.test", "a", "numbers.txt", "wip.txt"]
    assert fingerprint(user.cwd) == before
    user.sh("git remote remove mine; git remote remove origin")
    assert "git remote add origin" in user.refused("push")


def test_a_folders_other_branch_is_continued(user, remote, clone):
    user.sh("""
        git switch -qc topic; touch topic; git add .; git commit -qm topic
        git switch -q main; touch later; git add .; git commit -qm later; touch uncommitted
    """)
    workspace = user.new("--branch", "topic")
    assert user.inside(workspace, "ls; touch a", "--keep").split() == ["numbers.txt", "topic"]
    user.paddock("sync")
    user.paddock("push")
    assert remote.git("log", "-1", "--format=%P", "topic").split() == user.sh("git rev-parse topic main").split()  # fmt: skip
    assert remote.git("ls-tree", "--name-only", "topic").split()[1:] == ["a", "later", "numbers.txt", "topic"]  # fmt: skip


def test_pull_requests(user, host, remote, ws):
    tools, project = user.home / "tools", remote.url.removesuffix(".git")
    user.env["PATH"] = f"{tools}:{user.env['PATH']}"
    user.inside(ws, "touch a", "--keep")

    def stand_in(name, ending):
        script = f'printf "%s\\n" "$@" "$GH_TOKEN$GITLAB_TOKEN" > {tools}/{name}.said; {ending}'
        user.write(tools / name, f"#!/bin/sh\n{script}", "755")

    def push(*options, **env):
        return user.paddock("push", ws, "--pr", *options, env=env).stdout.splitlines()[1:]

    stand_in("gh", "echo not signed in >&2; exit 4")
    assert push() == [
        "No pull request was opened: gh: not signed in",
        f"Open a pull request at {project}/compare/main...paddock/ws",
    ]
    stand_in("gh", "echo https://a.test/pull/7")
    assert push("-m", "-t `x`\n\nWhy") == ["Pull request: https://a.test/pull/7"]
    assert (tools / "gh.said").read_text().splitlines() == [
        "pr", "create", f"--repo={project}", "--head=paddock/ws", "--base=main", "--title=-t `x`",
        "--body=Why", TOKEN,
    ]  # fmt: skip
    stand_in("gh", "printf 'one already exists:\\nhttps://a.test/pull/6\\n' >&2; exit 1")
    assert push() == ["Pull request: https://a.test/pull/6"]
    stand_in("glab", "echo '!5 it'; echo ' https://a.test/-/merge_requests/5'")
    assert push(GITLAB_HOST=host.authority) == ["Pull request: https://a.test/-/merge_requests/5"]
    assert "--source-branch=paddock/ws\n--target-branch=main" in (tools / "glab.said").read_text()
    user.write(tools / "glab", "", "644")
    assert f"{project}/-/merge_requests/new?" in push(GITLAB_HOST=host.authority)[-1]


# Syncing


@pytest.mark.also_root
@pytest.mark.also_remote
def test_sync_keeps_what_is_in_the_sandbox(user, remote):
    remote.commit("touch old")
    ws = user.new("--repo", remote.url)
    user.inside(ws, "sed -i s/^1$/one/ numbers.txt", "--keep")
    user.inside(ws, "sed -i s/^10$/ten/ numbers.txt; mkdir out; touch out/built")
    pid = user.inside(ws, "sleep 600 >/dev/null 2>&1 & echo $!").strip()
    tip = remote.commit("sed -i s/^20$/twenty/ numbers.txt; git mv old new")

    assert f"onto {tip[:12]}" in user.paddock("sync", ws).stdout
    look = "git rev-parse HEAD; git status -sb; grep '[a-z]' numbers.txt; ls"
    state = f"{tip}\n## main\n M numbers.txt\n"
    assert user.inside(ws, f"kill -0 {pid}; {look} out .") == (
        f"{state}one\nten\ntwenty\n.:\nnew\nnumbers.txt\nout\n\nout:\nbuilt\n"
    )
    assert user.draft(ws) == {"numbers.txt": "modified"}
    assert "ten" not in user.paddock("diff", ws).stdout
    assert "up to date" in user.paddock("sync", ws).stdout
    assert [note["commit"] for note in user.notes(ws, "workspace.synced")] == [tip]
    refill(user, ws)
    assert user.inside(ws, look) == f"{state}one\ntwenty\nnew\nnumbers.txt\n"
    assert user.json("keep", ws)["kept"]["kept"] == 0
    user.paddock("push", ws)
    assert remote.git("log", "-1", "--format=%P", f"paddock/{ws}") == tip


def test_a_continued_branch_follows_itself_and_its_base(user, remote):
    remote.commit("touch first", "topic")
    ws = user.new("--repo", remote.url, "--branch", "topic")
    remote.commit("touch second", "topic")
    user.paddock("sync", ws)
    assert user.draft(ws) == {} and user.inside(ws, "git status -s; ls second") == "second\n"
    remote.commit("touch base")
    user.paddock("fork", ws, "--name", "copy")
    user.paddock("sync", "copy")
    assert user.draft("copy") == {"first": "added", "second": "added"}
    user.paddock("sync", ws)
    user.paddock("push", ws)
    assert remote.git("diff", "--name-only", "main", "topic") == "first\nsecond"
    assert remote.git("rev-list", "topic..main") == ""


def test_conflicts_are_marked_and_hold_back_a_push(user, remote, ws):
    user.inside(ws, "sed -i s/^5$/mine/ numbers.txt", "--keep")
    remote.commit("sed -i s/^5$/theirs/ numbers.txt")
    assert "Conflicts in: numbers.txt" in user.paddock("sync", ws, status=1).stdout
    marked = user.inside(ws, "sed -n 5,9p numbers.txt | cut -c1-7").split()
    assert marked == ["<<<<<<<", "mine", "=======", "theirs", ">>>>>>>"]
    assert "still marked in: numbers.txt" in user.refused("push", ws)
    assert user.json("sync", ws, status=1)["sync"]["conflicts"] == ["numbers.txt"]
    user.inside(ws, "sed -i '/^[<=>]/d' numbers.txt", "--keep")
    user.paddock("push", ws)
    assert (
        remote.git("diff", "--shortstat", "main", "paddock/ws") == "1 file changed, 1 insertion(+)"
    )


def test_conflicts_go_to_the_agent(user, remote, model):
    hold = threading.Event()
    model.script["Edit"] = [bash("sed -i s/^5$/mine/ numbers.txt"), Reply("Edited.", hold=hold)]
    model.script['- "numbers.txt"'] = [bash("sed -i '/^[<=>]/d' numbers.txt"), Reply("Both stay.")]
    agent = user.start("paddock", "agent", "--repo", remote.url, "--name", "ws", "Edit")
    until(lambda: model.requests, "the turn")
    remote.commit("sed -i s/^5$/theirs/ numbers.txt")
    assert "an agent is working in ws" in user.refused("sync", "ws")
    hold.set()
    assert agent.wait(60) == 0
    asked = len(model.requests)
    user.paddock("sync", "ws", "--no-agent", status=1)
    assert len(model.requests) == asked
    assert "Both stay." in user.paddock("sync", "ws").stdout
    user.paddock("push", "ws")
    assert "mine\ntheirs\n" in remote.git("show", "paddock/ws:numbers.txt")


def test_a_folders_workspace_follows_the_folder(user, repo):
    user.sh("echo wip >> numbers.txt; echo draft > notes.txt")
    ws = user.new()
    user.inside(ws, "echo agent > docs/guide.md", "--keep")
    user.sh("echo done >> numbers.txt; git commit -qam 'amended' --amend")
    user.paddock("sync")
    assert user.inside(ws, "git log --format=%s; git status -s; tail -1 numbers.txt") == (
        "amended\n M docs/guide.md\n?? notes.txt\ndone\n"
    )
    assert user.draft(ws) == {"docs/guide.md": "modified"}
    user.paddock("apply")
    assert user.sh("git status -s") == " M docs/guide.md\n?? notes.txt\n"
    assert "none to follow" in user.refused("sync", user.new("--base", "HEAD~0"))


# Submodules and LFS


@pytest.mark.also_root
@pytest.mark.also_remote
def test_submodules(user, host, remote, elsewhere):
    inner = host.repository("inner").commit("echo deep > deep.txt")
    library = host.repository("library")
    first = library.commit("echo one > version" + link("inner", "../inner.git", inner))
    private = elsewhere.repository("private")
    secret = private.commit("touch secret")
    remote.commit(
        link("vendor/lib", "../library.git", first)
        + link("local", private.path, secret)
        + link("private", private.url, secret)
    )
    made = user.json("new", "--repo", remote.url, "--name", "ws")
    reasons = {item["path"]: item["reason"] for item in made["left_out"]}
    assert list(reasons) == ["local", "private"] and "neither HTTPS nor SSH" in reasons["local"]
    assert elsewhere.requests and elsewhere.passwords() == set()
    look = "git status -s; cat vendor/lib/{version,inner/deep.txt}; git submodule status --recursive vendor | cut -c1-41"  # fmt: skip
    assert user.inside("ws", look) == f"one\ndeep\n {first}\n {inner}\n"

    second = library.commit("echo two > version")
    remote.commit(link("vendor/lib", "../library.git", second) + link("new", "../inner.git", inner))
    user.paddock("sync", "ws")
    for _ in "as synced", "as filled again":
        assert user.inside("ws", f"{look}; ls new") == f"two\ndeep\n {second}\n {inner}\ndeep.txt\n"
        assert user.json("keep", "ws")["kept"]["kept"] == 0
        refill(user, "ws")

    # One that could not be had is tried again, at a commit that has been checked out without it.
    assert user.throwaway("ls private", "--repo", remote.url) == ""
    elsewhere.token = None
    assert user.throwaway("ls private", "--repo", remote.url) == "secret\n"


def test_a_dirty_linked_worktree_with_a_submodule(user, host, remote, clone):
    library = host.repository("library", "echo one > version")
    user.sh(f"""
        git -c protocol.file.allow=always submodule -q add {library.path} lib; git commit -qm lib
        git worktree add -q ../linked -b linked; cd ../linked
        git -c protocol.file.allow=always submodule -q update --init
        (cd lib; echo two > version; git commit -qam two; echo three > version); echo wip > wip.txt
    """)
    main, user.cwd = user.cwd, user.home / "linked"
    before = fingerprint(main), fingerprint(user.cwd)
    assert "lib (a submodule's uncommitted changes)" in user.paddock("new", "--name", "ws").stderr
    script = "git status -sb; git -C lib log --format=%s; cat lib/version; echo a > a; git add a"
    assert (
        user.inside("ws", script, "--keep") == "## linked\n M lib\n?? wip.txt\ntwo\ntheirs\ntwo\n"
    )
    assert "in: lib, wip.txt" in user.refused("push")
    user.paddock("push", "--include-uncommitted")
    assert remote.git("diff", "--name-only", "main", "paddock/ws").split() == [".gitmodules", "a", "lib", "wip.txt"]  # fmt: skip
    assert (fingerprint(main), fingerprint(user.cwd)) == before


def oid(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.also_root
@pytest.mark.also_remote
def test_lfs_from_a_remote(user, host, remote, elsewhere):
    user.sh("git lfs install --skip-repo")
    remote.commit(f"{LFS}; echo model > a.bin; echo lost > lost.bin")
    host.objects[oid("model\n")] = b"model\n"
    made = user.json("new", "--repo", remote.url, "--name", "ws")
    assert [item["path"] for item in made["left_out"]] == ["lost.bin"]
    assert (
        user.inside("ws", "git status -s; rm a.bin; git checkout -q a.bin; cat a.bin") == "model\n"
    )

    hostile = f"git config -f .lfsconfig lfs.url {elsewhere.origin}/x.git/info/lfs"
    user.inside("ws", f"echo weights > b.bin; {hostile}", "--keep")
    assert f"+oid sha256:{oid('weights' + chr(10))}" in user.paddock("diff", "ws").stdout
    user.paddock("push", "ws")
    assert host.objects[oid("weights\n")] == b"weights\n"

    remote.commit("echo retrained > a.bin")
    host.objects[oid("retrained\n")] = b"retrained\n"
    user.paddock("sync", "ws")
    for _ in "as synced", "as filled again":
        assert user.inside("ws", "cat a.bin b.bin; git status -s") == (
            "retrained\nweights\n?? .lfsconfig\n?? b.bin\n"
        )
        assert user.json("keep", "ws")["kept"]["kept"] == 0
        refill(user, "ws")
    assert user.throwaway("cat b.bin", "--repo", remote.url, "--base", "paddock/ws") == "weights\n"
    assert elsewhere.requests == [] and files_holding(TOKEN, user.state) == []


def test_lfs_from_a_folder(user, host, remote, clone, elsewhere):
    user.sh(f"""
        git lfs install --skip-repo; {LFS}
        for text in older committed; do echo $text > a.bin; git add .; git commit -qm $text; done
        echo uncommitted > b.bin
    """)
    before = fingerprint(user.cwd)
    assert user.inside(user.new("--name", "ws"), "cat *.bin") == "committed\nuncommitted\n"
    assert user.inside("ws", "grep -rl uncommitted /run/paddock/history || true") == ""
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid('?')}\nsize 1\n"
    hostile = f"git config -f .lfsconfig lfs.url {elsewhere.origin}/x.git/info/lfs"
    user.inside("ws", f"echo edited > a.bin; printf '{pointer}' > c.bin; {hostile}", "--keep")
    user.paddock("push", "--include-uncommitted")
    assert set(host.objects.values()) == {b"older\n", b"committed\n", b"uncommitted\n", b"edited\n"}
    assert fingerprint(user.cwd) == before
    user.paddock("apply")
    assert user.sh("cat a.bin c.bin") == f"edited\n{pointer}"
    assert elsewhere.requests == []


def test_gc_prunes_only_what_no_workspace_needs(user, host, remote):
    user.sh("git lfs install --skip-repo")
    library = host.repository("library").commit("echo library > version")
    remote.commit(f"{LFS}; echo model > a.bin" + link("lib", "../library.git", library))
    topic = remote.commit("touch topic", "topic")
    host.objects[oid("model\n")] = b"model\n"
    stays = user.new("--repo", remote.url, "--depth", "1")
    goes = user.new("--repo", remote.url, "--branch", "topic", "--depth", "1")
    for workspace in stays, goes:
        user.inside(workspace, f"echo {workspace} > b.bin", "--keep")
    user.paddock("rm", goes, "--force")
    user.paddock("engine", "stop")
    user.paddock("gc")

    (project,) = (user.state / "repos").iterdir()
    stored = {path.name for path in project.glob("**/lfs/objects/*/*/*")}
    assert stored == {oid("model\n"), oid(f"{stays}\n")}
    user.sh(f"git -C mirror.git fsck; git -C drafts.git fsck; ! git -C mirror.git cat-file -e {topic}", cwd=project)  # fmt: skip
    refill(user, stays)
    assert user.inside(stays, "cat *.bin lib/version").split() == ["model", stays, "library"]
    user.paddock("push", stays)
    assert oid(f"{stays}\n") in host.objects
