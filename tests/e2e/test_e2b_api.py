"""E2B's own SDK against the server. The longer scenes are in e2b_sdk.mjs."""

import base64
import gzip
import json
import struct
import subprocess
import tarfile
from urllib.parse import quote, urlencode

import pytest

from driver import process_field, until
from manual import TOP, block
from node import Node
from server import Client, Server, converse, frames

usual = pytest.mark.only(identity="rootless", files="layers", streams="pass")


def variables(server, token):
    return {"E2B_API_URL": server.url, "E2B_SANDBOX_URL": server.url, "E2B_API_KEY": token}


class Sdk(Node):
    """In its scripts, `kept` lasts from call to call."""

    def __init__(self, server, token):
        env = variables(server, token)
        super().__init__(server.user, "e2b_sdk.mjs", env=env, stderr=subprocess.STDOUT)

    __call__ = Node.run

    def create(self, name, **options):
        self(f"kept.{name} = await Sandbox.create({json.dumps(options)})")
        return self(f"return kept.{name}.sandboxId")


def envelope(message, flags=0):
    text = message if isinstance(message, bytes) else json.dumps(message, indent=2).encode()
    return struct.pack(">BI", flags, len(text)) + text


class Envd:
    """What Python's SDK sends by its source, and what no SDK would."""

    def __init__(self, client, **order):
        made = client.post("/sandboxes", {"templateID": "base", **order}, status=201)
        self.id, self.token = made["sandboxID"], made["envdAccessToken"]
        headers = {"X-Access-Token": self.token, "E2b-Sandbox-Id": self.id}
        self.client = Client(client.server, **headers, **{"E2b-Sandbox-Port": "49983"})

    def unary(self, method, message, status=200):
        headers = {"Content-Type": "application/json", "Content-Encoding": "identity"}
        return self.client.post(f"/{method}", message, status=status, headers=headers)

    def stream(self, method, body, headers=None):
        headers = {"Content-Type": "application/connect+json"} | (headers or {})
        with self.client.open("POST", f"/{method}", body, headers) as response:
            assert response.status == 200
            while head := response.read(5):
                yield json.loads(response.read(struct.unpack(">BI", head)[1]))

    def start(self, script, headers=None, **more):
        process = {"cmd": "/bin/sh", "args": ["-c", script]}
        return self.stream("process.Process/Start", envelope({"process": process, **more}), headers)

    def output(self, script):
        data = (each.get("event", {}).get("data", {}) for each in self.start(script))
        return b"".join(base64.b64decode(each.get("stdout", "")) for each in data).decode()


def states(client):
    return {each["workspace_id"]: each["state"] for each in client.get("/v1/workspaces")}


def test_commands_terminals_and_files(user, server):
    sdk = Sdk(server, server.person("dev", team="ours").token)
    sdk.create("it")
    for scene in "commands", "terminals", "files", "watches", "signatures", "unsupported":
        sdk(f"await {scene}(kept.it)")
    routes = {line["route"] for line in server.log() if line.get("user") == "dev"}
    assert {"/v2/sandboxes", "/process.Process/Start", "/files"} <= routes


