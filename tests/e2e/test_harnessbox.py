"""The routes, bodies and streams that a client written for HarnessBox expects."""

import base64
import json
import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from driver import KEY, until
from git_server import TOKEN, GitHost
from scripted_model import Reply, bash, write
from server import Server, frames

pytestmark = pytest.mark.only(files="layers", streams="pass")
CREATE = "/v1/workspaces/create"
W = "/v1/workspaces/ws"
DONE = {"data": "[DONE]"}


@pytest.fixture
def host(user):
    with GitHost(user, "host") as host:
        yield host


@pytest.fixture
def remote(host):
    return host.repository("app", "echo first > README")


def git_of(remote, **more):
    return {"repo_url": remote.url, "credentials": {"type": "token", "token": TOKEN}, **more}


def route(workspace):
    return f"/v1/workspaces/{workspace['workspace_id']}"


def settled(client, workspace, after=0):
    """Follows its events until it is no longer starting, and returns it as it then is."""
    with client.open("GET", f"{route(workspace)}/events?after={after}") as response:
        for frame in frames(response):
            state = frame["data"]["message"].get("metadata", {}).get("runtime_state")
            if state not in (None, "starting"):
                break
    now = client.get(route(workspace))
    assert now["state"] == state
    return now


def started(client, **body):
    workspace = settled(client, client.post(CREATE, body, status=202))
    assert workspace["state"] == "active", workspace["error_message"]
    return workspace


def say(client, path, prompt, **more):
    *events, last = client.stream("POST", f"{path}/prompt", {"prompt": prompt, **more})
    assert last == DONE
    return [frame["data"] for frame in events]


class Shapes:
    """Checks answers against the server's own document."""

    def __init__(self, server):
        self.components = server.operator.get("/openapi.json")["components"]

    def check(self, name, *values):
        assert values
        schema = {"$ref": f"#/components/schemas/{name}", "components": self.components}
        for value in values:
            jsonschema.Draft202012Validator(schema).validate(value)


def test_the_sequence_of_the_hbox_client(user, model, server):
    client, shapes = server.person("dev"), Shapes(server)
    harnesses = client.get("/v1/harnesses")
    names = [each["name"] for each in harnesses]
    assert names == sorted(names) and "claude-code" in names
    body = {"provider": "e2b", "api_key": "unused", "harness": "builtin", "template": "claude"}
    body |= {"env_vars": {"COLOR": "a=b", "ANTHROPIC_API_KEY": "theirs"}, "sandbox_timeout": 1800}
    body |= {"setup_script": "echo $COLOR > /tmp/set", "session_timeout": 77, "git": None}
    made = client.post(CREATE, body | {"skip_permissions": True, "cwd": None}, status=202)
    assert (made["state"], made["error_message"]) == ("starting", None)
    assert (made["session_id"], made["runtime_state"]) == (made["workspace_id"], "starting")

    workspace, path = settled(client, made), route(made)
    expected = {"state": "active", "harness": "builtin", "provider": "native", "idle_seconds": 77}
    expected |= {"branch": "", "remote": "", "project_id": None, "file_system_path": None}
    assert workspace | expected == workspace and workspace["env"] == ["COLOR"]
    assert client.inside(made["workspace_id"], "cat /tmp/set; ls -A") == "a=b\n.git\n"

    model.script["Greet"] = [write("hi.txt", "hi"), Reply("Done.")]
    events = say(client, path, "Greet", harness="builtin", conversation_id=None, attachments=[])
    assert (events[0]["type"], events[-1]["type"]) == ("user.prompt", "turn.ended")
    assert client.post(f"{path}/resume", status=409)["code"] == "CONFLICT"
    assert client.post(f"{path}/pause")["state"] == "paused"
    client.post(f"{path}/pause", status=409)
    assert client.post(f"{path}/resume")["state"] == "active"
    (listed,) = client.get("/v1/workspaces")
    assert listed["total_cost_usd"] == events[-1]["message"]["cost_usd"] > 0
    shapes.check("Harness", *harnesses)
    shapes.check("Workspace", made, workspace, listed, client.get(path))
    shapes.check("Event", *events)


