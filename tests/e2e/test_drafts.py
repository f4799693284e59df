"""keep, drop and diff."""

import random

import pytest

FIXTURE = r"""
    mkdir -p tree/a/b becomes-file renamed-dir
    echo 1 > tree/a/b/deep; echo 2 > tree/a/two; echo 3 > tree/three; echo 4 > becomes-file/x
    seq 50 > renamed-dir/moved; seq 100 150 > old-name; echo x > becomes-dir; echo x > becomes-link
    echo x > gains-x; echo x > loses-x; chmod +x loses-x; ln -s numbers.txt retargeted
    printf '\0\1\2' > image.bin; printf 'committed\r\nwith crlf\r\n' > legacy.txt
    git add . && git commit -qm more
    printf '* text=auto\n*.bat eol=crlf\n*.bin binary\n' > .gitattributes
    printf 'one\r\n' > run.bat
    git add .gitattributes run.bat 2>/dev/null && git commit -qm attributes
"""

EDITS = r"""
    rm -r tree; mkdir -p tree/a; echo fresh > tree/a/fresh
    rm -r becomes-file; echo file > becomes-file
    rm becomes-dir; mkdir becomes-dir; echo y > becomes-dir/y
    ln -sf /nowhere becomes-link; ln -sfn src retargeted
    mv old-name new-name; mv renamed-dir other-dir; rm -r docs
    chmod +x gains-x; chmod -x loses-x; touch src/main.py empty
    printf '\0\377\r\n' >> image.bin
    printf 'more\r\n' >> legacy.txt; printf 'two\r\n' >> run.bat; printf 'new\r\n' > windows.txt
    for name in 'with space' $'new\nline' $'tab\t"quote\\' $'latin\xe9' 'é☃' -dash ':(top)x' '*' '[a]'; do
        echo odd > "./$name"
    done
    mkdir nothing-in-it out; echo x > out/ignored; echo x > debug.log
"""

RECORD = (
    "export GIT_INDEX_FILE=$(mktemp -u); git read-tree HEAD; git add -A 2>/dev/null; git write-tree"
)


@pytest.mark.also_root
def test_every_kind_of_change_comes_home_as_git_would_record_it(user, repo):
    user.sh(FIXTURE)
    expected = user.sh(f"git clone -q . ../twin; cd ../twin; {EDITS}\n{RECORD}").strip()
    user.inside(user.new("--name", "ws"), EDITS, "--keep")
    draft = user.json("status", "ws")["draft"]
    assert draft["tree"] == expected
    assert {"path": "new-name", "old_path": "old-name", "status": "renamed"} in draft["files"]

    patched = "git clone -q . ../p; cd ../p; paddock diff ws | git apply --cached 2>/dev/null; git write-tree"
    assert user.sh(patched).strip() == expected
    user.paddock("apply")
    assert user.sh(RECORD).strip() == expected
    assert (repo / "run.bat").read_bytes() == b"one\r\ntwo\r\n"
    assert not (repo / "docs").exists() and not (repo / "out").exists()


def test_dropping_everything_gives_the_base_back(user, repo):
    user.sh(FIXTURE)
    workspace = user.new()
    user.inside(workspace, EDITS, "--keep")
    user.paddock("drop", workspace, ".")
    assert user.draft(workspace) == {}
    assert user.inside(workspace, "git add -A 2>/dev/null; git status --short") == ""


def random_edit(dice):
    path, other = ("/".join(dice.choices("abc", k=dice.randint(1, 3))) for _ in range(2))
    return dice.choice(
        [
            f"mkdir -p $(dirname {path}) && echo {dice.random()} > {path}",
            f"mkdir -p $(dirname {path}) && echo {dice.random()} >> {path}",
            f"rm -rf {path}",
            f"rm -rf {path} && mkdir -p {path} && echo x > {path}/b",
            f"rm -rf {path} && ln -s nowhere/at/all {path}",
            f"mv -T {path} {other}",
            f"test -f {path} && chmod +x {path}",
        ]
    )


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.only_full)])
def test_random_edits_always_give_the_tree_that_git_sees(user, repo, seed):
    dice = random.Random(seed)

    def edits(count):
        return "".join(f"({random_edit(dice)}) 2>/dev/null || true\n" for _ in range(count))

    user.sh(edits(40) + "git add .; git commit -qm random\n" + edits(5))
    workspace = user.new()
    for step in range(12):
        by_command = step % 3 != 2
        seen = user.inside(workspace, edits(5) + RECORD, *(["--keep"] if by_command else []))
        status = user.json("status") if by_command else user.json("keep")["workspace"]
        assert status["draft"]["tree"] == seen.strip()
        if step % 4 == 3:
            user.paddock("apply")
            assert user.sh(RECORD) == seen


