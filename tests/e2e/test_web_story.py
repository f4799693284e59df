"""From an invitation to a push, in a browser, while a second follows and a viewer looks on."""

import threading

import pytest

from driver import TOP
from git_server import TOKEN, GitHost
from scripted_model import Reply, bash

pytestmark = pytest.mark.only(files="layers", streams="pass")

EXAMPLE = TOP / "examples/durations"
TASK = "parse('1h30m') gives 1800. Make it add up all the units."
READS_ONLY = {"Unified", "Side by side", "durations.py", "Copy the receipt", "Find a workspace"}


def edit(remark, old, new):
    change = {"file_path": "/workspace/durations.py", "old_string": old, "new_string": new}
    return Reply(remark, "Edit", change)


def write_script(model, hold):
    model.script[TASK] = [
        Reply(
            "", "Read", {"file_path": "/workspace/durations.py"}, thinking="The loop is suspect."
        ),
        bash("grep -n total durations.py"),
        edit("Each unit **overwrites** `total`.", "total = int(", "total = total or int("),
        Reply("Fixed. All tests pass now.", hold=hold),
    ]
    model.script["Paddock's check failed"] = [
        edit("", "total = total or ", "total += "),
        Reply("I was wrong: `or` kept only the first unit. They now add up, so `1h30m` is 5400."),
    ]
    model.decide("repair", "The change keeps only the first unit, and the test is right.")


def join(web, server, name, role):
    tab = web.tab(server, name)
    link = server.operator.post("/v1/users", {"user": name, "role": role, "team": "acme"})["link"]
    tab.open(link.removeprefix(server.url))
    if role == "owner":
        tab.look("sign-in")
    tab.press("Sign in")
    return tab


def test_the_whole_story(user, model, web):
    user.configure(network={"internal": "intranet1.test"})
    hold = threading.Event()
    write_script(model, hold)
    for name in "durations.py", "test_durations.py":
        user.write(name, (EXAMPLE / name).read_text())
    with GitHost(user, "host") as host, web.server() as server:
        files = f"cp {user.cwd}/*.py .; echo '<h1>Durations</h1>' > index.html"
        remote = host.repository("durations", files)
        server.operator.post("/v1/teams", {"name": "acme"})
        lead = join(web, server, "lead", "owner")
        mate, guest = join(web, server, "mate", "member"), join(web, server, "guest", "viewer")
        mate.see("No workspaces yet")
        lead.look("board-empty")

        lead.follow("Add a project")
        lead.fill("Repository’s URL", remote.url)
        lead.fill("Access token", TOKEN)
        lead.look("add-project")
        lead.confirm("Add")
        lead.look("projects")
        lead.follow("Start a workspace")
        lead.choose("Agent", "builtin")
        lead.fill("Name", "add-units")
        lead.look("new-workspace")
        lead.press("Start")

        lead.see("Checks are off")
        lead.look("conversation-empty")
        lead.press("Propose from the project’s files")
        mate.see("Needs approval", "[aria-label='Waiting for a person']")
        guest.follow("add-units")
        guest.see("A member can approve it.")
        assert guest.controls() == set()
        lead.see("python3 -m unittest")
        lead.look("approve")
        lead.press("Approve environment")
        mate.see("Idle")

        lead.say(TASK)
        mate.see("Working", "[aria-label='At work']")
        mate.follow("add-units")
        for tab in lead, mate, guest:
            tab.see("All tests pass now.")
        assert mate.texts(".markdown strong") == ["overwrites"]
        assert guest.controls() == set()
        hold.set()
        for tab in lead, mate, guest:
            tab.see("Passed", ".identity")
            tab.see("Passed", ".check")
            assert tab.texts(".check .verdict") == ["Failed", "Passed"]
            tab.see("is 5400")
        lead.see("Idle")
        lead.look("story")

        lead.follow("Checks")
        lead.run("await tab.locator('.check.failed summary').click()")
        lead.see("3600 != 5400")
        assert [text.split(",")[0] for text in lead.texts(".check .facts")] == [
            "This draft",
            "An earlier draft",
        ]
        lead.look("checks")
        lead.follow("Terminal")
        lead.see("grep -n total")
        assert lead.texts(".commands .by") == ["Check", "Test", "Check", "Built-in agent"]
        assert lead.texts(".commands .outcome") == ["Exit 0", "Exit 0", "Exit 1", "Done"]

        lead.follow("Conversation")
        lead.say("/preview")
        mate.see("Only lead can open it.")
        lead.see("The preview is ready")
        lead.look("preview")
        heading = lead.run("""
            const opened = tab.context().waitForEvent("page");
            await tab.getByRole("button", {name: "Open preview"}).click();
            const app = await opened;
            const found = [await app.innerText("h1"), await app.evaluate("opener")];
            await app.close();
            return found""")
        assert heading == ["Durations", None]

        lead.follow("Changes")
        lead.see("total += int(amount)", ".added")
        lead.await_count(".added .hljs-built_in", 1)
        lead.look("changes")
        lead.press("Push…")
        lead.fill("Commit message", "Add the units up")
        lead.look("push")
        lead.press("Push")
        lead.see("Pushed", "dialog")
        mate.see("Pushed", ".identity")
        commit = remote.git("log", "-1", "--format=%an%n%B", "paddock/add-units")
        assert commit.startswith("lead\nAdd the units up") and "Paddock-Check: passed" in commit
        assert "total += int" in remote.git("show", "paddock/add-units:durations.py")

        lead.press("Done")
        remote.commit("touch theirs")
        lead.press("More actions")
        lead.press("Sync with the base branch")
        lead.see("It is now on the latest commit.")

        look_on(guest)


def look_on(guest):
    """A viewer is offered nothing that changes anything, and is refused it all the same."""
    for view, sign in ("Changes", "total +="), ("Terminal", "grep -n"), ("Checks", "In force"):
        guest.follow(view)
        guest.see(sign)
        assert guest.controls() <= READS_ONLY
    for path, sign in [
        ("/", "add-units"),
        ("/projects", "durations"),
        ("/new", "A viewer cannot"),
        ("/team", "mate"),
        ("/team/hosts", "Package registries"),
        ("/team/credits", "credits in all"),
        ("/team/audit", "for owners and admins"),
    ]:
        guest.open(path)
        guest.see(sign)
        assert guest.controls() <= READS_ONLY
    guest.excuse("403")
    attempt = "fetch('/v1/workspaces/add-units/undo', {method: 'POST'}).then((each) => each.status)"
    assert guest.run(f'return tab.evaluate("{attempt}")') == 403
