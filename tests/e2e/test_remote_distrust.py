"""A client and a server each take the other for hostile. Here one of them is played by the test."""

import base64
import hashlib
import json
import random
import struct

import pytest
from websocket import WebSocketBadStatusException

from driver import fingerprint
from remote_peers import Listener, read_frame, read_head
from sites import WEBSOCKET_GUID

pytest_plugins = ["remote_fixtures"]
pytestmark = pytest.mark.only(files="layers", streams="pass")

DATA, REQUEST, SIGNAL, EVENT, STREAMS, RESULT, ERROR = 0, *range(65, 71)
DUPLEX = 3
PROTOCOL = {"paddock-protocol": "1"}


def frame(kind, payload=b"", channel=0, streams=0):
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return struct.pack("<III", kind, channel, streams) + payload


def piece(kind, payload):
    return struct.pack("<IIII", kind, 0, 0, len(payload)) + payload


def said(**message):
    return piece(1, json.dumps(message).encode())


def lines(*items):
    return piece(2, "".join(f"{item}\n" for item in items).encode())


def file(content):
    return piece(3, content) + piece(3, b"")


class Impostor(Listener):
    """Answers each operation with the frames in `script`, and notes all that it is told."""

    def __init__(self):
        self.script, self.heard = {}, b""
        super().__init__()

    def converse(self, client, stream):
        key = read_head(stream).split(b"sec-websocket-key: ")[1].split()[0]
        proof = base64.b64encode(hashlib.sha1(key + WEBSOCKET_GUID).digest())
        client.sendall(b"HTTP/1.1 101 OK\r\nsec-websocket-accept: " + proof + b"\r\n\r\n")
        request = read_frame(stream)[2]
        self.heard += request
        for each in self.script[json.loads(request[12:])["operation"]]:
            size = bytes([len(each)]) if len(each) < 126 else struct.pack(">BH", 126, len(each))
            client.sendall(b"\x82" + size + each)
        while told := read_frame(stream):
            self.heard += told[2]


@pytest.fixture
def impostor(visitor):
    with Impostor() as impostor:
        visitor.env |= {"PADDOCK_URL": impostor.url, "PADDOCK_TOKEN": "pdk_made_up"}
        yield impostor


def on_stream(*pieces):
    return [frame(STREAMS, streams=DUPLEX), frame(DATA, b"".join(pieces))]


def make_tree(user, *entries):
    """Of (mode, name, id), with no check of any of them."""
    raw = b"".join(f"{mode} {name}\0".encode() + bytes.fromhex(id) for mode, name, id in entries)
    return user.sh("git hash-object -w -t tree --literally --stdin", input=raw).strip()


def make_blob(user, text):
    return user.sh("git hash-object -w --stdin", input=text.encode()).strip()


def make_pack(user, *ids):
    return user.sh(
        "git pack-objects -q --stdout", input="\n".join(ids).encode() + b"\n", text=False
    )


def test_a_server_gets_nothing_but_the_folder_that_was_meant(visitor, impostor):
    secret = make_blob(visitor, "in a stash\n")
    impostor.script["upload.send"] = on_stream(lines(), lines(), lines(secret))
    assert "no part of this upload" in visitor.refused("new")
    impostor.script["upload.send"] = on_stream(lines("--all"), lines())
    assert "no object's id" in visitor.refused("new", status=2)

    status = {"workspace_id": "id", "workspace_name": "ws", "uploaded": True, "base_commit": secret}
    status |= {"folder": str(visitor.cwd), "base_branch": "main"}
    impostor.script["workspace.get"] = [frame(RESULT, status)]
    impostor.heard = b""
    for command in "sync", "apply":
        assert "in that folder" in visitor.refused(command)
    assert bytes(visitor.cwd) not in impostor.heard and b"upload.send" not in impostor.heard


def test_a_server_writes_nothing_outside_the_projects_files(visitor, impostor):
    blob, link = make_blob(visitor, "planted\n"), make_blob(visitor, str(visitor.home))
    empty, inner = make_tree(visitor), make_tree(visitor, ("100644", "planted", blob))
    drafts = [
        make_tree(visitor, ("40000", "..", inner)),
        make_tree(visitor, ("40000", ".git", inner)),
        make_tree(visitor, ("120000", "a", link), ("40000", "a", inner)),
    ]
    packs = {draft: make_pack(visitor, draft, empty, inner, blob, link) for draft in drafts}
    impostor.script["workspace.get"] = [frame(RESULT, {"workspace_id": "a", "workspace_name": "a"})]
    visitor.state.chmod(0o700)
    before = fingerprint(visitor.home)
    for draft, pack in packs.items():
        shipment = said(base=empty, applied=empty, draft=draft), file(pack), lines()
        impostor.script["draft.deliver"] = on_stream(*shipment)
        assert "damaged or unsafe" in visitor.refused("apply", "a", "--into", ".")
    impostor.script["draft.deliver"] = on_stream(
        said(base="--output=x", applied=empty, draft=empty)
    )
    assert "object's id" in visitor.refused("apply", "a", "--into", ".", status=2)
    impostor.script["draft.deliver"] = [frame(RESULT, {})]
    assert "before it was done" in visitor.refused("apply", "a", "--into", ".")
    assert fingerprint(visitor.home) == before

    impostor.script["workspace.get"] = [frame(RESULT, {"workspace_name": "--into=.."})]
    assert "dash" in visitor.paddock(input=b"/use a\n", status=1).stderr
    for wrong in b"short", frame(REQUEST), frame(STREAMS), frame(EVENT, {}, streams=1):
        impostor.script["workspace.list"] = [wrong]
        assert "malformed" in visitor.refused("ls")