def test_a_clone_follows_the_branch_rule_in_both_bodies(user, server, remote):
    client = server.operator
    tip = remote.commit("echo second > README")
    remote.commit("echo feature > README", "feature")
    first = started(client, git=git_of(remote))
    assert (first["branch"], first["base_branch"]) == (first["workspace_name"], "main")
    assert (first["remote"], first["base_commit"]) == (remote.url, tip)
    script = "git rev-list --count HEAD; git branch --show-current; echo new > new"
    assert client.inside(first["workspace_id"], script, keep=True).split() == ["1", first["branch"]]
    client.post(f"{route(first)}/push")
    assert remote.git("show", f"{first['branch']}:new") == "new"

    named = git_of(remote, branch="main", clone_dir_name="app", clone_depth=None)
    one, other = started(client, git=named), started(client, git=named)
    assert one["branch"] == other["branch"] == "app" and route(one) != route(other)
    script = "pwd; git rev-list --count HEAD"
    assert client.inside(one["workspace_id"], script) == "/workspace/app\n2\n"

    legacy = {"remote": remote.url, "branch": "feature", "auth_token": TOKEN}
    ignored = {"session_id": "mine", "workspace_id": "mine", "project_id": "made-up"}
    old = settled(
        client, client.post("/v1/workspaces", {"workspace": legacy} | ignored, status=202)
    )
    assert (old["state"], old["branch"], old["base_branch"]) == ("active", "feature", "feature")

    taken = client.post(CREATE, {"git": git_of(remote, clone_dir_name="feature")})
    assert "a branch called feature already" in settled(client, taken)["error_message"]
    own = {"repo": remote.url, "branch": "mine", "git_token": TOKEN}
    made, again = client.post(CREATE, own), client.post(CREATE, own)
    assert again["pooled"] and route(again) == route(made)
    secret = TOKEN.encode()
    assert not [file for file in user.state.glob("paddock.db*") if secret in file.read_bytes()]


def test_a_failed_start_is_an_error_that_can_be_retried(user, server, remote):
    client = server.operator
    body = {"name": "ws", "git": git_of(remote, credentials=None), "setup_script": "exit 7"}
    made = client.post(CREATE, body, status=202)
    logged, last = client.stream("GET", f"{W}/events")
    why = client.get(W)["error_message"]
    assert "credentials" in why and logged["data"]["message"]["metadata"]["error_message"] == why
    flat = {"runtime_state": "error", "error_message": why}
    assert last == {"event": "message", "data": {"event_type": "runtime.state", "metadata": flat}}
    refusal = client.post(f"{W}/prompt", {"prompt": "Hi"}, status=409)["detail"]
    assert (refusal["error"], refusal["runtime_state"]) == ("SESSION_NOT_ACTIVE", "error")
    for verb in "fork", "verify", "push", "sync", "keep", "environment/propose":
        client.post(f"{W}/{verb}", status=409)
    client.get(f"{W}/diff", status=409)
    assert "error" in user.paddock("status", "ws").stdout
    assert "credentials" in user.refused("retry", "ws")
    started(client, git=git_of(remote))
    user.paddock("gc")
    server.person("dev").post(f"{W}/retry", status=403)

    after = len(user.events("ws"))
    again = client.post(f"{W}/retry", {"git_token": TOKEN}, status=202)
    assert (again["state"], again["error_message"]) == ("starting", None)
    assert "exit 7" in settled(client, made, after)["error_message"]
    client.post(f"{W}/retry", {"setup": ["true"]}, status=202)
    assert client.inside("ws", "cat README") == "first\n"
    client.post(f"{W}/retry", status=409)


