"""`paddock mcp`, for an agent outside. test_mcp.py has the server that one inside is given."""

import base64
import json
import re
import signal
import subprocess

import pytest

import manual
from driver import KEY, PATIENCE, SLEEPERS, fingerprint, is_running, read_until, until
from mcp_client import McpClient, call
from scripted_model import Reply
from test_mcp import await_check_command, checks, request, tool

pytest_plugins = ["git_fixtures", "remote_fixtures"]
pytestmark = pytest.mark.only(identity="rootless", files="layers", streams="pass")

WS = {"workspace": "ws"}
STUBBORN = "trap '' TERM; setsid sleep 300 & sleep 300"
MAKEFILE = "test:\n\tgrep mended src/main.py\n"


@pytest.fixture
def mcp(user, repo):
    with McpClient(user) as client:
        yield client


@pytest.fixture(params=["local", "server"])
def either(request, user):
    if request.param == "local":
        yield request.getfixturevalue("mcp")
    else:
        with McpClient(request.getfixturevalue("dev")) as client:
            yield client


def drafted(facts):
    return {file["path"]: file["status"] for file in facts["draft"]}


def sleepers(user):
    return len(user.inside("ws", SLEEPERS).split())


@pytest.mark.only()  # In every variation, with --full.
def test_every_tool_does_its_part_of_the_main_job(either):
    mcp, user = either, either.user
    user.write("Makefile", MAKEFILE)
    before = fingerprint(user.cwd)
    config = manual.block("docs/mcp.md", "mcpServers").filled({"/path/to/project": user.cwd})
    mcp.connect(cwd="/", **json.loads(config)["mcpServers"]["paddock"])
    assert mcp.names() == []
    assert "make test" in mcp.facts("create_workspace", name="ws")["environment"]
    entries = mcp.facts("list_files", **WS, path="src")["entries"]
    assert entries == [{"name": "main.py", "type": "file", "size": 15}]
    assert mcp.texts("read_file", **WS, path="src/main.py") == ['print("hello")\n']
    assert "The draft is empty" in mcp.texts("diff", **WS)[0]
    failed = mcp.facts("verify", **WS)
    assert failed["result"] == "failed" and "Error 1" in failed["receipt"]

    assert mcp.facts("write_file", **WS, path="src/main.py", content="mended é\n")["kept"] == 1
    ran = mcp.result("run_command", **WS, command="[[ a ]] && echo a; echo b >&2; touch c; exit 3")
    assert ran["structuredContent"] == {"exit_status": 3, "output": "a\nb\n"}
    assert (ran["isError"], ran["content"][0]["text"]) == (False, "a\nb\n[Exit status 3.]")
    kept = mcp.facts("run_command", **WS, command="touch d e.log; cat", keep=True)
    assert kept["kept"] == 1 and kept["left_out"][0]["path"] == "e.log"
    assert drafted(mcp.facts("keep", **WS, paths=[])).keys() == {"c", "d", "src/main.py"}
    assert drafted(mcp.facts("drop", **WS, paths=["c", "d"])) == {"src/main.py": "modified"}
    assert mcp.texts("diff", **WS)[0].endswith('@@\n-print("hello")\n+mended é\n')
    assert mcp.facts("verify", **WS)["result"] == "passed"
    [asked] = mcp.texts("propose_checks", **WS, check=["true"])
    status = mcp.facts("workspace_status", **WS)
    assert status["check_result"] == "passed" and "awaits a person's" in status["environment"]
    assert "`paddock rm ws --force`" in mcp.refused("remove_workspace", **WS)
    assert fingerprint(user.cwd) == before

    user.paddock("apply", "ws")
    assert (user.cwd / "src/main.py").read_text() == "mended é\n"
    user.sh(re.findall("`(.*?)`", asked)[-1])
    mcp.texts("remove_workspace", **WS)
    assert mcp.names() == [] == user.json("ls")