@usual
def test_a_sandbox_is_a_workspace_with_a_time_out(user, server):
    user.configure(sandbox={"idle": 1})
    sdk = Sdk(server, server.operator.token.replace("pdk_", "e2b_"))
    busy = sdk("return lives()")
    assert [each["workspace_id"] for each in user.json("ls")] == [busy]
    assert user.inside(busy, "echo $GREETING $HOME") == "hi there /home/user\n"
    assert user.notes(busy, "command.started")[0]["argv"][-1] == "echo $GREETING"

    plain = server.operator.new("plain")
    sdk(f"assert.equal(await Sandbox.kill('{plain}'), false)")
    ends = sdk.create("ends")
    pauses = sdk.create("pauses", timeoutMs=1000, lifecycle={"onTimeout": "pause"})
    wakes = sdk.create("wakes", lifecycle={"onTimeout": "pause", "autoResume": True})
    drafted = sdk.create("drafted")
    user.inside(drafted, "echo work > file", "--keep")
    sdk("await kept.ends.setTimeout(1000)")
    sdk("await kept.wakes.setTimeout(0); await kept.drafted.setTimeout(0)")
    expected = {busy: "active", drafted: "dead"} | dict.fromkeys([plain, pauses, wakes], "paused")
    until(lambda: states(server.operator) == expected, "the time-outs")
    assert user.draft(drafted) == {"file": "added"}
    sdk(f"""
        assert.deepEqual(await ids({{ query: {{ state: ["paused"] }} }}), [["{wakes}", "{pauses}"]]);
        await refused(Sandbox.connect("{ends}"), "SandboxNotFoundError");
        await refused(kept.drafted.getInfo(), "SandboxNotFoundError");
        await refused(sh(kept.pauses, "true"), "SandboxNotRunningError");
        assert.equal(await sh(kept.wakes, "echo up"), "up\\n");
        assert.equal((await kept.wakes.getInfo()).state, "running");
    """)


@usual
def test_roles_teams_egress_room_and_credits(user, site, server):
    user.configure(network={"allow": site.other, "internal": site.intranet})
    owner, viewer = server.person("lead", "owner", "ours"), server.person("eye", "viewer", "ours")
    member, outsider = server.person("dev", team="ours"), server.person("other", "owner", "theirs")
    sdk = Sdk(server, member.token)
    ours = sdk.create("open")
    sdk.create("shut", allowInternetAccess=False)
    sdk.create("named", network={"allowOut": [site.name], "denyOut": ["0.0.0.0/0"]})
    reach = f"for host in {site.name} {site.other}; do curl -s http://$host || echo no; done"
    seen = [sdk(f"return sh(kept.{name}, '{reach}')") for name in ("open", "shut", "named")]
    assert seen == ["no\nhello\n", "no\nno\n", "hello\nno\n"]
    allowed = owner.get("/v1/audit?action=network.allowed")["entries"]
    assert [(each["user"], each["details"]["hosts"]) for each in allowed] == [("dev", [site.name])]

    sdk(f"""
        const [viewer, outsider] = [{{ apiKey: "{viewer.token}" }}, {{ apiKey: "{outsider.token}" }}];
        const internal = {{ network: {{ allowOut: ["{site.intranet}"] }} }};
        await refused(Sandbox.create(internal), "SandboxError", /403.*operator/);
        await refused(Sandbox.create({{ apiKey: "e2b_00" }}), "AuthenticationError");
        assert.equal((await ids(viewer))[0].length, 3);
        await refused(Sandbox.create(viewer), "SandboxError", /403.*member/);
        for (const call of ["connect", "pause", "kill"])
            await refused(Sandbox[call]("{ours}", viewer), "SandboxError", /403.*member/);
        assert.deepEqual(await ids(outsider), [[]]);
        for (const call of ["connect", "pause", "getInfo"])
            await refused(Sandbox[call]("{ours}", outsider), "SandboxNotFoundError");
        assert.equal(await Sandbox.kill("{ours}", outsider), false);
        await Promise.all([kept.shut.kill(), kept.named.kill()]);
    """)
    assert "envdAccessToken" not in viewer.get(f"/sandboxes/{ours}")
    theirs = Envd(outsider)
    for token in theirs.token, theirs.token.replace(theirs.id, ours), outsider.token:
        thief = Client(server, **{"X-Access-Token": token, "E2b-Sandbox-Id": ours})
        thief.get("/files?path=.profile", status=401)
    mark = theirs.token.rpartition(".")[2].encode()
    assert not [file for file in user.state.glob("paddock.db*") if mark in file.read_bytes()]

    user.configure(room={"person": 1, "grace": 0})
    sdk("await assert.rejects(Sandbox.create({ requestTimeoutMs: 500 }))")
    until(lambda: list(states(member)) == [ours], "the one that gave up to go")
    sdk("kept.next = Sandbox.create()")
    until(lambda: member.get("/v1/queue")["waiting"], "the second to wait")
    sdk("await sh(kept.open, 'true'); await kept.open.pause(); kept.next = await kept.next")
    assert "room.yielded" not in str(member.stream("GET", f"/v1/workspaces/{ours}/history"))
    user.configure(room={"person": 9})

    owner.call("PUT", "/v1/credits", {"balance": 0})
    sdk("""
        await refused(Sandbox.create(), "SandboxError", /402.*credits/);
        await refused(kept.open.connect(), "SandboxError", /402.*credits/);
        await refused(kept.next.setTimeout(3_600_000), "SandboxError", /402.*credits/);
        await refused(sh(kept.next, "true"), "SandboxError", /credits/);
        assert.match(await kept.next.files.read(".profile"), /PATH/);
    """)
    owner.call("PUT", "/v1/credits", {"unlimited": True})
    assert len(states(owner)) == 2

    spare = member.post("/v1/tokens")
    sdk(f"""
        kept.spare = await Sandbox.connect(kept.next.sandboxId, {{ apiKey: "{spare["token"]}" }});
        kept.sleep = await kept.spare.commands.run("sleep 600", {{ background: true }});
        kept.url = await kept.spare.downloadUrl(".profile");
    """)
    member.call("DELETE", f"/v1/tokens/{spare['token_id']}")
    sdk("""
        await assert.rejects(kept.sleep.wait());
        await refused(sh(kept.spare, "true"), "AuthenticationError");
        assert.equal((await fetch(kept.url)).status, 401);
        assert.deepEqual(await kept.next.commands.list(), []);
    """)
    owner.call("PATCH", "/v1/users/dev", {"role": "viewer"})
    sdk("await refused(kept.next.files.read('.profile'), 'SandboxError', /403/)")
    owner.call("DELETE", "/v1/users/dev")
    sdk("await refused(kept.next.files.list('.'), 'AuthenticationError')")