def test_what_needs_no_network_is_refused_at_once(user, server, remote):
    member, git = server.person("dev"), git_of(remote)
    for body, status, field in [
        ({"git": git | {"clone_depth": 0}}, 400, "git.clone_depth"),
        ({"git": git | {"clone_dir_name": "a/b"}}, 400, "git.clone_dir_name"),
        ({"git": git | {"branch": "a..b"}}, 400, "git.branch"),
        ({"git": git | {"brunch": "x"}}, 422, "git.brunch"),
        ({"git": git, "repo": remote.url}, 422, "git.repo_url"),
        ({"git": git, "security_policy": {"deny_netwrok": True}}, 400, "security_policy"),
        ({"git": git, "template": "nothing"}, 404, "template"),
        ({"git": git, "harness": "nobody"}, 400, "harness"),
        ({"project_id": "nothing"}, 404, "project_id"),
    ]:
        assert server.operator.post(CREATE, body, status=status)["field"] == field
    for name in "file_system", "mount":
        member.post(CREATE, {name: {"source": str(user.cwd)}}, status=403)
    assert not server.operator.get("/v1/workspaces") and not user.leftovers()

    user.write("data/rows.csv", "1,2")
    mounted = started(server.operator, name="ws", file_system={"source": f"{user.cwd}/data"})
    assert mounted["file_system_path"] == "/workspace/data"
    assert server.operator.inside("ws", "! touch data/new && cat data/rows.csv") == "1,2"


def test_a_prompt_and_a_command_wait_for_the_start(user, model, server):
    client = server.operator
    user.sh("mkdir gate")
    script = "until test -e /gate/open; do sleep 0.01; done; touch /tmp/ready"
    body = {"name": "ws", "setup_script": script, "mount": [f"{user.cwd}/gate:/gate"]}
    client.post(CREATE, body)
    model.script["Hi"] = [Reply("Hello.")]
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(say, client, W, "Hi", harness="builtin")
        command = pool.submit(client.inside, "ws", "ls /tmp/ready")
        until(lambda: user.notes("ws", "command.started"))
        client.post(f"{W}/pause", status=409)
        client.post(f"{W}/retry", status=409)
        assert client.get(W)["state"] == "starting" and not model.requests and not command.done()
        user.sh("touch gate/open")
        assert command.result() == "/tmp/ready\n" and turn.result()[-1]["type"] == "turn.ended"


def hang(server, host, remote, name, phase):
    """A workspace that stays in that phase of its start."""
    host.is_silent, asked = phase == "clone", len(host.requests)
    origin = {"git": git_of(remote)} if phase == "clone" else {"setup_script": "exec sleep 600"}
    made = server.operator.post(CREATE, {"name": name, **origin}, status=202)
    if phase == "clone":
        until(lambda: len(host.requests) > asked)
    else:
        until(lambda: server.user.notes(name, "command.started"))
    return made


@pytest.mark.parametrize("phase", ["clone", "setup"])
def test_delete_and_stop_end_a_start(user, server, host, remote, phase):
    client = server.operator
    hang(server, host, remote, "ws", phase)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.post, f"{W}/exec", {"argv": ["true"]}, status=409)
        assert client.post(f"{W}/stop", status=204) is None
        waiting.result()
    told = [
        frame["data"].get("message", frame["data"]) for frame in client.stream("GET", f"{W}/events")
    ]
    states = [each["metadata"].get("runtime_state") for each in told]
    assert [state for state in states if state] == ["dead", "dead"]
    refusal = client.post(f"{W}/prompt", {"prompt": "Hi"}, status=409)["detail"]
    assert (refusal["error"], refusal["runtime_state"]) == ("SESSION_NOT_ACTIVE", "dead")
    client.call("DELETE", W, status=204)

    hang(server, host, remote, "ws", phase)
    with client.open("GET", f"{W}/events") as events:
        client.call("DELETE", W, status=204)
        assert list(frames(events))[-1]["data"]["metadata"]["runtime_state"] == "dead"
    client.get(W, status=404)
    if phase == "setup":  # The project's repositories stay, as after any `rm`.
        user.paddock("gc")
    until(lambda: not user.leftovers(), "all of it to be gone")


