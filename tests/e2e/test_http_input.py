"""Walks /openapi.json, and sends every parameter of every row what it should not get."""

import json
import random
import re
from urllib.parse import quote

import jsonschema
import pytest

from scripted_model import Reply
from server import frames

pytestmark = pytest.mark.only(identity="rootless", files="layers", streams="pass")

SPARED = {"engine.stop"}
# These end the workspace that the others need.
LAST = ["workspace.stop", "workspace.remove", "term.end"]
RANKS = ["viewer", "member", "admin", "owner", "operator"]

BODIES = [b"{", b"\xff", b"[]", b'"x"', b'{"a": 1e999}', b'{"a": "\\u0000"}', b"[" * 999]
WRONG = {
    "string": [7, [], True],
    "integer": ["x", 1.5, -1, {}],
    "number": ["x", [], True],
    "boolean": ["perhaps", 7, {}],
    "array": ["x", 7, {}],
    "object": ["x", 7, [[]]],
}
# A port of the test's own loopback that nothing listens on. No other value names a host or a folder.
NOWHERE = "https://intranet1.test:1/app"
TEXTS = ["", " ", "\x1b[2J\r\n\x7f", "no-such-thing", "--help", "a/../b", "%s%n", "\u202e😀"]
TEXTS += ["/no/such/thing", NOWHERE, "x" * 300, "x" * 99_000, "x" * 200_000]
ABSURD = {
    "string": TEXTS,
    "integer": [0, 1 << 16, 1 << 32, (1 << 63) - 1],
    "number": [0, -1, 1e-300, 1e9, 1e300],
    "boolean": [True, False],
    "array": [[], [None], [7], [{}], [{"base64": "AA=="}], ["true"] * 1001, *([t] for t in TEXTS)],
    "object": [{}, {"": ""}, {"no-such-thing": 7}, {"x" * 200_000: "x" * 200_000}],
}
# What a request needs in order to get as far as it can. An image is built from none that exists.
USUAL = {
    "workspace": "ws", "prompt": "Hi", "harness": "builtin", "argv": ["true"], "check": ["true"],
    "host": "intranet1.test", "remote": NOWHERE, "role": "viewer",
    "repo_url": NOWHERE, "user": "somebody", "content": "", "path": "file",
    "paths": ["file"], "from": "no-such-image", "name": "thing", "project": "saved",
    "source": "/usr/share/misc",
}  # fmt: skip
ALSO = {"project.create": ["remote"], "image.build": ["from", "name"], "file.write": ["content"]}
PLAIN = {"string": "x", "integer": 1, "number": 1, "array": ["x"], "object": {}, "boolean": False}


class Row:
    def __init__(self, route, method, described):
        self.route, self.method, self.name = route, method.upper(), described["operationId"]
        self.least = described["x-least-role"]
        self.is_socket = "101" in described["responses"]
        content = described.get("requestBody", {}).get("content")
        body = content["application/json"]["schema"] if content else {}
        self.places = {each["name"]: each["in"] for each in described["parameters"]}
        self.schema = {
            "properties": {each["name"]: each["schema"] for each in described["parameters"]}
            | body.get("properties", {}),
            "required": [each["name"] for each in described["parameters"] if each["required"]]
            + body.get("required", [])
            + ALSO.get(self.name, []),
        }

    def request(self, values):
        path, query, headers, body = self.route, [], {}, {}
        for name, value in values.items():
            place = self.places.get(name)
            items = value[:99] if isinstance(value, list) and value else [value]
            texts = [
                quote(v if isinstance(v, str) else json.dumps(v), safe="")[:9000] for v in items
            ]
            if place == "path":
                path = path.replace(f"{{{name}}}", texts[0] or "%20")
            elif place == "header":
                headers[name] = texts[0]
            elif place:
                query += [f"{name}={text}" for text in texts]
            else:
                body[name] = value
        return self.method, f"{path}?{'&'.join(query)}", body or None, headers


def usual(schema):
    kinds = {name: schema["properties"][name]["type"] for name in schema.get("required", [])}
    return {n: USUAL[n] if n in USUAL else PLAIN[kind] for n, kind in kinds.items()}


def fields(schema, above=()):
    for name, each in schema.get("properties", {}).items():
        yield (*above, name), each["type"]
        yield from fields(each, (*above, name))