def test_a_plain_command_keeps_nothing(user, repo):
    workspace = user.new()
    user.inside(workspace, "touch plain src/a src/b; rm numbers.txt docs/guide.md")
    assert user.draft(workspace) == {}
    user.inside(workspace, "touch asked", "--keep")
    assert list(user.draft(workspace)) == ["asked"]
    user.paddock("keep", workspace, "src/", "/workspace/numbers.txt")
    assert list(user.draft(workspace)) == ["asked", "numbers.txt", "src/a", "src/b"]
    user.paddock("keep", "docs")
    user.paddock("keep")
    assert len(user.draft(workspace)) == 6


def test_a_quick_second_write_of_the_same_size_is_seen(user, repo):
    workspace = user.new()
    for digit in range(5):
        user.inside(workspace, f"echo {digit} > same; touch -d 2020-01-01 same", "--keep")
        assert f"+{digit}" in user.paddock("diff").stdout


def test_says_what_it_leaves_out(user, repo):
    user.sh(
        "mkdir build; echo x > build/script.sh; echo x > tracked.log; git add -f .; git commit -qm b"
    )
    workspace = user.new()
    user.inside(
        workspace,
        """
        mkdir -p node_modules/a/b out/x src/__pycache__ src/build dist cache
        touch node_modules/a/b/c out/x/y src/__pycache__/m.pyc dist/app.js new.log
        touch src/build/source.c build/other.sh
        echo '*' > cache/.gitignore; touch cache/item
        echo more >> tracked.log; mkfifo pipe; truncate -s 1T sparse
        git init -q nested; touch nested/file
    """,
    )
    kept = user.json("keep")
    assert {item["path"]: item["reason"].split(",")[0] for item in kept["kept"]["left_out"]} == {
        "node_modules/": "an install",
        "src/__pycache__/": "an install",
        "dist/": "an install",
        "out/": "ignored by git",
        "new.log": "ignored by git",
        "cache/": "ignored by git",
        "pipe": "unreadable",
        "sparse": "larger than 256 MiB",
        "nested/.git/": "git's own files",
    }
    assert list(user.draft(workspace)) == [
        "build/other.sh",
        "nested/file",
        "src/build/source.c",
        "tracked.log",
    ]

    user.paddock("keep", workspace, "new.log", "dist", "src")
    assert {"new.log", "dist/app.js"} <= set(user.draft(workspace))
    assert "src/__pycache__/m.pyc" not in user.draft(workspace)


@pytest.mark.also_root
def test_an_unreadable_folder_is_not_taken_for_deleted(user, repo):
    workspace = user.new()
    user.inside(workspace, "echo more >> src/main.py", "--keep")
    user.inside(workspace, "chmod 0 src; touch other", "--keep")
    assert "unreadable" in user.paddock("keep").stdout
    assert user.draft(workspace) == {"other": "added", "src/main.py": "modified"}


def test_paths_outside_the_tree_or_in_git_are_refused(user, repo):
    workspace = user.new()
    user.inside(
        workspace,
        "mkdir -p a/.GIT 'b/.git ' c/git~1; touch a/.GIT/x 'b/.git /x' c/git~1/x",
        "--keep",
    )
    assert user.draft(workspace) == {}
    for path in "../etc/passwd", "/etc/passwd":
        assert "outside the project" in user.refused("keep", workspace, path)
    for path in ".git/config", "a/.GIT/x":
        assert ".git folder" in user.refused("keep", workspace, path)
    assert "no file at missing" in user.refused("keep", workspace, "missing")


@pytest.mark.also_root
def test_drop_takes_a_change_back_in_the_sandbox_too(user, repo):
    user.sh("echo uncommitted >> src/main.py")
    workspace = user.new()
    script = "echo x > src/main.py; mkdir new; echo y > new/file; mv numbers.txt n; rm docs/*; touch stays"
    user.inside(workspace, script, "--keep")
    user.paddock("drop", workspace, "src/main.py", "new", "n")
    user.paddock("drop", "docs/guide.md")
    assert user.draft(workspace) == {"stays": "added"}
    look = "cat src/main.py docs/guide.md numbers.txt; ls -I stays"
    assert user.inside(workspace, look) == user.sh(look)
    assert "does not change src" in user.refused("drop", workspace, "src")
    assert "what to drop" in user.refused("drop", workspace, status=2)


def test_diff_points_out_what_will_run_on_the_host(user, repo):
    risky = {
        ".husky/pre-commit": "git hooks and settings",
        ".github/workflows/ci.yml": "CI",
        "web/.vscode/tasks.json": "editor settings",
        ".claude/settings.json": "agent settings",
        ".envrc": "shell settings",
    }
    script = "".join(f"install -D /dev/null {path}\n" for path in [*risky, "src/plain.py"])
    user.inside(user.new(), script, "--keep")
    diff = user.paddock("diff")
    assert sorted(diff.stderr.splitlines()[1:]) == sorted(
        f"  {p} ({why})" for p, why in risky.items()
    )
    assert diff.stdout.startswith("diff --git") and user.json("diff")["patch"] == diff.stdout


