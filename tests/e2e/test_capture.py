"""The kinds of folder that a workspace can start from."""

import pytest

from driver import fingerprint

STARTS = {
    "clean": "true",
    "dirty": """
        echo edited >> numbers.txt; echo staged > staged; git add staged; echo again >> staged
        echo new > untracked; rm docs/guide.md; git mv .gitignore src/.gitignore
        echo planned > planned; git add -N planned
    """,
    "detached": "git checkout -q --detach",
    "linked worktree": "git worktree add -q ../linked -b side; cd ../linked; echo dirty > new",
    "shallow": "git commit -qm two --allow-empty; git clone -q --depth 1 file://$PWD ../s; cd ../s",
    "partial clone": """
        echo two >> numbers.txt; git commit -qam two; git config uploadpack.allowFilter true
        git clone -q --filter=blob:none file://$PWD ../p; cd ../p
    """,
    "split index": "git config core.splitIndex true; echo new > new; git add new",
    "in a merge": """
        git checkout -qb side; echo a > docs/guide.md; git commit -qam a
        git checkout -q main; echo b > docs/guide.md; git commit -qam b; ! git merge -q side >/dev/null
    """,
    "sha256": "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm a; echo x > x",
    "no commit yet": "rm -rf .git; git init -q; git add src",
    "no git": "rm -rf .git",
    "ignored by the checkout around it": "mkdir out; cp -r src out; cd out",
    "odd folder name": "cd ..; mv project $'a b:c,\\n\\xff\"'; mkdir project; cd a\\ b*",
}

LISTING = "find . -name .git -prune -o -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum"


@pytest.mark.also_root
@pytest.mark.parametrize("start", STARTS)
def test_the_sandbox_has_the_folder_and_the_draft_only_what_was_done(user, repo, start):
    user.cwd = type(repo)(user.sh(STARTS[start] + '\nprintf %s "$PWD"'))
    watched = {user.cwd, repo}
    before = [fingerprint(folder) for folder in watched]
    workspace = user.new()
    assert user.inside(workspace, LISTING) == user.sh(LISTING)
    assert user.json("keep")["workspace"]["draft"]["files"] == []

    user.inside(
        workspace, "echo '# more' >> src/main.py; git add .; git commit -qm in; git fsck", "--keep"
    )
    assert user.draft(workspace) == {"src/main.py": "modified"}
    assert [fingerprint(folder) for folder in watched] == before
    user.paddock("apply")
    assert user.inside(workspace, LISTING) == user.sh(LISTING)


def test_git_inside_shows_the_branch_and_the_uncommitted_work(user, repo):
    user.sh("git checkout -qb fix/it; echo edited >> numbers.txt; echo new > new; rm docs/guide.md")
    script = "git status --short --branch; git rev-parse HEAD"
    assert user.throwaway(script) == user.sh(script)


def test_a_subfolder_brings_its_project_and_starts_there(user, repo):
    user.cwd = repo / "src"
    workspace = user.new()
    assert user.inside(workspace, "pwd; touch here ../above", "--keep") == "/workspace/src\n"
    user.inside(workspace, "touch named")
    user.paddock("cp", "main.py", f"{workspace}:copied")
    user.paddock("keep", workspace, "named", "copied")
    user.paddock("drop", workspace, "src/named")
    assert list(user.draft(workspace)) == ["above", "src/copied", "src/here"]
    user.paddock("apply")
    assert (repo / "src/here").exists() and (repo / "above").exists()


def test_base_is_exactly_that_commit(user, repo):
    user.sh("echo two > second; git add .; git commit -qm two; echo dirty > dirty")
    assert user.throwaway("ls", "--base", "HEAD~1").split() == ["docs", "numbers.txt", "src"]
    assert 'no commit called "nope"' in user.refused("new", "--base", "nope")


def test_repo_names_another_folder(user, repo):
    assert "numbers.txt" in user.throwaway("ls", "--repo", "project", cwd=user.home)
    assert "no folder" in user.refused("new", "--repo", "missing")


@pytest.mark.parametrize("start", ["clean", "no git"])
def test_credentials_and_ignored_files_stay_out_and_survive_apply(user, repo, start):
    user.sh(f"""
        echo fixture > tracked.pem; git add .; git commit -qm pem; {STARTS[start]}
        mkdir -p deploy .aws ~/.config/git; echo '*.mine' > ~/.config/git/ignore
        for f in .env deploy/id_rsa .aws/config debug.log x.mine .env.example; do echo x > $f; done
    """)
    made = user.paddock("new", "--name", "ws")
    for name in ".env", "deploy/id_rsa", ".aws/config":
        assert f"Left out {name} (may hold credentials)" in made.stderr
    inside = set(user.inside("ws", "ls -A; touch new y.mine", "--keep").split())
    assert not inside & {".env", "deploy", ".aws", "debug.log", "x.mine"}
    assert ".env.example" in inside and ("tracked.pem" in inside) == (start == "clean")
    assert user.draft("ws") == {"new": "added"}
    user.paddock("apply")
    assert (repo / ".env").exists() and (repo / "debug.log").exists()


def test_the_home_folder_and_its_parents_are_refused(user):
    for folder in user.home, user.folder, "/":
        assert "your home folder" in user.refused("new", cwd=folder)
    assert user.leftovers() == []


def test_a_home_under_git_is_not_the_project(user):
    user.sh(
        "cd; echo secret > diary; git init -q; git add diary; git commit -qm dots; touch project/mine"
    )
    assert user.throwaway("ls; git log --all --format=%s -- diary") == "mine\n"


def test_a_state_folder_in_the_project_stays_out(user, repo):
    user.state = repo / ".state"
    user.env["PADDOCK_HOME"] = str(user.state)
    user.configure()
    assert ".state" not in user.throwaway("ls -A").split()


def test_a_submodule_is_left_as_it_is(user, repo):
    user.sh("""
        git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
        git -c protocol.file.allow=always submodule -q add ../lib vendor/lib; git commit -qm sub
    """)
    user.inside(user.new("--name", "ws"), "touch vendor/lib/inner vendor/beside")
    assert "Left out vendor/lib/ (a submodule)" in user.paddock("keep").stdout
    assert user.draft("ws") == {"vendor/beside": "added"}
    user.paddock("apply")
    assert user.sh("git status --short") == "?? vendor/beside\n"
    user.inside("ws", "rm -r vendor; ln -s src vendor")
    assert "Left out vendor (would replace a submodule)" in user.paddock("keep").stdout
    user.paddock("apply")


def test_a_tag_that_clashes_with_an_old_one_is_no_obstacle(user, repo):
    user.sh(
        "git tag v1; paddock run true; git tag -d v1; git commit -qm next --allow-empty; git tag v1/rc"
    )
    assert user.throwaway("git log -1 --format=%s") == "next\n"


def test_a_partial_clone_that_lacks_files_says_how_to_get_them(user, repo):
    user.sh(
        "git config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse file://$PWD ../p"
    )
    user.cwd = user.home / "p"
    message = user.refused("new")
    assert "partial clone" in message
    user.sh(message.split("`")[1])
    assert user.throwaway("cat docs/guide.md") == "guide\n"