def with_value(schema, names, value):
    name, *below = names
    values = {other: each for other, each in usual(schema).items() if name != f"{other}_b64"}
    return values | {name: with_value(schema["properties"][name], below, value) if below else value}


def exchange(client, method, path, body, headers):
    """The status, and a refusal's body. A stream that may never end is not read."""
    with client.open(method, path, body, headers) as response:
        if response.status >= 400:
            return response.status, json.load(response)
        if method == "POST" and response.headers["content-type"] == "text/event-stream":
            list(frames(response))
        return response.status, None


class Walk:
    def __init__(self, server, role, seed, share):
        self.server, self.share, self.random = server, share, random.Random(seed)
        self.client = server.operator if role == "operator" else server.person("dev", role)
        self.rank, self.faults, self.sent = RANKS.index(role), [], 0

    def send(self, row, request, about):
        self.sent += 1
        status, refusal = exchange(self.client, *request)
        if status >= 500:
            self.fault(row, about, status, refusal)
        if status < 300 and request[1].startswith(
            ("/v1/workspaces?", "/v1/tasks", "/v1/workspaces/create")
        ):
            self.clear_up()
        return status, refusal

    def fault(self, row, about, status, refusal):
        self.faults.append(f"{row.name} {about!s:.90}: {status} {refusal!s:.220}")

    def clear_up(self):
        for each in self.client.get("/v1/workspaces"):
            if each["workspace_name"] != "ws":
                self.client.call("DELETE", f"/v1/workspaces/{each['workspace_id']}?force=true")

    def some(self, values):
        return self.random.sample(values, min(self.share or len(values), len(values)))

    def try_field(self, row, names, kind):
        """An absurd value may be taken, or be refused for the state that things are in."""
        is_text = names[0] in row.places and kind in ("string", "array")
        wrong = [] if is_text else self.some(WRONG[kind])
        for index, value in enumerate(wrong + self.some(ABSURD[kind])):
            request = row.request(with_value(row.schema, names, value))
            status, refusal = self.send(row, request, (names, value))
            if status >= 500 or (
                refusal and (refusal.get("field") or "").split(".")[0] == names[0]
            ):
                continue
            if index < len(wrong) or not (
                status < 300 or status in (402, 409) or self.is_usual(row, refusal)
            ):
                self.fault(row, (names, value), status, refusal)

    def is_usual(self, row, refusal):
        anyway = self.send(row, row.request(usual(row.schema)), "as usual")[1]
        is_missing = refusal["code"] == "NOT_FOUND" and row.places.get(refusal["field"]) == "path"
        return refusal == anyway or (is_missing and anyway and anyway["field"] == refusal["field"])

    def try_row(self, row):
        method, path, body, _ = request = row.request(usual(row.schema))
        if RANKS.index(row.least) > self.rank:
            assert exchange(self.client, *request)[0] == 403
            return
        for wrong in self.some(BODIES):
            status, refusal = self.send(row, (method, path, wrong, {}), wrong)
            assert (status, refusal["detail"][0]["loc"]) == (422, ["body"]), (row.name, wrong)
        _, refusal = self.send(row, (method, f"{path}&no_such_name=1", body, {}), "a new name")
        assert "no_such_name" in str(refusal) or refusal["code"] == "NOT_FOUND", row.name
        for names, kind in fields(row.schema):
            self.try_field(row, names, kind)

    def run(self):
        self.client.new("ws", harness="builtin")
        self.client.post("/v1/projects", {"name": "saved", "remote": NOWHERE})
        paths = self.client.get("/openapi.json")["paths"]
        rows = [Row(route, *each) for route, methods in paths.items() for each in methods.items()]
        rows.sort(key=lambda row: (row.name in LAST, row.method == "DELETE"))
        for row in rows:
            if row.name not in SPARED:
                self.try_row(row)
        assert self.sent > 500 and not self.faults, "\n".join(self.faults)


@pytest.fixture
def talker(user, model):
    user.configure(agent={"harness": "builtin"})
    model.script[""] = [Reply("Hello.")]


@pytest.mark.parametrize("role", ["member", "operator"])
def test_a_sample_of_bad_values_is_refused_by_name(talker, server, role):
    Walk(server, role, seed=RANKS.index(role), share=1).run()


@pytest.mark.only_full
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("role", ["member", "operator"])
def test_every_bad_value_is_refused_by_name(talker, server, role):
    Walk(server, role, seed=0, share=None).run()