@pytest.mark.parametrize("end", ["kill_engine", "stop_engine"])
def test_a_start_that_the_engine_does_not_outlive_can_be_retried(user, host, remote, end):
    with Server(user) as server:
        hang(server, host, remote, "other", "setup")
        hang(server, host, remote, "ws", "clone")
        if end == "kill_engine":
            host.released.set()  # Or git would wait for its answer.
        getattr(user, end)()
        server.process.wait()
    host.is_silent = False
    with Server(user) as server:
        client = server.operator
        assert [each["state"] for each in client.get("/v1/workspaces")] == ["error", "error"]
        assert "the engine stopped" in client.get("/v1/workspaces/other")["error_message"]
        client.post(f"{W}/retry", {"git_token": TOKEN}, status=202)
        client.post("/v1/workspaces/other/retry", {"setup": ["true"]}, status=202)
        assert client.inside("ws", "cat README") + client.inside("other", "echo") == "first\n\n"


@pytest.mark.only_full
def test_one_person_has_only_so_many_starting(server, host, remote):
    host.is_silent = True
    made = [server.operator.post(CREATE, {"git": git_of(remote)}) for _ in range(64)]
    assert len({each["branch"] for each in made}) == len(made)
    server.operator.post(CREATE, status=429)
    server.person("dev").new("ws")
    server.operator.call("DELETE", route(made[0]))
    started(server.operator)


def test_delete_never_loses_a_draft_by_accident(user, server):
    client = server.operator
    client.new("ws")
    client.post(f"{W}/files", {"path": "work.txt", "content": "precious", "keep": True})
    assert "neither applied" in client.call("DELETE", f"{W}?force=false", status=409)["detail"]
    client.call("DELETE", W, status=204)
    assert "force=true" in client.get(W, status=404)["detail"] and not client.get("/v1/workspaces")
    (kept,) = client.get("/v1/workspaces?deleted=true")
    assert (kept["state"], kept["sandbox"], kept["draft_state"]) == ("dead", "none", "pending")
    assert "+precious" in user.paddock("diff", "ws").stdout
    client.post(f"{W}/fork", {"name": "saved"})
    client.call("DELETE", f"{W}?force=true", status=204)
    assert [each["workspace_name"] for each in client.get("/v1/workspaces")] == ["saved"]
    assert [each["workspace_name"] for each in user.json("ls")] == ["saved"]


def test_conversations_have_titles_and_histories_of_their_own(user, model, server):
    client, long = server.person("dev"), "Réponds " * 10
    workspace = client.new("ws")
    made = client.post(f"{W}/conversations", {"harness": "claude-code"}, status=201)
    first, second = made["conversation_id"], str(uuid.uuid4())
    assert (made["title"], made["workspace_id"]) == (None, workspace)
    one = f"{W}/conversations/{first}"
    assert client.call("PATCH", one, {"harness": "builtin"})["agent_type"] == "builtin"
    client.call("PATCH", one, {"harness": "nobody"}, 422)
    client.call("PATCH", f"{W}/conversations/{second}", {"harness": "builtin"}, 404)

    model.script |= {long: [Reply("Oui.")], "Again": [Reply("Yes.")]}
    say(client, W, long, harness="claude-code", conversation_id=first)
    say(client, W, "Again", harness="builtin", conversation_id=second)
    say(client, W, "Again", harness="builtin", conversation_id=first)
    client.call("PATCH", one, {"harness": "claude-code"}, 409)
    listed = client.get(f"{W}/conversations")
    titles = {each["conversation_id"]: each["title"] for each in listed["conversations"]}
    assert titles == {first: long[:50], second: "Again"}
    Shapes(server).check("Conversations", listed)
    outsider = server.person("outsider", team="theirs")
    outsider.new("ws")
    outsider.post(f"{W}/prompt", {"prompt": "Again", "conversation_id": first}, status=409)
    assert client.get(f"{W}/conversations") == listed

    def history(query, headers=None):
        return [
            frame["data"] for frame in client.stream("GET", f"{W}/history?{query}", None, headers)
        ]

    everything = user.events("ws")
    assert history("") == everything and history("after_sequence=2&limit=3") == everything[2:5]
    assert history("after_sequence=1&limit=1", {"Last-Event-ID": "4"}) == everything[4:5]
    its_own = [event for event in everything if event["message"]["session_id"] == second]
    assert history(f"conversation_id={second}&limit=2") == its_own[:2] != []
    assert history("conversation_id=nothing") == []
    file = client.send("GET", f"{W}/events.jsonl")
    assert [json.loads(line) for line in file.body.splitlines()] == everything
    assert file.headers["content-type"] == "application/x-ndjson"
    assert f"{workspace}-events.jsonl" in file.headers["content-disposition"]


