"""Renames, mounts, included files, the private home and nesting."""

import os

import pytest

from driver import fingerprint

pytestmark = pytest.mark.also_root


@pytest.fixture
def tree(user, repo):
    user.sh("""
        mkdir -p src/deep/er lib && echo deep > src/deep/er/file && echo lib > lib/file
        printf '#!/bin/sh\\n' > src/tool && chmod +x src/tool && ln -s main.py src/link
        git add . && git commit -qm second
    """)


def test_git_mv_moves_a_folder_and_the_draft_says_so(user, tree):
    user.new("--name", "ws")
    listing = "find . -printf '%P %y %m %T@ %l\\n' | sort"
    before = user.inside("ws", f"echo new > src/deep/new; cd src; {listing}")
    assert user.inside("ws", f"git mv src app; cd app; {listing}", "--keep") == before
    assert user.inside("ws", "ls -A").split() == [
        ".git",
        ".gitignore",
        "app",
        "docs",
        "lib",
        "numbers.txt",
    ]
    user.paddock("apply")
    assert (
        user.sh("test ! -e src; app/tool; cat app/deep/er/file app/deep/new; readlink app/link")
        == "deep\nnew\nmain.py\n"
    )


def test_every_kind_of_rename_behaves_as_it_does_outside(user, tree):
    user.write("renames.py", """
import ctypes, errno, os, subprocess
def attempt(*paths, **folders):
    try: os.rename(*paths, **folders)
    except OSError as error: print(errno.errorcode[error.errno])
held = open("src/deep/er/file", "a")
attempt("er", "../er", src_dir_fd=os.open("src/deep", os.O_RDONLY), dst_dir_fd=os.open("src", os.O_RDONLY))
held.write("more\\n"); held.close()
attempt("src", "lib")
attempt("src", "src/deep/within")
attempt("missing", "x")
print(ctypes.CDLL(None).renameat2(-100, b"lib", -100, b"docs", 2))
attempt(os.path.abspath("src") + "/", "moved/")
subprocess.run(["node", "-e", "fs.renameSync('moved/deep', 'deep')"], check=True)
""")  # fmt: skip
    script = "python3 renames.py; find . -name .git -prune -o -print | sort; cat er/file"
    inside = user.throwaway(script)
    assert inside == user.sh(script) and inside.startswith("ENOTEMPTY\nEINVAL\nENOENT\n0\n")


@pytest.mark.only(identity="rootless", files="layers", streams="pass")
def test_one_sandboxs_locks_hold_up_no_others_start_or_rename(user, tree):
    holder = "exec 3</run/paddock/guest 4</proc; flock 3; flock 4; sleep 600 >/dev/null 2>&1 &"
    user.inside(user.new("--empty"), holder)
    assert user.throwaway("git mv src app; cat app/deep/er/file") == "deep\n"


def test_a_mount_is_read_only_unless_asked(user, repo):
    user.write(user.home / "data/file", "data\n", "600")
    user.write(user.home / "out/old", "old\n")
    user.sh("chmod 700 ~/data ~/out")
    mounts = [
        "--mount",
        "../data:/data",
        "--mount=~/out:/results/out:rw",
        "--mount",
        f"{user.home}/data/file:~/.toolrc:ro",
    ]
    user.new("--name", "ws", *mounts)
    script = "cat /data/file ~/.toolrc; ! touch /data/new ~/.toolrc 2>&1; cd /results/out; mv old older; echo new > new"
    assert user.inside("ws", script).count("Read-only") == 2
    assert user.sh("cat ~/out/new ~/out/older") == "new\nold\n"
    assert (user.home / "out/new").stat().st_uid == user.uid
    assert (
        f"{user.home}/out at /results/out, writable (by --mount)" in user.paddock("status").stdout
    )


@pytest.mark.only(identity="root")
def test_no_set_id_file_is_left_in_roots_writable_mount(user):
    user.sh("mkdir ~/out")
    script = """
        cd /out; cp /bin/true a
        ! chmod u+s a; ! chmod g+s a; ! install -m 4755 a b
        ! python3 -c 'import os; os.open("c", os.O_CREAT, 0o4755)'
    """
    user.throwaway(script, "--empty", "--mount", f"{user.home}/out:/out:rw")
    assert user.sh("ls ~/out/a >&2; find ~/out -perm /6000") == ""


def test_a_mount_in_the_project_never_joins_the_draft(user, repo):
    user.write(user.home / "data/file", "data\n")
    user.new("--name", "ws", "--mount", f"{user.home}/data:/workspace/src/data:rw")
    user.inside("ws", "cp src/data/file copy; echo more > src/data/more", "--keep")
    user.paddock("keep")
    assert user.draft("ws") == {"copy": "added"}
    user.paddock("rm", "ws", "--force")
    user.paddock("engine", "stop")
    assert sorted(os.listdir(user.home / "data")) == ["file", "more"]


def test_a_link_that_a_sandbox_made_leads_no_mount_astray(user):
    user.sh("mkdir -p ~/outer/inner ~/private; echo data > ~/data")
    user.new(
        "--empty", "--name", "source", "--mount=~/outer:/outer:rw", "--mount=~/outer/inner:/inner"
    )
    user.inside("source", f"mv /outer/inner /outer/gone; ln -s {user.home}/private /outer/inner")
    user.new("--empty", "--name", "target", "--mount=~/data:~/a/b")
    user.inside("target", f"mv ~/a ~/c; ln -s {user.home}/private ~/a")
    user.paddock("engine", "stop")
    assert "a link or a file is in the way" in user.refused(
        "exec", "source", "--", "true", status=125
    )
    assert user.inside("target", "cat ~/a/b") == "data\n"
    assert fingerprint(user.home / "private") == {}