def test_a_refusal_in_other_words_names_its_field(talker, server):
    member = server.person("dev")
    member.new("ws", harness="builtin")
    create, ws = "/v1/workspaces/create", "/v1/workspaces/ws"
    for path, body, field in [
        (f"{ws}/prompt", {"prompt": " "}, "prompt"),
        (create, {"repo": "https://"}, "repo"),
        (create, {"repo": "ssh://intranet1.test:1/app"}, "repo"),
        (f"{ws}/answer", {"text": "y"}, "text"),
        (f"{ws}/answer", {"text": "y", "request": "r"}, "request"),
        ("/v1/run", {"repo": NOWHERE, "git_token": "a\nb", "argv": ["true"]}, "git_token"),
        (f"{ws}/keep", {"paths": ["a"]}, "paths"),
        (f"{ws}/drop", {"paths": ["a"]}, "paths"),
        ("/v1/keys", {"kind": "anthropic", "secret": "made-up", "shared": True}, "shared"),
    ]:
        refusal = member.send("POST", path, body).json
        assert refusal.get("field") == field, (body, refusal)
    assert server.operator.call("DELETE", "/v1/hosts/A.test", status=404)["field"] == "host"


def test_a_query_of_very_many_parameters_is_refused(server):
    for count, status in (400, 200), (401, 414), (5000, 414):
        assert server.stranger.send("GET", "/healthz?" + "&".join("a" * count)).status == status


def test_the_document_is_sound(server):
    document = server.operator.get("/openapi.json")
    assert document["openapi"].startswith("3.1.")
    for reference in re.findall(r'"\$ref": "#/components/(\w+)/(\w+)"', json.dumps(document)):
        assert reference[1] in document["components"][reference[0]]
    schemas, names = list(document["components"]["schemas"].values()), []
    for route, methods in document["paths"].items():
        for method, described in methods.items():
            row, listed = Row(route, method, described), described["parameters"]
            names.append(row.name)
            schemas.append(row.schema | {"required": []})
            body = described.get("requestBody", {}).get("content", {}).values()
            schemas += [each["schema"] for each in body]
            all_names = [each["name"] for each in listed]
            all_names += [name for each in body for name in each["schema"]["properties"]]
            assert len(set(all_names)) == len(all_names), row.name
            in_path = [each["name"] for each in listed if each["in"] == "path"]
            assert sorted(in_path) == sorted(re.findall(r"\{(\w+)\}", route)), row.name
    assert len(set(names)) == len(names)
    for schema in schemas:
        jsonschema.Draft202012Validator.check_schema(schema)


# Some of GLib's functions abort on text that ends inside a character, or read past it.
CUT = ["\xc3", "\xf0", "\xfc", "\x80", "\x85", "\xf0\x9f/x"]
TARGETS = (
    "/ /aaaaaaaaaaaaaaaa /sandboxes/aaaaaaaaaaaa /v2/sandboxes?metadata= /files?path= /v1/ /w/"
    " /v1/workspaces/ /v1/workspaces? /app/ /preview/ /signin/ /team/ /healthz?a="
)
HEADERS = (
    "Host Origin Cookie Authorization X-API-Key X-Access-Token X-Forwarded-For Accept"
    " Accept-Encoding Content-Type Content-Encoding E2B-Sandbox-Id E2B-Sandbox-Port"
    " Idempotency-Key Last-Event-ID Sec-Fetch-Site Upgrade"
)


def test_a_head_that_is_not_utf_8_gets_an_answer(server):
    def status_of(target, headers):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        with server.dial() as peer, peer.makefile("rb") as answer:
            peer.sendall(f"GET {target} HTTP/1.1\r\n{lines}\r\n".encode("latin-1"))
            return answer.readline()[9:12]

    stranger = {"Host": f"127.0.0.1:{server.port}"}
    for usual_head in stranger, stranger | {"X-API-Key": server.operator.token}:
        for cut in CUT:
            requests = [(target + cut, usual_head) for target in TARGETS.split()] + [
                (target, usual_head | {name: f"aaaaaaaa{cut}"})
                for name in HEADERS.split()
                for target in ("/v1/workspaces", "/sandboxes", "/")
            ]
            for request in requests:
                assert re.fullmatch(rb"[234]\d\d|501", status_of(*request)), request
