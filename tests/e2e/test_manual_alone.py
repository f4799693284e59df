"""The manual's snippets for somebody who works alone."""

import json
import os
import re
import subprocess
import tarfile
from io import BytesIO

import pytest

import manual
from driver import KEY, read_until, until
from example_project import FIX
from manual import LINK, TOP, block
from previews import SOURCE as APP
from previews import Tab, enter
from scripted_model import Reply, ask, write

pytest_plugins = ["git_fixtures", "manual_fixtures"]
pytestmark = pytest.mark.only(identity="rootless", files="layers", streams="pass")


def shape(value):
    if isinstance(value, dict):
        return {name: shape(member) for name, member in value.items()}
    return re.sub(r"\d", "0", value) if re.match(r"\d{4}-\d\d-", str(value)) else type(value)


def test_the_first_job_on_a_terminal(user, durations, fixer):
    script = block("README.md", "paddock apply").filled({"...": KEY})
    without_key = {"ANTHROPIC_API_KEY": None, "NO_COLOR": "1"}
    process, terminal = user.start_on_terminal("bash", "-ec", script, env=without_key)
    assert b"python3 -m unittest" in read_until(terminal, b"[y/N]")
    os.write(terminal, b"y")
    read_until(terminal, FIX.strip().encode())
    assert process.wait(user.patience) == 0
    os.close(terminal)
    status = user.json("status")
    assert status["check"]["result"] == "passed" and status["draft"]["applied"]
    assert FIX in user.sh("git diff")
    assert fixer.requests[0].headers["x-api-key"] == KEY


def test_checks_and_the_samples_of_json(user, durations, shell):
    propose, approve, verify, receipt = block("docs/checks.md", "env propose").commands()
    user.new("--name", "brisk-meadow")
    assert "unittest" in shell.type(propose)
    assert user.json("env", "show")["approved"] is None
    shell.type(approve)
    assert "test_several_units" in shell.type(verify, status=1)
    user.paddock("agent", "-w", "brisk-meadow", "Fix the failing test")
    assert user.json("status")["check"]["result"] == "passed"
    assert "passed" in shell.type(verify)
    assert user.json("status")["draft"]["tree"][:12] in shell.type(receipt)

    [(command, sample)] = block("docs/commands.md", "jq").transcript()
    assert shell.type(command) == sample

    sample = json.loads(block("docs/events.md", "item.delta").text)
    event = next(each for each in user.events() if each["type"] == sample["type"])
    assert event["message"]["item_kind"] == sample["message"]["item_kind"]
    event["message"].pop("metadata", None)  # The page goes on to tell of that.
    assert shape(event) == shape(sample)


def test_a_branch_of_a_remote_is_synced_and_pushed_with_its_check(user, published, shell):
    user.write(user.home / "bin/gh", '#!/bin/sh\necho "$@" >~/asked; echo https://a.test/7', "755")
    shell.type("PATH=~/bin:$PATH")
    remote = {"git@example.com:acme/app.git": published.url}
    work, sync, push = block("docs/git.md", "--repo").commands(remote)
    shell.type(work)
    theirs = published.commit("echo theirs > notes.txt")
    shell.type(sync)
    assert user.inside("fix", "cat notes.txt; echo >> test_durations.py", "--keep") == "theirs\n"
    user.approve("fix", "--check", "make test")
    user.verify("fix")
    assert "Pull request: https://a.test/7" in shell.type(push)
    assert published.git("rev-parse", "fix/parser^") == theirs
    assert FIX in published.git("show", "fix/parser")
    asked = (user.home / "asked").read_text()
    assert "--head=fix/parser" in asked and "make test" in asked

    def plain(trailers):
        return re.sub(r"=[\w.-]+|[\d.]+(?= s\))", "", trailers).strip()

    sample = block("docs/checks.md", "Paddock-Check").filled({"npm test": "make test"})
    assert plain(published.git("log", "-1", "--format=%(trailers)", "fix/parser")) == plain(sample)