def test_a_prompt_takes_attachments_and_permissions(user, model, server):
    client = server.operator
    client.new("ws", harness="builtin", skip_permissions=False)
    model.script["Go"] = [
        bash("touch /tmp/no"),
        bash("cp ~/attachments/*/a /tmp/yes"),
        Reply("Ok."),
    ]
    body = {"prompt": "Go", "attachments": [{"filename": "a", "data_b64": "aGk="}]}
    answers = [{"behavior": "deny"}, {}]
    with client.open("POST", f"{W}/prompt", body) as response:
        for frame in frames(response):
            if frame != DONE and frame["data"]["type"] == "permission.requested":
                request = {"request_id": frame["data"]["message"]["metadata"]["request_id"]}
                client.post(f"{W}/permission", request | {"behavior": "perhaps"}, status=422)
                assert client.post(f"{W}/permission", request | answers.pop(0)) == {"status": "ok"}
    assert not answers and client.inside("ws", "test ! -e /tmp/no; cat /tmp/yes") == "hi"
    client.post(f"{W}/permission", request, status=400)
    assert "permission.requested" not in [each["type"] for each in say(client, W, "Go", ask=False)]

    heavy = [{"filename": "big", "data_b64": "AAAA" * (1 << 20)}] * 3 + body["attachments"]
    heavy += [{"filename": "last", "data_b64": "AAAA" * (1 << 19)}]
    assert client.post(f"{W}/prompt", body | {"attachments": heavy}, status=413)["field"]
    client.post(f"{W}/prompt", {"prompt": "Go", "harness": "nobody"}, status=422)


def test_files_go_in_and_out_exactly(user, server):
    client, files = server.person("dev"), f"{W}/files"
    client.new("ws")
    data = random.Random(1).randbytes(1 << 20)
    body = {"path": "new/deep/a b.bin", "content_b64": base64.encodebytes(data).decode()}
    assert client.post(files, body, status=204) is None
    assert client.send("GET", f"{files}?path=/workspace/new/deep/a%20b.bin").body == data
    client.inside("ws", "echo old > run; chmod 755 run; ln -s new/deep link; mkdir empty; mkfifo p")
    for path, content in ("run", "echo né"), ("link/nothing", ""):
        client.post(files, {"path": path, "content": content})
        assert client.send("GET", f"{files}?path={path}").body == content.encode()
    assert client.inside("ws", "./run") == "né\n" and user.draft("ws") == {}

    folder = client.get(f"{W}/folder")
    Shapes(server).check("Folder", folder)
    assert [(each["name"], each["type"]) for each in folder["entries"]] == [
        (".git", "folder"), ("empty", "folder"), ("link", "link"),
        ("new", "folder"), ("p", "other"), ("run", "file"),
    ]  # fmt: skip
    assert client.get(f"{W}/folder?path=link")["entries"][0]["size"] == len(data)
    for path, reading, writing in [
        ("empty", 400, 400), ("p", 400, 400), ("run/below", 400, 400), ("/", 400, 400),
        ("/usr/nothing", 404, 403),
    ]:  # fmt: skip
        assert client.get(f"{files}?path={path}", status=reading)["field"] == "path"
        client.post(files, {"path": path, "content": ""}, status=writing)
    for wrong in {}, {"content": "", "content_b64": ""}, {"content_b64": "not base64!"}:
        client.post(files, {"path": "x", **wrong}, status=422)
    client.post(f"{W}/stop")
    client.post(files, body, status=409)