def test_diff_on_a_terminal_is_coloured_and_harmless(user, repo):
    user.inside(user.new(), r"printf 'safe\033[2K\rhidden\n' > trick", "--keep")
    assert b"\x1b[32m+safe\\x1b[2K\\x0dhidden\x1b[0m" in user.on_terminal("paddock", "diff")
    assert b"\x1b" not in user.on_terminal("paddock", "diff", env={"NO_COLOR": "1"})
    assert "+safe\x1b[2K\rhidden" in user.paddock("diff").stdout


def test_many_files_are_kept_as_a_few_are(user, repo):
    user.sh("mkdir many; seq 600 | split -l1 - many/; git add .; git commit -qm many")
    workspace = user.new()
    seen = user.inside(
        workspace, f"rm many/a*; for f in many/[b-m]*; do echo x >> $f; done; {RECORD}", "--keep"
    )
    assert user.json("status")["draft"]["tree"] == seen.strip()
    user.paddock("apply")
    assert user.sh(RECORD) == seen


@pytest.mark.also_root
def test_the_settings_choose_how_files_are_held(user, repo):
    workspace = user.new()
    held = "awk '$2 == \"/workspace\" { print $3 }' /proc/mounts"
    assert (user.inside(workspace, f"touch unkept; {held}") == "overlay\n") == (
        user.files == "layers"
    )
    # A workspace goes on as it began.
    user.configure(sandbox={"files": "copy" if user.files == "layers" else "layers"})
    user.paddock("engine", "stop")
    user.paddock("keep")
    assert user.draft(workspace) == {"unkept": "added"}


@pytest.mark.only(identity="rootless", files="layers")
def test_files_are_copied_where_overlayfs_cannot_be_mounted(user, repo):
    # An overlay cannot be another's top layer, as in a container whose root is one.
    user.sh("cd; mkdir lower upper work")
    options = (
        f"userxattr,lowerdir={user.home}/lower,upperdir={user.home}/upper,workdir={user.home}/work"
    )
    with user.in_namespace(f"mount -t overlay -o {options} overlay {user.state}"):
        assert "overlayfs does not work" in user.paddock("doctor").stdout
        workspace = user.new()
        user.inside(workspace, "rm numbers.txt", "--keep")
        assert user.draft(workspace) == {"numbers.txt": "deleted"}
        user.configure()
        assert "files = copy" in user.refused("new")


@pytest.mark.parametrize("start", ["true", "rm -rf .git"])
def test_the_users_own_caches_do_not_become_part_of_the_draft(user, repo, start):
    user.sh(f"{start}; mkdir __pycache__; echo old > __pycache__/m.pyc")
    user.inside(user.new("--name", "ws"), "echo new > __pycache__/m.pyc", "--keep")
    assert user.draft("ws") == {}


def test_what_was_added_by_force_inside_is_tracked(user, repo):
    script = "git mv numbers.txt numbers.log; touch a.log b.log; git add -f a.log"
    user.inside(user.new("--name", "ws"), script, "--keep")
    assert user.draft("ws") == {"a.log": "added", "numbers.log": "renamed"}


def test_a_file_that_git_refuses_does_not_cost_the_others(user, repo):
    script = "echo '*.ps1 text working-tree-encoding=UTF-16' > .gitattributes; echo hello > n.ps1; touch a z"
    user.inside(user.new("--name", "ws"), script)
    assert "Left out n.ps1 (refused by git)" in user.paddock("keep").stdout
    assert list(user.draft("ws")) == [".gitattributes", "a", "z"]


def test_drop_destroys_nothing_that_was_not_named(user, repo):
    user.inside(user.new("--name", "ws"), "rm -r docs numbers.txt; echo precious > docs", "--keep")
    user.inside("ws", "mkdir numbers.txt; echo unkept > numbers.txt/x")
    assert "the draft has docs in that place" in user.refused("drop", "docs/guide.md")
    assert "numbers.txt: Is a directory" in user.refused("drop", "numbers.txt")
    assert user.inside("ws", "cat docs numbers.txt/x") == "precious\nunkept\n"


@pytest.mark.only(identity="rootless")
def test_a_failure_to_store_is_not_blamed_on_the_file(user, repo):
    user.inside(user.new("--name", "ws"), "echo new > new")
    user.sh(f"chmod -R a-w {user.state}/repos/*/drafts.git/objects")
    assert "permission" in user.paddock("keep", status=1).stderr


def test_the_users_own_build_folder_is_kept_without_git(user, repo):
    user.sh("rm -rf .git; mkdir build; echo a > build/make.sh; echo b > build/old.sh")
    user.inside(user.new("--name", "ws"), "echo c > build/make.sh; rm build/old.sh", "--keep")
    assert user.draft("ws") == {"build/make.sh": "modified", "build/old.sh": "deleted"}


def test_a_dot_means_the_subfolder(user, repo):
    user.cwd = repo / "src"
    user.inside(user.new("--name", "ws"), "touch f g ../f ../g", "--keep")
    user.paddock("drop", "./f", "../g")
    assert list(user.draft("ws")) == ["f", "src/g"]
    user.paddock("drop", ".")
    assert list(user.draft("ws")) == ["f"]