def test_answers(user, durations, fixer, shell):
    agree, refuse, choose = block("docs/agents.md", "paddock answer").commands({"WS": "trial"})
    steps = [write("agreed", ""), write("refused", ""), ask("Which?", "Red", "Blue")]
    fixer.script["Go"] = steps
    user.paddock("agent", "--name", "trial", "--ask", "Go", status=4)
    for answer in agree, refuse, choose:
        until(lambda: user.json("status")["waiting"], "the next request")
        shell.type(answer)
    until(lambda: not user.json("status")["working"], "the turn's end")
    assert user.draft("trial") == {"agreed": "added"}
    *_, refusal, _, choice = map(json.dumps, fixer.requests[-1].body["messages"])
    assert "use the Makefile" in refusal and "Blue" in choice and "Red" not in choice


def test_a_host_is_refused_and_then_allowed(user, site):
    def screen(command):
        shown = user.on_terminal("sh", "-c", f"{command}; true", env={"NO_COLOR": "1"})
        return shown.decode().replace("\r", "")

    user.new("--name", "trial", "--empty", "--no-network")
    page = block("docs/network.md", "paddock allow")
    (fetch, refusal), (allow, consent) = page.transcript({"example.com": site.name})
    # Two programs share the terminal, and curl writes its line a byte at a time.
    complaint, notice = refusal.splitlines(keepends=True)
    before, found, after = screen(fetch).partition(notice)
    assert (found, before + after) == (notice, complaint)
    assert screen(allow) == consent
    assert screen(fetch) == "hello\n"


@pytest.mark.only_full
def test_a_failed_setup_is_retried(user, site, shell):
    allow, replace = block("docs/workspaces.md", "retry").commands({"files.example.com": site.name})
    user.write("package.json", "{}")
    for cure, setup, made in [
        (allow, f"curl -fso fetched https://{site.name}", "fetched"),
        (replace, "false", "package-lock.json"),
    ]:
        user.paddock("new", "--name", "trial", "--setup", setup, status=1)
        assert user.json("status", "trial")["state"] == "error"
        shell.type(cure)
        user.inside("trial", f"test -s {made}")
        user.paddock("rm", "trial", "--force")


def test_credits_and_a_budget(user, durations, fixer, shell):
    balance, work, extend, usage = block("docs/credits.md", "--budget").commands()
    shell.type(balance)
    assert user.json("credits")["balance"] == 50
    user.configure(prices={"claude-*": "0 1000"})
    fixer.output_tokens = 1000  # So a call costs a dollar, and the fix takes three.
    assert "credits extend trial" in shell.type(work, status=1)
    assert user.json("status", "trial")["waiting"]
    shell.type(extend)
    status = user.json("status", "trial")
    assert (status["budget_usd"], status["waiting"]) == (4, [])
    head, row = (line.split(",") for line in shell.type(usage).splitlines())
    spent = dict(zip(head, row, strict=True))
    assert (spent["user"], spent["model_calls"], float(spent["cost_usd"])) == ("local", "2", 2)


@pytest.mark.only_full
def test_previews(user, ports, shell):
    user.write("app.py", APP)
    user.write("package.json", '{"scripts": {"dev": "python3 app.py"}}')
    user.new("--name", "trial")
    chosen, given, live, stop = block("docs/previews.md", "--live").commands()

    def visit(command):
        tab = enter(re.findall(LINK, shell.type(command))[-1])
        assert "the app" in tab.get("/")
        return tab, user.json("preview", "--output")

    assert "package.json" in visit(chosen)[1]["chosen_because"]
    assert visit(given)[1]["chosen_because"] is None
    tab, _ = visit(live)
    user.inside("trial", "echo later > note", "--keep")
    until(lambda: tab.get("/file?note") == "later\n", "the preview to follow the draft")

    [forward] = block("docs/previews.md", "--forward").commands()
    [url] = re.findall(LINK, shell.start(forward, LINK))
    assert f"# {url}," in forward and Tab(url[:-1]).get("/file?note") == "later\n"
    shell.type(stop)
    assert user.json("preview", "--list") == []


def test_open_starts_a_browser_that_is_signed_in(user, ports, shell):
    user.write(user.home / "browser", '#!/bin/sh\necho "$1" >~/next && mv ~/next ~/visited', "755")
    shell.type("export BROWSER=~/browser")
    [command] = block("docs/web.md", "paddock open").commands()
    shell.start(command, "/signin/")
    until((user.home / "visited").exists, "the browser")
    url = "http://127.0.0.1:8000"
    shell.type(f'curl -fsS -c jar -H "Origin: {url}" -X POST "$(cat ~/visited)"')
    assert json.loads(shell.type(f"curl -fsS -b jar {url}/v1/me"))["user"] == "local"