def test_the_tools_are_those_of_the_manual_and_say_what_they_can_harm(mcp):
    mcp.connect()
    tools = {each["name"]: each for each in mcp.run("return client.listTools()")["tools"]}
    table = (
        (manual.TOP / "docs/mcp.md").read_text().partition("## The tools")[2].partition("\n## ")[0]
    )
    rows = [row.split("|")[1:3] for row in table.splitlines() if row.startswith("| `")]
    documented = {
        name: set(re.findall(r"\w+", takes))
        for names, takes in rows
        for name in re.findall(r"\w+", names)
    }
    schemas = {name: each["inputSchema"] for name, each in tools.items()}
    assert {n: set(s["properties"]) - {"workspace"} for n, s in schemas.items()} == documented
    assert schemas["drop"]["required"] == ["workspace", "paths"]
    assert schemas["run_command"]["properties"]["timeout"]["type"] == "number"

    def marked(hint):
        return {name for name, each in tools.items() if each["annotations"][hint]}

    reading = {"list_workspaces", "workspace_status", "read_file", "list_files", "diff"}
    assert marked("readOnlyHint") == reading
    assert marked("destructiveHint") == {"remove_workspace", "run_command", "write_file", "drop"}
    assert "Only the person can approve" in mcp.run("return client.getInstructions()")
    assert mcp.user.engine_pid() is None


def test_it_has_none_of_the_persons_powers(mcp, user):
    mcp.connect("--empty")
    mcp.facts("create_workspace", name="ws", empty=False)
    assert mcp.inside("ws", "ls") == ""

    options = """check setup service mount include env provider image policy repo base branch depth
        dir budget cpus memory disk idle no_network require_check"""
    for name in options.split():
        refusal = mcp.refused("create_workspace", **{name: ["x"]})
        assert f"`paddock mcp --{name.replace('_', '-')}" in refusal
    for name, argument, advice in [
        ("create_workspace", "allow", "`paddock allow "),
        ("create_workspace", "own_login", "--own-login`"),
        ("create_workspace", "push_on_exit", "`paddock push "),
        *(("create_workspace", each, "no argument") for each in ("upload", "git_token", "team")),
        ("remove_workspace", "force", "--force`"),
        ("verify", "repair", "--repair`"),
        ("propose_checks", "as_agent", "no argument"),
        *(("run_command", each, "no argument") for each in ("as_agent", "argv", "terminal")),
    ]:
        needed = {"run_command": {"command": "true"}, "propose_checks": {"check": ["true"]}}
        arguments = ({} if name == "create_workspace" else WS) | needed.get(name, {})
        assert advice in mcp.refused(name, **arguments, **{argument: True})
    for name in "apply", "draft.apply", "draft.push", "environment.approve", "turn.answer":
        error = mcp.attempt(f"await client.callTool({call(name, **WS)})")["error"]
        assert "no such tool" in error and "`paddock apply`" in error
    assert mcp.refused("diff") == '"workspace" is missing'
    assert mcp.refused("run_command", **WS, command=["ls"]) == '"command" must be a string'
    assert len(user.json("ls")) == 1
    user.write("../notes", "the person's")
    mcp.inside("ws", f"ln -s {user.home} link")
    for path in f"{user.home}/notes", f"../..{user.home}/notes", "link/notes":
        assert "No such file" in mcp.refused("read_file", **WS, path=path)
        mcp.result("write_file", **WS, path=path.replace("notes", "planted"), content="")
    assert not (user.home / "planted").exists()

    mcp.texts("propose_checks", **WS, check=["true"])
    assert "`paddock env approve ws`" in mcp.refused("verify", **WS)
    user.paddock("env", "set", "ws", "--check", "false")
    assert "cannot be replaced" in mcp.refused("propose_checks", **WS, check=["true"])


def test_an_empty_workspace_is_no_way_round_a_refused_mount(mcp, user):
    user.sh("mkdir -p ../code && git clone -q . ../code/app")
    code = user.cwd.parent / "code"
    mcp.connect("--mount", f"{code}:/code:rw", cwd=code / "app")
    assert "cannot be mounted writable" in mcp.refused("create_workspace")
    mcp.facts("create_workspace", name="ws", empty=True)
    mcp.inside("ws", "test ! -e /code")


def test_a_wrong_option_stops_it_at_the_start(user, repo):
    user.write("../policy.json", '{"denied": []}')
    for options, cause, status in [
        (["--allow", "not a host"], "not a host", 2),
        (["--memory", "2X"], "--memory takes a size", 2),
        (["--provider", "other"], "no provider called", 2),
        (["--env", "OPENAI_API_KEY=made-up"], "never put in a sandbox", 2),
        (["--empty", "--repo", "."], "cannot be combined", 2),
        (["--policy", "../policy.json"], "--policy: ", 2),
        (["--mount", "absent:/data"], "cannot mount", 1),
        (["--repo", "absent"], "no folder absent", 1),
    ]:
        assert cause in user.refused("mcp", *options, status=status)
    user.paddock("mcp", "--repo", "src", "--mount", "src:/data", "--branch", "fix", input=b"")
    assert user.engine_pid() is None