@usual
def test_a_restart_keeps_sandboxes_and_ends_those_whose_time_has_passed(user):
    with Server(user) as server:
        kept, doomed = Envd(server.operator, metadata={"a": "b"}), Envd(server.operator)
        kept.output("echo mine > file")
        running = kept.start("sleep 600", tag="sleeper")
        next(running)
    with Server(user) as server:
        kept.client.server = server
        assert kept.unary("process.Process/List", {})["processes"][0]["tag"] == "sleeper"
        before = server.operator.get(f"/sandboxes/{kept.id}") | {"envdAccessToken": None}
        user.kill_engine()
        server.process.wait()
    update = f"UPDATE terms SET ends_at = 1 WHERE workspace_id = '{doomed.id}'"
    script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    user.run("python3", "-c", script, user.state / "paddock.db", update)
    with Server(user) as server:
        kept.client.server = server
        server.operator.get(f"/sandboxes/{doomed.id}", status=404)
        until(lambda: list(states(server.operator)) == [kept.id], "the other's removal")
        assert server.operator.get(f"/sandboxes/{kept.id}") | {"envdAccessToken": None} == before
        assert (before["metadata"], kept.output("cat file")) == ({"a": "b"}, "mine\n")


@usual
def test_what_pythons_sdk_sends_and_bad_input(user, server):
    server.stranger.get("/files?signature=v1_x", status=401)
    assert not (user.state / "master.key").exists()
    client = Client(server, **{"X-API-KEY": server.operator.token})
    order = {"autoPause": False, "metadata": {"a b": "c&d"}, "envVars": {}, "mcp": None}
    envd = Envd(client, **order, secure=True, allow_internet_access=True, timeout=300)
    query = {"metadata": urlencode({quote("a b"): quote("c&d")}), "state": ["paused", "running"]}
    (listed,) = client.get(f"/v2/sandboxes?{urlencode(query, doseq=True)}")
    needed = "clientID cpuCount diskSizeMB endAt envdVersion memoryMB startedAt state templateID"
    assert {*needed.split(), "sandboxID"} <= listed.keys() and client.get("/sandboxes") == [listed]
    at = f"/sandboxes/{envd.id}"
    for call, status in ("resume", 409), ("pause", 204), ("resume", 201), ("connect", 200):
        client.post(f"{at}/{call}", {"timeout": 300}, status=status)
    client.post(f"{at}/refreshes", {"duration": 3600}, status=204)
    assert client.get(at)["endAt"] > listed["endAt"]

    watcher = envd.unary("filesystem.Filesystem/CreateWatcher", {"path": "~", "recursive": True})
    form = (
        b'--b\r\nContent-Disposition: form-data; name="file"; filename="x\\\\y"\r\n\r\nhi\r\n--b--'
    )
    as_form = {"Content-Type": "multipart/form-data; boundary=b"}
    zipped = {"Content-Encoding": "gzip"}
    written = envd.client.post("/files", gzip.compress(form), headers=as_form | zipped)
    assert written == [{"name": "x\\y", "type": "file", "path": "/home/user/x\\y"}]
    events = []
    poll = "filesystem.Filesystem/GetWatcherEvents"
    until(lambda: events.extend(envd.unary(poll, watcher)["events"]) or len(events) >= 2)
    assert events == [
        {"name": "x\\y", "type": f"EVENT_TYPE_{each}"} for each in ("CREATE", "WRITE")
    ]
    envd.unary("filesystem.Filesystem/RemoveWatcher", watcher)
    assert envd.unary(poll, watcher, 404)["code"] == "not_found"
    *_, last = envd.start("sleep 600", {"Connect-Timeout-Ms": "100.0"})
    assert last["error"]["code"] == "deadline_exceeded"

    for path, body, headers, status, words in [
        ("/files", form[:-4], as_form, 400, "last boundary"),
        ("/files", form, {"Content-Type": "multipart/form-data"}, 400, "boundary"),
        ("/files", b"--b\r\n" + b"x" * 20_000, as_form, 413, "head"),
        ("/files?path=one", form[:-2] + b"\r\n" + form[5:], as_form, 400, "only one"),
        ("/files?path=x", gzip.compress(b"hi")[:-1], zipped, 400, "cut short"),
        ("/files?path=x", b"plain", zipped, 400, "not gzip"),
        ("/files?path=x", b"", {"Content-Encoding": "br"}, 501, "gzip"),
        ("/files?path=x", b"", {"Content-Length": str(5 << 30)}, 413, "bytes"),
        ("/files?path=%00", b"", {}, 400, "NUL"),
        ("/files", b"hi", {}, 400, "path"),
        ("/execute", b"", {"E2b-Sandbox-Port": "49999"}, 501, "ports"),
        ("/process.Process/List", b"", {"Content-Type": "application/proto"}, 501, "JSON"),
    ]:
        assert words in envd.client.post(path, body, status=status, headers=headers)["message"]
    sound = {"process": {"cmd": "true"}}
    bodies = [b"", b"{}" * 9, envelope(sound)[:-1], envelope(sound) * 2, envelope(sound, 1)]
    bodies += [envelope(each) for each in (b"[]", b'"\\u0000"', {}, sound | {"pty": 7})]
    bodies += [envelope(sound | {"pty": {"size": {"rows": size}}}) for size in (-1, 1 << 16)]
    wrong = [{"args": [7]}, {"envs": {"A=": "b"}}, {"envs": {"A": 7}}, {"cwd": "x" * 9999}]
    wrong += [{"args": [""] * 5000}, {"envs": dict.fromkeys("ABC", "x" * 90_000)}]
    bodies += [envelope({"process": {"cmd": "true"} | each}) for each in wrong]
    for body in bodies:
        (last,) = envd.stream("process.Process/Start", body)
        assert last["error"]["code"] == "invalid_argument", body
    for method in "SendSignal", "SendInput", "CloseStdin":
        envd.unary(f"process.Process/{method}", {"process": 7}, 400)
    wrong = [{"timeout": -1}, {"metadata": {"a": 1}}, {"metadata": {"a": "x" * 70_000}}]
    wrong += [{"envVars": []}, {"templateID": 7}, {"network": {"allowOut": [7]}}, b"[", b"[]"]
    for body in wrong:
        assert client.post("/v2/sandboxes", body, status=400)["code"] == 400
    for query in "limit=0", "state=gone", "metadata=a", "order=up", "startedAfter=noon":
        assert query.split("=")[0] in client.get(f"/v2/sandboxes?{query}", status=400)["message"]
    assert list(states(client)) == [envd.id]