def test_a_project_fills_what_a_new_workspace_leaves_out(user, server, remote):
    client = server.operator
    remote.commit("echo develop > README", "develop")
    policy = {"denied_tools": ["WebFetch"]}
    settings = {"default_harness": "builtin", "session_timeout": 70, "security_policy": policy}
    body = {"name": " App ", "remote": remote.url, "workspace_settings": settings}
    project = client.post("/v1/projects", body, status=201)
    path = f"/v1/projects/{project['project_id']}"
    assert (project["name"], project["default_branch"]) == ("App", "main")
    assert project["workspace_settings"] | settings == project["workspace_settings"]
    assert client.get("/v1/projects") == [project] == [client.get(path)]
    Shapes(server).check("Project", project)
    client.post("/v1/projects", body, status=409)
    secret = remote.url.replace("//", "//me:hush@")
    for wrong in {"name": " "}, {"remote": secret}, {"workspace_settings": {"sandbox_timeout": 1}}:
        assert "hush" not in str(client.call("PATCH", path, wrong, 422))
    outsider = server.person("outsider", team="theirs")
    outsider.get(path, status=404)
    outsider.post(CREATE, {"project_id": project["project_id"]}, status=404)

    using = {"project_id": project["project_id"], "git_token": TOKEN}
    first = started(client, **using, session_timeout=80)
    assert (first["harness"], first["idle_seconds"], first["policy"]) == ("builtin", 80, policy)
    assert (first["project_id"], first["base_branch"]) == (project["project_id"], "main")
    changed = client.call("PATCH", path, {"workspace_settings": {"provider": "e2b"}})
    assert changed["name"] == "App" and changed["updated_at"] > project["updated_at"]
    second = started(client, **using, branch="develop")
    assert (second["branch"], second["policy"]) == ("develop", None)
    for workspace in first, second:
        client.call("DELETE", path, status=409)
        client.call("DELETE", route(workspace), status=204)
    client.call("DELETE", path, status=204)
    assert client.get("/v1/projects") == []


def test_the_server_says_what_it_offers(user, model, repo, server):
    viewer = server.person("viewer", "viewer")
    assert viewer.get("/v1/providers") == [{"name": "native", "default": True}]
    guards = {each["name"]: each for each in viewer.get("/v1/guards")}
    assert "core" not in guards and guards["aws"]["read_deny_count"] > 0
    name = viewer.get("/v1/workspace/name")["name"]
    server.operator.new(name, security_policy={"credential_guards": list(guards)})
    assert server.operator.inside(name, "ls") == ""
    status = viewer.get("/v1/credentials/status")
    probes = {each["name"]: each["available"] for each in status["probes"]}
    assert probes == {"ANTHROPIC_API_KEY": True, "OPENAI_API_KEY": False} and KEY not in str(status)

    detect = f"/v1/workspace/detect?path={repo}"
    server.operator.get(detect, status=400)
    user.sh("git remote add origin https://me:hush@git.test/app.git")
    found = {"remote": "https://me@git.test/app.git", "default_branch": "main", "name": "project"}
    assert server.operator.get(detect) == found