@pytest.mark.only_full
def test_a_host_is_refused_until_the_person_allows_it(site, mcp, user):
    mcp.connect("--empty")
    mcp.facts("create_workspace", name="ws")
    mcp.texts("propose_checks", **WS, check=["true"], host=[site.name])
    fetch = f"curl -fsS -o /dev/null http://{site.name}/"
    [text] = mcp.texts("run_command", **WS, command=fetch)
    assert "[Exit status 0.]" not in text
    user.sh(re.search(r"To allow it: (.*)\]", text)[1])
    mcp.inside("ws", fetch)
    assert mcp.facts("workspace_status", **WS)["network"]["allow"] == [site.name]


def test_it_sees_its_own_workspaces_and_those_that_are_lent(mcp, user):
    private = user.json("new", "--name", "private", "--env", "WORD=mine")["workspace_id"]
    options = ["--env", "WORD=granted", "--check", "true"]
    mcp.connect(*options)
    mcp.facts("create_workspace", name="ws")
    assert "no environment" in mcp.facts("create_workspace", name="bare", empty=True)["environment"]
    assert mcp.inside("bare", "ls; echo $WORD") == "granted\n"
    for text in "private", private, private[:8], "", "../x", "absent":
        assert "--workspace NAME`" in mcp.refused("workspace_status", workspace=text)

    user.paddock("rm", "bare")
    user.new("--name", "bare", "--empty")
    assert "bare has been removed" in mcp.refused("list_files", workspace="bare")
    mcp.inside("ws", "sleep 300 &")
    mcp.connect(*options)
    until(lambda: user.json("status", "ws")["sandbox"] == "frozen", "the pause")
    mcp.facts("list_files", **WS)
    mcp.connect(*options, "-w", private[:8], "-w", "bare")
    until(lambda: user.json("status", "ws")["sandbox"] == "frozen", "the pause after a mere look")
    assert mcp.facts("workspace_status", workspace="bare")["state"] == "active"
    user.paddock("rm", "bare")
    mcp.facts("create_workspace", name="bare", empty=True)
    mcp.texts("remove_workspace", workspace="bare")
    assert mcp.names() == ["private", "ws"]
    assert mcp.inside("ws", SLEEPERS)
    assert mcp.inside("private", "echo $WORD") == "mine\n"
    assert "`paddock rm private`" in mcp.refused("remove_workspace", workspace=private)
    mcp.connect(*options, cwd=user.cwd / "src")
    assert user.json("status", "private")["sandbox"] == "running"
    assert user.notes("private", "command.started")[0]["argv"] == ["sh", "-c", "echo $WORD"]
    assert mcp.names() == []
    mcp.connect()
    assert mcp.names() == []
    assert 'no workspace called "absent"' in user.refused("mcp", "-w", "absent")
    assert "no option --push-on-exit" in user.refused("mcp", "--push-on-exit", status=2)


@pytest.mark.only_full
def test_a_failed_start_is_explained_and_leaves_nothing(mcp, user):
    mcp.connect("--setup", "echo broken; false")
    failure = mcp.refused("create_workspace", name="ws")
    assert "broken" in failure and "paddock retry" not in failure
    mcp.connect("--base", "absent")
    assert "absent" in mcp.refused("create_workspace")
    assert user.json("ls") == []


@pytest.mark.only_full
def test_the_persons_workspace_on_a_branch_is_not_handed_over(remote, mcp, user):
    options = ["--repo", remote.url, "--branch", "fix"]
    user.new("--name", "private", *options)
    user.paddock("pause", "private")
    mcp.connect(*options)
    assert "`paddock mcp --workspace private`" in mcp.refused("create_workspace")
    assert mcp.names() == []
    assert user.json("status", "private")["state"] == "paused"
    user.paddock("rm", "private")
    first, second = mcp.facts("create_workspace"), mcp.facts("create_workspace")
    assert "Nothing was made" in second.pop("note") and second == first