@usual
def test_the_operations_beneath_it_serve_any_workspace(server):
    client, at = server.operator, "/v1/workspaces/ws"
    client.new("ws")
    with client.websocket(f"{at}/files/in", path="new/file") as connection:
        connection.send_binary(b"hello")
        connection.send_binary(b"")
        assert converse(connection)[0]["result"] == {"path": "/workspace/new/file", "size": 5}
    assert client.post(f"{at}/move", {"path": "new", "to": "old"})["entry"]["type"] == "folder"

    # Nobody follows it, so only the end of its output waits.
    unseen = {"argv": ["sh", "-c", "seq 500000; cat old/file; exit 3"], "tag": "mine"}
    client.post(f"{at}/processes", unseen)
    until(lambda: not client.get(f"{at}/processes"), "the process to end")
    with client.websocket(f"{at}/processes/mine") as connection:
        output = b""
        while event := (last := json.loads(connection.recv())).get("event"):
            output += base64.b64decode(event["message"]["metadata"].get("data_b64", ""))
    assert last["result"] == {"exit_status": 3, "timed_out": False, "signal": None}
    assert output.endswith(b"500000\nhello") and len(output) < 1 << 20

    followed = {"argv": ["sleep", "600"], "follow": True}
    with client.open(
        "POST", f"{at}/processes", followed, {"Accept": "text/event-stream"}
    ) as answer:
        stream = frames(answer)
        pid = next(stream)["data"]["message"]["metadata"]["pid"]
        client.post(f"{at}/processes/{pid}/signal", {"signal": 15})
        assert next(stream)["data"] == {"exit_status": 143, "timed_out": False, "signal": 15}
    for _ in range(32):
        client.post(f"{at}/watches", {"path": "."})
    client.post(f"{at}/watches", {"path": "."}, status=429)

    refusal = client.call("PUT", f"{at}/term", {"seconds": 0, "on_expiry": "end"}, status=409)
    assert "only pause" in refusal["detail"]
    client.call("PUT", f"{at}/term", {"seconds": 0})
    until(lambda: client.get(at)["state"] == "paused", "the term to run out")
    assert client.get(f"{at}/term")["paused"] and client.get("/v2/sandboxes") == []
    client.call("DELETE", f"{at}/term", status=409)
    assert client.inside("ws", "cat old/file") == "hello"