def test_a_servers_answer_stays_text_and_may_lack_any_part(visitor, impostor):
    answer = {"workspace_name": "a\x1b[2Jb", "link": "a\x1b[2Jb"}
    for operation, *command in [
        ("workspace.pause", "pause"),
        ("preview.link", "preview", "--link"),
        ("user.link", "user", "link"),
    ]:
        impostor.script[operation] = [frame(RESULT, answer)]
        done = visitor.paddock(*command)
        assert "a\\x1b[2Jb" in done.stdout and "\x1b" not in done.stdout + done.stderr


def call(client, *frames):
    """The payload of the last frame."""
    with client.websocket("/v1/calls", PROTOCOL) as ws:
        for each in frames:
            ws.send_binary(each)
        while (kind := (answer := ws.recv())[0]) not in (RESULT, ERROR):
            assert kind in (STREAMS, EVENT) or kind < 16
        return json.loads(answer[12:])


def request(operation, **params):
    return frame(REQUEST, {"operation": operation, "params": params})


def upload(client, *pieces, **params):
    with client.websocket("/v1/calls", PROTOCOL) as ws:
        ws.send_binary(request("upload.send", **{"folder": "/f", "format": "sha1"} | params))
        assert ws.recv()[0] == STREAMS
        ws.send_binary(frame(DATA, b"".join(pieces)))
        while (answer := ws.recv())[0] not in (RESULT, ERROR):
            continue
        return json.loads(answer[12:])


def test_a_client_that_breaks_the_rules_is_told_so(server):
    member = server.person("dev")
    member.get("/v1/calls", status=400)
    server.stranger.get("/v1/calls", status=401)
    with pytest.raises(WebSocketBadStatusException, match="409"):
        member.websocket("/v1/calls", {"paddock-protocol": "2"})
    assert call(member, request("serve"))["code"] == "FORBIDDEN"
    assert call(member, request("engine.stop"))["code"] == "FORBIDDEN"
    claim = {"operation": "workspace.create", "params": {}, "caller": {"folder": "/etc"}}
    assert "code" in call(member, frame(REQUEST, claim))
    seeded = random.Random(6)
    noise = [seeded.randbytes(seeded.randrange(40)) for _ in range(20)]
    for wrong in frame(REQUEST, b"{"), frame(REQUEST, []), frame(STREAMS, streams=1), *noise:
        assert call(member, wrong)["code"] == "INVALID"
    assert member.get("/v1/workspaces") == []


def test_an_upload_is_checked_and_reaches_nothing_of_anybody_elses(user, server, visitor):
    user.configure(server={"upload": "1M"})
    member, outsider = server.person("dev"), server.person("outsider", "owner", "theirs")

    def send(tree, *more, client=member):
        return upload(client, said(tree=tree), lines(tree), file(make_pack(visitor, tree, *more)))

    def create(client, status, **named):
        body = {"upload": {"folder": "/f"} | named}
        return client.post("/v1/workspaces/create", body, status=status)["detail"]

    blob = make_blob(visitor, "x" * 1000)
    sound = make_tree(visitor, ("100644", "file", blob))
    assert "unsafe" in send(make_tree(visitor, ("40000", ".git", sound)), sound, blob)["message"]
    assert "unsafe" in send(sound)["message"]
    assert "unsafe" in upload(member, said(commit=blob), lines(), lines(), file(b"junk"))["message"]
    assert send(sound, blob)["received_bytes"] > 0
    member.post("/v1/run", {"upload": {"folder": "/f", "tree": sound}, "argv": ["true"]})
    assert "Upload it again" in create(outsider, 404, tree=sound)
    assert "unsafe" in send(sound, client=outsider)["message"]

    bomb = [sound]
    for _ in range(9):
        bomb.append(make_tree(visitor, *(("40000", n, bomb[-1]) for n in range(10))))
    assert "received_bytes" in send(*reversed(bomb), blob)
    assert "too large" in create(member, 413, tree=bomb[-1])
    for wrong in {"subfolder": "../.."}, {"branch": "../../x"}, {"head": "HEAD"}, {"folder": ""}:
        assert "received_bytes" in upload(member, said(tree=sound), lines())
        create(member, 400, tree=sound, **wrong)
    assert "received_bytes" in send(sound, blob)
    create(member, 400, tree=sound, included=sound, include=["other"])

    visitor.env |= {"PADDOCK_URL": server.url, "PADDOCK_TOKEN": member.token}
    visitor.write("big", random.Random(1).randbytes(2 << 20))
    assert "too large for this server" in visitor.refused("new")
    assert member.get("/v1/workspaces") == []


def test_plain_files_can_be_uploaded_and_their_folder_is_only_a_name(user, repo, server):
    member = server.person("dev")

    def post(*files, status=201):
        listed = [
            {"path": path, "data_b64": base64.b64encode(text).decode(), "executable": True}
            for path, text in files
        ]
        return member.post("/v1/uploads", {"folder": str(repo), "files": listed}, status=status)

    for wrong in [], [("../a", b"")], [("a", b""), ("a/b", b"")], [("a", b""), ("a", b"")]:
        post(*wrong, status=400)
    named = post(("bin/hi", b"#!/bin/sh\necho hi\n"), (".env", b""), (".git/config", b""))
    assert [each["path"] for each in named["left_out"]] == [".env", ".git/config"]
    member.post("/v1/workspaces/create", {"name": "ws", "upload": named})
    assert member.inside("ws", "bin/hi; ls; touch made", keep=True) == "hi\nbin\n"

    before = fingerprint(repo)
    assert "no workspace" in user.refused("status")
    assert "another machine" in user.refused("apply", "ws")
    assert fingerprint(repo) == before