@pytest.mark.only_full
def test_workspaces_are_limited_and_remembered_options_hold(mcp, user):
    user.new("--name", "lent", "--empty")
    user.paddock("config", "set", "env", "WORD=remembered")
    mcp.connect("--empty", "--idle", "0.1", "-w", "lent")
    for _ in range(2):
        made = mcp.run(f"""
            const one = () => client.callTool({call("create_workspace")});
            return Promise.all(Array.from({{ length: 12 }}, one));
        """)
    assert len(mcp.names()) <= 21 and "you may have 20" in json.dumps(made)
    while len(mcp.names()) < 21:  # One that is being recorded counts twice for a moment.
        mcp.facts("create_workspace")
    assert "you may have 20" in mcp.refused("create_workspace")
    user.paddock("rm", mcp.names()[-1])
    mcp.facts("create_workspace", name="ws")
    assert mcp.inside("ws", "echo $WORD") == "remembered\n"


@pytest.mark.only_full
def test_a_servers_roles_hold_after_a_login(server, visitor):
    token = server.person("reader", "viewer").token
    visitor.paddock("login", server.url, input=token.encode())
    server.operator.new("ws")
    with McpClient(visitor) as mcp:
        mcp.connect("-w", "ws")
        assert mcp.facts("workspace_status", **WS)["state"] == "active"
        assert "needs the role member" in mcp.refused("run_command", **WS, command="true")
        assert "needs the role member" in mcp.refused("create_workspace")
        server.stop()
        assert "cannot reach" in mcp.refused("list_workspaces")


def test_commands_and_files_are_bounded_and_guarded(mcp, user):
    user.configure(limits={"command": 1})
    user.write("../policy.json", json.dumps({"denied_bash_patterns": ["git push"]}))
    mcp.connect("--policy", user.home / "policy.json")
    mcp.facts("create_workspace", name="ws")
    late = mcp.facts("run_command", **WS, command="sleep 300")
    assert late["exit_status"] == 124 and "time limit" in late["notes"][0]
    assert "2 seconds at most" in mcp.refused("run_command", **WS, command="true", timeout=3)
    user.configure(limits={"command": 300})
    assert "policy blocked Bash" in mcp.refused("run_command", **WS, command="cd . && git push")
    assert "policy blocked Read" in mcp.refused("read_file", **WS, path=".env")
    assert [note["tool"] for note in user.notes("ws", "policy.blocked")] == ["Bash", "Read"]

    output = mcp.inside("ws", r"seq 20000 | tee long; printf '\0\377'")
    assert re.fullmatch(
        r"1\n.{8190}\n\[\d+ bytes left out\]\n.*\n20000\n\ufffd\ufffd", output, re.S
    )
    text, note = mcp.texts("read_file", **WS, path="long", offset=3, limit=2)
    assert (text, note) == ("3\n4\n", "[It has 20000 lines. Go on with offset 5.]")
    mcp.facts("keep", **WS)
    patch, rest = "", ["offset 1"]
    while rest:
        text, *rest = mcp.texts("diff", **WS, offset=int(re.search(r"offset (\d+)", rest[0])[1]))
        assert len(text) <= 32 << 10
        patch += text
    assert patch.partition("@@")[2] == user.paddock("diff", "ws").stdout.partition("@@")[2]

    data = base64.b64encode(bytes(range(256)) * 6000).decode()
    for path, more in ("/tmp/a/b", {}), ("x.log", {}), (".git/x", {}), ("x", {"keep": False}):
        assert mcp.facts("write_file", **WS, path=path, content="", **more)["kept"] == 0
    assert mcp.facts("write_file", **WS, path="data", content_b64=data)["kept"] == 1
    assert user.draft("ws").keys() == {"long", "data"}
    assert "has 1536000 bytes" in mcp.refused("read_file", **WS, path="data")
    mcp.inside("ws", "cd /tmp; truncate -s 17M huge; mkdir many; cd many; seq 2000 | xargs touch")
    assert "larger than 16 MiB" in mcp.refused("read_file", **WS, path="/tmp/huge")
    assert "No such file" in mcp.refused("read_file", **WS, path="absent")
    listed = mcp.facts("list_files", **WS, path="/tmp/many")
    assert len(listed["entries"]) + listed["entries_not_shown"] == 2000
    assert len(mcp.refused("list_files", workspace="x" * 99999)) <= 32 << 10

    user.paddock("engine", "stop")
    assert mcp.texts("read_file", **WS, path="x.log") == ["[It has 0 lines.]"]