@usual
def test_an_upload_that_is_cut_changes_nothing(server):
    envd = Envd(server.operator)
    inode = envd.output("echo mine > old; ln -s old link; stat -c %i old")
    much = bytes(1 << 20)
    for name in "old", "new":
        path = f"/files?path={name}"
        zipped = {"Content-Encoding": "gzip"}
        envd.client.post(path, gzip.compress(much)[:-1], status=400, headers=zipped)
        with server.operator.websocket(
            f"/v1/workspaces/{envd.id}/files/in", path=f"/home/user/{name}"
        ) as connection:
            for _ in range(16):
                connection.send_binary(much[: 1 << 16])
    # A pause waits for the transfers.
    until(lambda: server.operator.send("POST", f"/sandboxes/{envd.id}/pause").status == 204)
    server.operator.post(f"/sandboxes/{envd.id}/connect", {})
    until(lambda: envd.output("ls -A /var/tmp; ls") == "link\nold\n", "the new file to go")
    assert envd.output("cat old") == "mine\n"
    envd.client.post("/files?path=link", b"hi")
    assert envd.output("cat old; stat -c %i old") == f"hi{inode}"


@usual
def test_a_command_that_is_followed_is_not_ended_in_passing(server):
    ann, bob = server.person("ann", team="ours"), server.person("bob", team="ours")
    ann.post("/v1/keys", {"kind": "anthropic", "secret": "sk-ant-made-up-for-ann"})
    envd = Envd(ann)
    at = f"/v1/workspaces/{envd.id}"
    events = envd.start("read -r line; echo $line", tag="reader")
    next(events)
    assert "model keys" in bob.get(f"{at}/stat?path=.", status=409)["detail"]
    bob.post(f"{at}/processes/reader/input", {"data_b64": "bm8K"}, status=409)
    assert "command is running" in ann.call("DELETE", f"{at}?force=false", status=409)["detail"]
    ann.post(f"{at}/processes/reader/input", {"data_b64": "aGkK"})
    assert next(events) == {"event": {"data": {"stdout": "aGkK"}}}
    assert next(events)["event"]["end"]["exitCode"] == 0
    bob.get(f"{at}/stat?path=.")