class Table:
    """The README's commands, each of which must be taken once."""

    def __init__(self):
        rows = manual.prose("README.md").partition("| To | Run |\n")[2].partition("\n\n")[0]
        cells = re.findall(r"^\|.*? \| (.*)", rows, re.MULTILINE)
        self.left = {command for cell in cells for command in cell.split("`")[1::2]}

    def take(self, command, placeholders=None):
        self.left.remove(command)
        filled = manual.Block("README.md", 0, "", command).filled(placeholders)
        return filled if filled.startswith("paddock") else f"paddock {filled}"


@pytest.mark.only_full
def test_the_readmes_table(user, durations, fixer, published, terminal, ports, shell):
    table = Table()
    take = table.take
    assert "Usage: paddock COMMAND" in shell.type(take("paddock --help"))
    assert re.search(r"^ *ok .*sandbox", shell.type(take("paddock doctor")), re.MULTILINE | re.I)
    assert "FAILED (failures=1)" in shell.type(take("paddock run -- make test"), status=2)
    assert user.json("ls") == []

    fixer.script["Add a page"] = [write("index.html", "<h1>Durations</h1>")]
    user.paddock("agent", "--name", "trial", "Fix the failing test")
    shell.type(take('paddock agent -w NAME "..."', {"NAME": "trial", "...": "Add a page"}))
    assert "The units now add up." in json.dumps(fixer.requests[-1].body)

    shell.type(take("paddock env set --check CMD", {"CMD": "'make test'"}))
    shell.type(take("env approve"))
    assert "passed" in shell.type(take("verify"))
    assert "make test" in shell.type(take("receipt"))
    link = re.findall(LINK, shell.type(take("paddock preview")))[-1]
    assert enter(link).get("/") == "<h1>Durations</h1>"
    [link] = re.findall(r"\S+/signin/\S+", shell.start(take("paddock open"), "/signin/"))
    assert "for local" in user.run("curl", "-fsS", link).stdout

    terminal.open(*take("paddock").split()[1:])
    terminal.expect("trial")
    terminal.say("/diff")
    terminal.expect(FIX.strip())
    terminal.leave()

    values = {"URL": published.url, "...": "Fix the parser"}
    shell.type(take('paddock agent --repo URL --branch fix "..."', values))
    [name] = {each["workspace_name"] for each in user.json("ls")} - {"trial"}
    pushed = shell.type(take("paddock push NAME --pr", {"NAME": name}))
    assert "compare/main...fix" in pushed and FIX in published.git("show", "fix")

    user.env["PATH"] += f":{user.installation.agents}"
    fixer.script["Say hello"] = [Reply("Greetings from inside.")]
    terminal.open(*take("paddock attach").split()[1:])
    terminal.expect("Claude Code")
    terminal.expect("bypass permissions")
    terminal.say("Say hello")
    terminal.expect("Greetings from inside.")
    terminal.leave()

    shell.type(take("paddock config set --project harness codex"))
    assert user.paddock("config", "get", "harness").stdout == "codex\n"
    user.paddock("config", "get", "harness", cwd=user.home, status=1)

    assert table.left == {'paddock agent --provider docker "..."'}, "test_docker.py runs that one"


@pytest.mark.only_full
@pytest.mark.timeout(1800)
def test_paddock_builds_and_tests_itself(user):
    suite, unit, inside = block("docs/development.md", "tests/run").commands()
    # The first would start this suite again, so it is only seen to choose some tests.
    file, word = re.search(r"tests/run (\S+) -k (\w+)", suite).groups()
    assert re.search(rf"def test_\w*{word}", (TOP / "tests/e2e" / file).read_text())

    ran = subprocess.check_output(["bash", "-c", unit], cwd=TOP, text=True)
    assert {name.split("/")[1] for name in re.findall(r"^ok \d+ (\S+)", ran, re.M)} == {"link"}

    def source_only(entry):
        return None if entry.name in ("./build", "./.git", "./web/node_modules") else entry

    with tarfile.open(fileobj=(sources := BytesIO()), mode="w") as archive:
        archive.add(TOP, ".", filter=source_only)
    user.run("tar", "-x", input=sources.getvalue())
    user.patience = 1700
    assert re.search(r"^Ok: +[1-9].*^Fail: +0", user.sh(inside), re.MULTILINE | re.DOTALL)
