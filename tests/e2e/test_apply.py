"""apply is a three-way merge that changes everything or nothing."""

import pytest

from driver import UNPRIVILEGED, fingerprint


def drafted(user, script):
    workspace = user.new()
    user.inside(workspace, script, "--keep")
    return workspace


@pytest.mark.also_root
def test_leaves_other_edits_the_index_and_ignored_files_alone(user, repo):
    drafted(user, "sed -i 's/^2$/two/' numbers.txt; mv docs/guide.md docs/manual.md; touch new")
    user.sh("""
        sed -i 's/^19$/nineteen/' numbers.txt; git commit -qam moved-on
        sed -i 's/^10$/ten/' numbers.txt; echo mine >> docs/guide.md
        echo staged >> src/main.py; git add src; echo unstaged >> src/main.py; echo x > debug.log
    """)
    git = fingerprint(repo / ".git")
    assert "Applied 4 files" in user.paddock("apply").stdout
    assert {"two", "ten", "nineteen"} <= set((repo / "numbers.txt").read_text().split())
    assert (repo / "docs/manual.md").read_text() == "guide\nmine\n"
    assert (repo / "src/main.py").read_text().endswith("staged\nunstaged\n")
    assert (repo / "debug.log").exists() and fingerprint(repo / ".git") == git


CONFLICTS = {
    "the same line": ("sed -i 1s/1/a/ numbers.txt", "sed -i 1s/1/b/ numbers.txt", "numbers.txt"),
    "edited and deleted": ("echo a >> numbers.txt", "rm numbers.txt", "numbers.txt"),
    "deleted and edited": ("rm numbers.txt", "echo b >> numbers.txt", "numbers.txt"),
    "both added": ("echo a > new", "echo b > new", "new"),
    "binary": ("printf 'a\\0' > numbers.txt", "printf 'b\\0' > numbers.txt", "numbers.txt"),
    "not to be merged": (
        "sed -i 1s/1/a/ numbers.txt",
        "echo b >> numbers.txt; echo '*.txt -merge' > .gitattributes",
        "numbers.txt",
    ),
    "an ignored file": ("echo > .gitignore; echo a > x.log", "echo b > x.log", "x.log"),
    "a credential file": ("echo a > .env", "echo b > .env", ".env"),
    "a file in a folder's place": ("mkdir new; touch new/a", "echo b > new", "new"),
    "a folder in a file's place": ("touch new", "mkdir new; touch new/b", "new"),
    "a folder with ignored files": ("rm -r docs; touch docs", "touch docs/x.log", "docs"),
    "a link in a folder's place": ("mkdir new; touch new/a", "ln -s ~ new", "new"),
}


@pytest.mark.parametrize("kind", CONFLICTS)
def test_a_conflict_changes_nothing_and_names_the_files(user, repo, kind):
    inside, outside, path = CONFLICTS[kind]
    workspace = drafted(user, f"{inside}; echo fine >> src/main.py")
    user.sh(outside)
    before = fingerprint(repo)
    assert f"conflicts with your folder in: {path}." in user.refused("apply")
    assert fingerprint(repo) == before

    user.paddock("drop", workspace, path)
    user.paddock("apply")
    assert (repo / "src/main.py").read_text().endswith("fine\n")


def test_a_second_apply_leaves_the_users_edits_to_the_first(user, repo):
    workspace = drafted(user, "sed -i 1s/1/first/ numbers.txt; echo a > new; touch dropped")
    user.paddock("apply")
    assert "Nothing to apply" in user.paddock("apply").stdout
    user.sh("echo mine > new; echo mine >> numbers.txt")
    user.inside(workspace, "sed -i 1s/first/second/ numbers.txt", "--keep")
    user.paddock("drop", "dropped")
    user.paddock("apply")
    lines = (repo / "numbers.txt").read_text().split()
    assert (lines[0], lines[-1], (repo / "new").read_text()) == ("second", "mine", "mine\n")
    assert not (repo / "dropped").exists()


@pytest.mark.parametrize("undo", ["git stash -q", "git checkout -q .; git clean -qf"])
def test_an_apply_that_was_taken_back_can_be_made_again(user, repo, undo):
    drafted(user, "echo more >> numbers.txt; touch new")
    user.paddock("apply")
    applied = user.sh(f"git status --short; {undo}")
    user.paddock("apply")
    assert user.sh("git status --short") == applied != ""


@pytest.mark.parametrize(
    "settings",
    [
        "git config core.ignoreStat true",
        "git config merge.ours.driver true; echo '* merge=ours' > .git/info/attributes",
        "rm -rf .git; git config --global core.autocrlf true",
    ],
)
def test_no_git_setting_loses_either_side(user, repo, settings):
    user.sh(settings)
    drafted(user, "sed -i 1s/1/one/ numbers.txt")
    user.sh("echo mine >> numbers.txt")
    user.paddock("apply")
    assert (repo / "numbers.txt").read_text() == user.sh("echo one; seq 2 20; echo mine")
    assert b"\r" not in (repo / "numbers.txt").read_bytes()


