"""Pushing and syncing, against real git servers."""

import os
import threading

import pytest

from driver import fingerprint, until
from git_server import NO_TOKEN, TOKEN, refill
from scripted_model import Reply, bash

pytest_plugins = ["git_fixtures"]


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
    assert "no remote" in user.refused("new", "--empty", "--push-on-exit", status=2)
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


def test_a_folders_own_commits_outlast_a_sync_with_the_remotes(user, remote, clone):
    user.sh("git switch -qc topic; touch mine; git add .; git commit -qm mine; git switch -q main")
    theirs = remote.commit("touch theirs", "topic")
    user.inside(user.new("--branch", "topic"), "touch a", "--keep")
    assert "paddock sync" in user.refused("push")
    user.paddock("sync")
    user.paddock("push")
    parents = remote.git("log", "-1", "--format=%P", "topic").split()
    assert parents == [theirs, user.sh("git rev-parse topic").strip()]
    assert not user.json("push")["push"]["pushed"]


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
@pytest.mark.also_copied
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


def test_a_branch_that_was_merged_and_deleted(user, remote, ws):
    user.inside(ws, "touch a", "--keep")
    user.paddock("push", ws)
    remote.git("branch", "-M", "paddock/ws", "main")
    user.paddock("sync", ws)
    assert "Nothing to push" in user.paddock("push", ws).stdout
    assert remote.git("branch", "--format=%(refname:short)") == "main"
    user.paddock("fork", ws, "--name", "next")
    assert user.inside("next", "git status -s; git log -1 --format=%s") == "Work from ws\n"


def test_sync_writes_nothing_into_a_mount(user, remote):
    user.write(user.home / "data/x", "precious")
    ws = user.new("--repo", remote.url, "--mount", f"{user.home}/data:/workspace/data:rw")
    remote.commit("mkdir data; echo theirs | tee a data/x >/dev/null")
    assert "--include: data/x" in user.refused("sync", ws)
    assert user.inside(ws, "git status -s; cat data/x") == "precious"


def test_sync_fetches_the_history_that_depth_left_out(user, remote):
    remote.commit("touch topic", "topic")
    ws = user.new("--repo", remote.url, "--branch", "topic", "--depth", "1")
    remote.commit("touch base")
    user.paddock("sync", ws)
    assert user.draft(ws) == {"topic": "added"}


def test_a_new_branch_follows_a_base_that_was_rewritten(user, repo):
    user.sh("echo mistake > b; git add b; git commit -qm second")
    ws = user.new("--branch", "fix")
    user.inside(ws, "touch a", "--keep")
    user.sh("git mv b c; echo mended > c; git commit -qa --amend -m second")
    user.paddock("sync")
    assert user.draft(ws) == {"a": "added"}


def test_conflicts_are_marked_and_hold_back_a_push(user, remote, ws):
    user.inside(ws, "sed -i s/^5$/mine/ numbers.txt", "--keep")
    remote.commit("sed -i s/^5$/theirs/ numbers.txt")
    assert "Conflicts in: numbers.txt" in user.paddock("sync", ws, status=1).stdout
    marked = user.inside(ws, "sed -n 5,9p numbers.txt | cut -c1-7").split()
    assert marked == ["<<<<<<<", "mine", "=======", "theirs", ">>>>>>>"]
    assert "still marked in: numbers.txt" in user.refused("push", ws)
    assert user.json("sync", ws, status=1)["sync"]["conflicts"] == ["numbers.txt"]
    assert user.json("status", ws)["conflicts"] == ["numbers.txt"]
    user.inside(ws, "sed -i '/^[<=>]/d' numbers.txt", "--keep")
    assert user.json("status", ws)["conflicts"] == []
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
    assert "is at work in ws" in user.refused("sync", "ws")
    hold.set()
    assert agent.wait(60) == 0
    asked = len(model.requests)
    user.paddock("sync", "ws", "--no-agent", status=1)
    assert len(model.requests) == asked
    assert "Both stay." in user.paddock("sync", "ws").stdout
    assert user.json("undo", "ws")["workspace"]["conflicts"] == ["numbers.txt"]
    user.inside("ws", "sed -i '/^[<=>]/d' numbers.txt", "--keep")
    user.paddock("push", "ws")
    assert "mine\ntheirs\n" in remote.git("show", "paddock/ws:numbers.txt")


def test_the_message_after_a_sync_is_set_up_on_the_new_base(user, remote, model):
    model.script["Look"] = [bash("cp out/last seen"), Reply("Seen.")]
    setup = "mkdir out; tail -1 numbers.txt > out/last"
    ws = user.new("--repo", remote.url, "--per-message", "--dir", "app", "--setup", setup)
    remote.commit("echo 21 >> numbers.txt")
    user.paddock("sync", ws)
    user.paddock("agent", "-w", ws, "Look")
    assert user.paddock("diff", ws).stdout.endswith("@@\n+21\n")


def test_a_commit_is_named_for_a_prompt_that_stands(user, remote, ws, model):
    model.script["Wrong"] = [Reply("Done.")]
    model.script['- "numbers.txt"'] = [bash("sed -i '/^[<=>]/d' numbers.txt"), Reply("Both stay.")]
    model.script["Right"] = [Reply("Done.")]
    user.paddock("agent", "-w", ws, "Wrong")
    user.paddock("undo", ws)
    user.inside(ws, "sed -i s/^5$/mine/ numbers.txt", "--keep")
    remote.commit("sed -i s/^5$/theirs/ numbers.txt")
    user.paddock("sync", ws)
    user.paddock("agent", "-w", ws, "Right")
    user.paddock("push", ws)
    assert remote.git("log", "-1", "--format=%s", "paddock/ws") == "Right"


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
