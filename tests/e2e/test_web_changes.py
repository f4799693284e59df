"""Reviewing a draft, and projects that come from a browser."""

import json

import pytest

from driver import until
from scripted_model import Reply, write

pytestmark = pytest.mark.only(files="layers", streams="pass")
W = "/v1/workspaces/ws"


def paths(client):
    return {each["path"] for each in client.get(W)["draft"]["files"]}


def test_reviewing_a_draft(user, repo, model, server, web):
    model.script["Please address"] = [write("/workspace/answer.txt", "yes\n"), Reply("Addressed.")]
    me = server.operator
    tab = web.sign_in(me, "/new")
    tab.fill("Folder", str(repo))
    tab.choose("Agent", "builtin")
    tab.fill("Name", "ws")
    tab.press("Start")
    tab.follow("Changes")
    tab.see("The draft is empty")
    tab.look("changes-empty")
    me.inside(
        "ws",
        """sed -i 's/^3$/three/; /^18$/d' numbers.txt; printf 'print("hello", name)' > src/main.py
        mv docs/guide.md docs/manual.md; printf '\\0\\1' > src/logo.bin; printf 'a\\r\\n' > 'dos file'
        mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml""",
        keep=True,
    )
    for sign in "It was docs/guide.md.", "It is binary", "no line break", "may run this file":
        tab.see(sign)
    assert tab.texts(".tree a span:last-child") == [
        "ci.yml", "manual.md", "logo.bin", "main.py", "dos file", "numbers.txt"
    ]  # fmt: skip
    tab.press("Side by side")
    tab.follow("numbers.txt")
    tab.see("three")
    assert tab.texts(".sides:has(.removed):has(.added) code")[-2:] == ["3", "three"]

    # By keyboard: from the file's heading, past Drop, to the first line, and down to the third.
    tab.keys("Tab", "Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown", "Enter")
    tab.run("await tab.locator('.comment textarea:focus').pressSequentially('Use a digit')")
    tab.reload()
    tab.see("1 comment, not yet sent")
    tab.look("side-by-side")
    tab.press("Send to the agent…")
    tab.press("Send")
    tab.see("1 change kept")
    assert "numbers.txt, line 3:\\n> three\\nUse a digit" in json.dumps(model.requests[0].body)

    tab.see("Turn 1")
    tab.open("/w/ws/changes?turn=1")
    tab.see("answer.txt")
    tab.press("Undo turn 1")
    tab.confirm("Undo")
    tab.press("Drop dos file")
    tab.confirm("Drop")
    tab.miss("dos file")
    assert not {"answer.txt", "dos file"} & paths(me)
    me.inside("ws", "echo kept > by-hand; echo other > unwanted")
    tab.press("Keep…")
    tab.fill("File or folder", "by-hand")
    tab.confirm("Keep")
    tab.see("by-hand", ".tree")
    assert "unwanted" not in paths(me)

    saved = tab.run("""
        const coming = tab.waitForEvent("download");
        await tab.getByRole("link", {name: "Patch"}).click();
        await (await coming).saveAs(process.env.HOME + "/saved.patch");
        return (await coming).suggestedFilename()""")
    assert saved == "ws.patch"
    user.sh("git apply --check ~/saved.patch; grep -q 'GIT binary patch' ~/saved.patch")

    # What leaves is what was on the screen.
    tab.press("Apply…")
    me.inside("ws", "touch sneaked", keep=True)
    tab.excuse("409")
    tab.press("Apply")
    tab.see("it has changed since it was reviewed")
    tab.keys("Escape")
    tab.see("sneaked", ".tree")
    tab.press("Apply…")
    tab.confirm("Apply")
    assert (repo / "by-hand").read_text() == "kept\n"


def test_five_hundred_files_draw_only_what_is_near(server, web):
    dev = server.person("dev")
    dev.new("ws")
    script = 'for n in $(seq 100 599); do mkdir -p d${n%??}; seq -f "x$n = %g" 40 > d${n%??}/f$n.py; done'
    dev.inside("ws", script, keep=True)
    tab = web.sign_in(dev, "/w/ws/changes")
    tab.see("x100 = 40")
    assert tab.count(".file") == 500 and tab.count(".side") < 300
    tab.follow("f599.py")
    tab.see("x599 = 1")
    tab.miss("x100 = 40")
    assert tab.count(".side") < 300


def test_a_folder_becomes_a_project_for_all_the_team(user, server, web):
    user.write("shop/.gitignore", "*.log\nbuild/\n")
    user.write("shop/src/.gitignore", "!kept.log\n")
    for name in "run.sh", "src/kept.log", "other.log", "build/out", ".git/config", ".env", "empty":
        user.write(f"shop/{name}", "" if name == "empty" else "#!/bin/sh\necho it runs\n")
    dev, mate = server.person("dev", team="acme"), server.person("mate", team="acme")
    tab = web.sign_in(dev, "/projects")
    tab.look("projects-empty")
    tab.follow("Add a project")
    tab.choose("From", "upload")
    tab.run(f"await top.getByLabel('Folder').setInputFiles('{user.cwd}/shop')")
    tab.see("6 files")
    tab.confirm("Add")
    tab.see("Not stored: .env")
    tab.see("An uploaded folder")

    user.paddock("gc")
    theirs = web.sign_in(mate, "/new")
    theirs.fill("Name", "ws")
    theirs.see("There is no model key")
    theirs.press("Start")
    theirs.see("shop", ".identity")
    listing = mate.inside("ws", "git ls-files; ./run.sh").split("\n")
    assert listing == [
        ".gitignore",
        "empty",
        "run.sh",
        "src/.gitignore",
        "src/kept.log",
        "it runs",
        "",
    ]

    theirs.press("Write them…")
    theirs.fill("Check commands", " ./run.sh\n\ntrue\n")
    theirs.confirm("Propose")
    theirs.press("Approve environment")
    until(lambda: mate.get(W)["environment"]["approved"])
    dev.new("second", project_id="shop")
    assert dev.get("/v1/workspaces/second")["environment"]["approved"]["checks"] == [
        "./run.sh",
        "true",
    ]