def test_a_second_apply_does_not_trip_over_line_ends(user, repo):
    user.sh("git config core.autocrlf input")
    workspace = user.new()
    for _ in range(2):
        user.inside(workspace, r"printf 'x\r\n' >> new", "--keep")
        user.paddock("apply")
    assert (repo / "new").read_bytes() == b"x\r\nx\r\n"


def test_an_edit_saved_during_the_apply_is_not_overwritten(user, repo):
    # This filter runs after the folder was read, and before any file takes its place.
    user.sh("""
        git config filter.editor.smudge 'echo saved >> src/main.py; cat'
        echo 'new filter=editor' > .git/info/attributes
    """)
    drafted(user, "echo x > new; rm numbers.txt; echo x > src/main.py")
    assert "src/main.py changed meanwhile" in user.refused("apply")
    assert user.sh("git status --short; tail -n 1 src/main.py") == " M src/main.py\nsaved\n"


def test_a_file_saved_in_a_folder_that_is_to_go_is_not_lost(user, repo):
    user.sh("""
        git config filter.editor.smudge 'echo saved > docs/notes; cat'
        echo '/docs filter=editor' > .git/info/attributes
    """)
    drafted(user, "rm -r docs; echo x > docs")
    assert "docs changed meanwhile" in user.refused("apply")
    assert user.sh("git status --short; cat docs/notes") == "?? docs/notes\nsaved\n"


def test_a_path_outside_a_sparse_checkout_is_named_as_that(user, repo):
    user.sh("git sparse-checkout set src")
    drafted(user, "rm docs/guide.md")
    assert "docs/guide.md lies outside your sparse checkout" in user.refused("apply")
    user.sh("git sparse-checkout add docs; paddock apply")
    assert user.sh("git status --short") == " D docs/guide.md\n"


def test_permissions_follow_the_file_and_the_umask(user, repo):
    drafted(user, "echo x >> numbers.txt; chmod +x src/main.py; mkdir d; touch d/new")
    user.sh("chmod 600 numbers.txt; chmod 640 src/main.py; umask 002; paddock apply")
    modes = user.sh("stat -c %a numbers.txt src/main.py d d/new").split()
    assert modes == ["600", "750", "775", "664"]


def test_the_users_own_line_ends_and_filters_apply(user, repo):
    user.sh("""
        git config core.autocrlf true
        git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
        echo '*.rot filter=rot -text' > .gitattributes; echo abc > x.rot
        git add . && git commit -qm filter && rm numbers.txt && git checkout -q .
    """)
    drafted(user, "echo 21 >> numbers.txt; echo qrs >> x.rot")
    user.paddock("apply")
    assert (repo / "numbers.txt").read_bytes().endswith(b"20\r\n21\r\n")
    assert (repo / "x.rot").read_text() == "abc\ndef\n"


@pytest.mark.only(identity="rootless")
def test_a_failure_half_way_is_taken_back(user, repo):
    drafted(user, "rm docs/guide.md; mkdir -p a/b; touch a/b/c; echo x >> numbers.txt; touch src/z")
    user.sh("chmod 555 src")
    before = fingerprint(repo)
    assert "nothing was applied: cannot write src/z: Permission denied" in user.refused("apply")
    assert fingerprint(repo) == before
    assert user.json("status")["draft_state"] == "pending"


@pytest.mark.only(identity="root")
def test_root_leaves_a_checkout_its_owners(user, repo):
    user.sh(f"chown -R {UNPRIVILEGED} .")
    assert "safe.directory" in user.paddock("new", status=1).stderr
    user.sh("git config --global safe.directory '*'")
    drafted(user, "echo x >> numbers.txt; mkdir d; touch d/new")
    user.paddock("apply")
    assert (repo / "d/new").exists() and user.sh(f"find . ! -uid {UNPRIVILEGED}") == ""


def test_an_empty_workspace_has_nowhere_to_apply(user):
    workspace = user.new("--empty")
    user.inside(workspace, "echo x > new", "--keep")
    assert "no folder" in user.refused("apply", workspace)
    assert "+x" in user.paddock("diff", workspace).stdout


def test_a_stashed_apply_on_uncommitted_work_can_be_made_again(user, repo):
    user.sh("echo dirty >> numbers.txt")
    drafted(user, "sed -i 1s/1/one/ numbers.txt")
    user.sh("paddock apply; git stash -q; paddock apply")
    assert (repo / "numbers.txt").read_text() == user.sh("echo one; seq 2 20")


def test_the_markers_of_a_sync_are_not_applied(user, repo):
    user.inside(user.new("--name", "ws"), "sed -i s/^5$/mine/ numbers.txt", "--keep")
    user.sh("sed -i s/^5$/theirs/ numbers.txt; git commit -qam theirs")
    user.paddock("sync", status=1)
    assert "conflicts are still marked in: numbers.txt" in user.refused("apply")
    assert user.sh("git status --porcelain") == ""