@pytest.mark.only(files="layers")
def test_ordinary_commands_do_not_empty_or_change_a_mounted_folder(user, repo):
    user.write(user.home / "data/file", "data\n")
    before = fingerprint(user.home / "data")
    script = "git clean -fd; git stash -uq; ! mv src lib 2>&1"
    assert "busy" in user.throwaway(script, "--mount=~/data:/workspace/src/data:rw")
    assert "in the mount above it" in user.refused(
        "new", "--mount=~/data:/data:rw", "--mount=docs:/data/a/b"
    )
    assert fingerprint(user.home / "data") == before


def test_the_projects_git_cannot_be_written_through_a_mount(user, repo):
    before = fingerprint(repo / ".git")
    user.throwaway(
        "cd /src; touch new; ! echo x >> .git/config; ! mv .git aside", "--mount=.:/src:rw"
    )
    assert (repo / "new").exists() and fingerprint(repo / ".git") == before
    assert "git's settings" in user.refused("new", "--mount=.git/hooks:/hooks:rw")


@pytest.mark.only(files="layers")
def test_a_rename_that_was_cut_short_is_undone(user, tree):
    # As the guest leaves things in the middle of one.
    halfway = "mkdir .paddock-lifting; mv src/main.py .paddock-lifting; ln -s $PWD/src /var/tmp/.paddock-lift"
    user.inside(user.new("--name", "ws"), halfway)
    user.kill_engine()
    user.paddock("keep")
    assert user.draft("ws") == {} and user.inside("ws", "git status --short; ls -A /var/tmp") == ""


@pytest.mark.parametrize(
    "flag, status, said",
    [
        ("--mount=docs", 2, "PATH:DEST"),
        ("--mount=missing:/data", 1, "No such file"),
        ("--mount=~:/data", 1, "Paddock's own state"),
        ("--mount=docs:/workspace", 2, "needs its own /workspace"),
        ("--mount=docs:/workspace/src", 2, "src/main.py is part of the project"),
        ("--mount=docs:/usr/nowhere", 1, "read-only inside"),
        ("--include=missing", 1, "No such file"),
        ("--include=../.gitconfig", 2, "in the project"),
        ("--include=.git/config", 2, "in the project"),
        ("--include=numbers.txt", 2, "part of the project already"),
    ],
)
@pytest.mark.only(identity="rootless")
def test_what_cannot_be_put_inside_says_why(user, repo, flag, status, said):
    assert said in user.refused("new", flag, status=status)
    assert user.json("ls") == []


def test_an_ignored_file_is_inside_only_if_included_and_never_in_the_draft(user, repo):
    user.write(".env", "SECRET=made-up\n")
    user.write("out/fixtures/a", "fixture\n")
    assert user.throwaway("ls -A") == ".git\n.gitignore\ndocs\nnumbers.txt\nsrc\n"
    user.new("--name", "ws", "--include", ".env", "--include", "out/fixtures/")
    script = "cat .env out/fixtures/a; echo changed >> .env; : > .gitignore; git add -f .env"
    assert user.inside("ws", script, "--keep") == "SECRET=made-up\nfixture\n"
    assert "put there by --include" in user.paddock("keep", "ws", ".env", "out").stdout
    assert user.draft("ws") == {".gitignore": "modified"}
    assert user.json("status")["includes"] == [".env", "out/fixtures"]
    user.paddock("apply")
    assert (repo / ".env").read_text() == "SECRET=made-up\n"

    # A sandbox could turn either into a link to any file on the host.
    user.sh("ln -s out/fixtures/a linked.log")
    for path in ["out/fixtures/a", "linked.log"]:
        assert "writable mount" in user.refused("new", "--mount=out:/out:rw", "--include", path)


def test_global_installs_go_to_the_workspaces_own_home(user, site):
    site.publish_to_npm(f"https://{site.name}/", "fromnpm")
    site.publish_to_python(f"https://{site.name}/", "frompip")
    user.env.update(
        NPM_CONFIG_REGISTRY=f"https://{site.name}/", PIP_INDEX_URL=f"https://{site.name}/simple"
    )
    user.new("--empty", "--name", "ws")
    user.inside("ws", "npm install -g fromnpm; pip install frompip")
    user.paddock("engine", "stop")
    assert user.inside("ws", "fromnpm; frompip") == "fromnpm\nfrompip\n"
    assert not (user.home / ".local").exists()
    user.paddock("run", "--empty", "--", "fromnpm", status=127)


def test_user_namespaces_nest_only_if_allowed_and_loosen_nothing(user, site):
    nested = "bwrap --unshare-user --unshare-pid --uid 0 --cap-add ALL --bind / / --proc /proc"
    user.throwaway(f"{nested} true", "--empty", status=1)
    user.configure(sandbox={"nesting": "allow"})
    script = (
        f"{nested} sh -c 'id -u; ! mount -o remount,bind,rw /usr && ! curl http://{site.address}/'"
    )
    assert user.throwaway(script, "--empty") == "0\n"
    assert site.connections == []