@usual
def test_the_example_as_the_manual_runs_it(user, server):
    shell = block("docs/e2b-api.md", "E2B_API_URL").filled({"http://127.0.0.1:8000": server.url})
    user.write("examples/e2b/main.js", (TOP / "examples/e2b/main.js").read_text())
    user.write("examples/e2b/package.json", (TOP / "examples/e2b/package.json").read_text())
    # The SDK is installed already, and there is no registry here. Of its two builds, this is the
    # one that Debian 12's Node can load.
    sdk = "examples/e2b/node_modules/e2b"
    user.write(f"{sdk}/package.json", '{"main": "index.mjs"}')
    user.sh(f"ln -s {user.installation.modules}/e2b/dist/index.mjs {sdk}")
    user.write(user.home / "bin/npm", "#!/bin/sh\n", "755")
    script = f"PATH=~/bin:$PATH\n{shell}"
    counts = "      3 the\n      2 and\n"
    assert user.sh(script) == f"{counts}No unicorn: grep ended with 1.\nSTILL HERE\n"
    assert user.json("ls") == []


@pytest.mark.only_full
@pytest.mark.only(identity="rootless", files="layers")
def test_a_large_file_passes_in_constant_memory(user):
    engine = user.start_measurable_engine()
    with Server(user) as server:
        sdk = Sdk(server, server.operator.token)
        sdk.create("it")
        sdk("await large(kept.it, 2)")
        before = int(process_field(engine, "VmHWM").split()[0])
        sdk("await large(kept.it, 100)")
        assert int(process_field(engine, "VmHWM").split()[0]) - before < 20_000


@pytest.mark.only_full
@usual
def test_a_quiet_stream_is_kept_alive(server):
    events = Envd(server.operator).start("sleep 600")
    assert "start" in next(events)["event"]
    assert next(events) == {"event": {"keepalive": {}}}


def test_a_template_is_an_image(user, server):
    with tarfile.open(user.folder / "image.tar", "w", dereference=True) as image:
        image.add("/bin/busybox", "bin/sh")
        image.add(__file__, "home/user/the-images-own")
        image.add(__file__, "opt/marker")
    user.paddock("image", "import", "small", user.folder / "image.tar")
    envd = Envd(server.operator, templateID="small")
    assert server.operator.get(f"/sandboxes/{envd.id}")["templateID"] == "small"
    seen = envd.output("echo /opt/* $PWD .p* *; read -r first </etc/passwd; echo ${first%%:*}")
    assert seen == "/opt/marker /home/user .profile *\nuser\n"
