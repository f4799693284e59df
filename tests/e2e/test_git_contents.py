"""What a tree names but does not hold: submodules and LFS objects."""

import hashlib

import pytest

from driver import fingerprint
from git_server import TOKEN, files_holding, refill

pytest_plugins = ["git_fixtures"]

LFS = "echo '*.bin filter=lfs diff=lfs merge=lfs -text' > .gitattributes"


def link(path, url, commit):
    """A script that records a submodule, without fetching it."""
    return f"""
        git config -f .gitmodules submodule.{path}.path {path}
        git config -f .gitmodules submodule.{path}.url '{url}'
        mkdir -p {path}; git update-index --add --cacheinfo 160000,{commit},{path}
    """


@pytest.mark.also_root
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


def test_a_submodule_whose_name_is_not_utf_8(user, host, remote):
    commit = host.repository("inner").commit("echo deep > deep.txt")
    rename = r"git config -f .gitmodules --rename-section submodule.lib submodule.caf$'\xe9'"
    remote.commit(link("lib", "../inner.git", commit) + rename)
    assert user.throwaway("cat lib/deep.txt", "--repo", remote.url) == "deep\n"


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


def test_a_conflict_in_lfs_leaves_the_workspaces_content(user, host, remote):
    user.sh("git lfs install --skip-repo")
    host.objects = {oid(text): text.encode() for text in ["model\n", "theirs\n"]}
    remote.commit(f"{LFS}; echo model > a.bin")
    ws = user.new("--repo", remote.url)
    user.inside(ws, "echo kept > a.bin", "--keep")
    user.inside(ws, "echo unkept > a.bin")
    remote.commit("echo theirs > a.bin")
    assert user.json("sync", ws, status=1)["sync"]["conflicts"] == ["a.bin"]
    assert user.inside(ws, "cat a.bin") == "unkept\n"
    assert "+oid sha256:" + oid("kept\n") in user.paddock("diff", ws).stdout
    user.paddock("drop", ws, "a.bin")
    assert user.inside(ws, "cat a.bin") == "theirs\n"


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