@pytest.mark.only(identity="rootless", files="layers")
@pytest.mark.parametrize(
    "either", ["local", pytest.param("server", marks=pytest.mark.only_full)], indirect=True
)
def test_calls_run_together_report_progress_and_are_cancelled(either):
    mcp, user = either, either.user
    mcp.connect("--check", "sleep 300")
    mcp.facts("create_workspace", name="ws")
    mcp.begin("run_command", **WS, command=STUBBORN)
    until(lambda: len(mcp.inside("ws", SLEEPERS).split()) == 2, "the command")
    mcp.cancel()
    until(lambda: not mcp.inside("ws", SLEEPERS), "its end")

    mcp.begin("verify", **WS)
    progress = mcp.run("""
        while (!state.progress.some((each) => each.message)) await new Promise((go) => setTimeout(go, 50));
        return state.progress;
    """)
    assert progress[-1]["progress"] >= 2 and "heck" in progress[-1]["message"]
    mcp.cancel()
    assert until(lambda: checks(user), "the check's end") == ["inconclusive"]


@pytest.mark.parametrize(
    "ending",
    [
        None,
        signal.SIGTERM,
        *(
            pytest.param(each, marks=pytest.mark.only_full)
            for each in (signal.SIGINT, signal.SIGHUP)
        ),
    ],
)
def test_it_ends_with_nothing_left_running(user, ending):
    user.new("--name", "ws", "--empty", "--check", "sleep 300")
    server = user.start("paddock", "mcp", "-w", "ws", stdin=subprocess.PIPE, bufsize=0)
    server.stdin.write(request(0, "initialize", protocolVersion="2025-06-18"))
    greeting = json.loads(read_until(server.stdout.fileno(), b"\n"))
    assert greeting["result"]["protocolVersion"] == "2025-06-18"
    arguments = WS | {"command": STUBBORN}
    server.stdin.write(request(1, "tools/call", name="run_command", arguments=arguments))
    server.stdin.write(request(2, "tools/call", name="verify", arguments=WS))
    until(lambda: sleepers(user) == 2, "the command")
    await_check_command(user)

    if ending:
        server.send_signal(ending)
    else:
        server.stdin.close()
    assert server.wait(PATIENCE) == 0
    assert (sleepers(user), checks(user)) == (0, ["inconclusive"])
    assert {json.loads(line)["id"] for line in server.stdout.read().splitlines()} == {1, 2}
    assert server.stderr.read() == b""


@pytest.mark.only_full
def test_a_client_that_reads_nothing_cannot_keep_it_from_ending(user):
    server = user.start("paddock", "mcp", stdin=subprocess.PIPE, bufsize=0)
    server.stdin.write(request(1, "tools/list") * 100)
    read_until(server.stdout.fileno(), b"\n")
    server.terminate()
    until(lambda: not is_running(server.pid), "its end", patience=10)
    assert server.wait() == 0


def script_a_mending(user, model):
    user.write("Makefile", MAKEFILE)
    model.script["Mend it"] = [
        Reply("", "mcp__paddock__create_workspace", {"name": "ws"}),
        tool("run_command", **WS, command="sleep 3; echo $((6 * 7)) here"),
        tool("write_file", **WS, path="src/main.py", content="mended\n"),
        tool("verify", **WS),
        Reply("It is mended."),
    ]


def assert_mended(user, model):
    told = json.dumps(model.requests[-1].body)
    assert "42 here" in told and "Paddock check: passed" in told
    assert (user.cwd / "src/main.py").read_text() == 'print("hello")\n'
    user.paddock("apply")
    assert (user.cwd / "src/main.py").read_text() == "mended\n"


@pytest.mark.only_full
def test_claude_code_uses_it_as_the_manual_says(user, repo, model):
    script_a_mending(user, model)
    user.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    user.sh(manual.block("docs/mcp.md", "claude mcp add").text)
    done = user.run("claude", "--print", "Mend it", "--allowedTools", "mcp__paddock")
    assert "It is mended." in done.stdout
    assert_mended(user, model)


@pytest.mark.only_full
def test_codex_uses_it_as_the_manual_says(user, repo, model):
    script_a_mending(user, model)
    settings = f"""
        model_provider = "scripted"
        model_providers.scripted = {{ name = "scripted", base_url = "{model.url}/v1", env_key = "KEY" }}
        features = {{ plugins = false, apps = false, daemon_auto_start = false }}
        {manual.block("docs/mcp.md", "[mcp_servers.paddock]").text}
        env_vars = ["PADDOCK_HOME", "G_SLICE"]
        default_tools_approval_mode = "approve"
    """
    user.write("../.codex/config.toml", settings)
    assert "It is mended." in user.run("codex", "exec", "Mend it", env={"KEY": KEY}).stdout
    assert_mended(user, model)
