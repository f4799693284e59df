"""A stand-in for E2B: its API, its proxy, and the envd in each sandbox."""

import base64
import json
import os
import re
import secrets
import selectors
import ssl
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from hosted_machine import USERS, Machine
from hosted_stand_in import NAME, Answer, Labels, Mistake, Refusal, StandIn

ENVD_PORT = 49983
LONGEST = 3600  # As on the smallest plan.
NEW_SANDBOX = {
    "templateID!": str,
    "timeout": int,
    "autoPause": bool,
    "autoPauseMemory": bool,
    "autoResume": {"enabled!": bool},
    "allow_internet_access": bool,
    "network": {"allowPublicTraffic": bool, "allowOut": [str], "denyOut": [str]},
    "metadata": Labels,
    "envVars": Labels,
}
START = {"process!": {"cmd!": str, "args": [str], "envs": Labels, "cwd": str}, "stdin": bool}
STREAM = "application/connect+json"


@dataclass
class Sandbox:
    id: str
    labels: dict
    order: dict
    machine: Machine
    started: float
    ends: float
    state: str = "running"
    envd_token: str = ""
    traffic_token: str = ""

    def change_tokens(self):
        self.envd_token = secrets.token_hex(32)
        if not self.order.get("network", {}).get("allowPublicTraffic", True):
            self.traffic_token = secrets.token_hex(32)


def stamp(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def envelope(message, flags=0):
    content = json.dumps(message).encode()
    return struct.pack(">BI", flags, len(content)) + content


def events_of(process):
    yield envelope({"event": {"start": {"pid": process.pid}}})
    yield envelope({"event": {"keepalive": {}}})
    with process, selectors.DefaultSelector() as selector:
        for name in ("stdout", "stderr"):
            selector.register(getattr(process, name), selectors.EVENT_READ, name)
        while selector.get_map():
            for key, _ in selector.select():
                if chunk := os.read(key.fd, 32 << 10):
                    text = base64.b64encode(chunk).decode()
                    yield envelope({"event": {"data": {key.data: text}}})
                else:
                    selector.unregister(key.fileobj)
    end = {"exited": True, "status": f"exit status {process.returncode}"}
    # Protobuf's JSON leaves zeros out.
    end |= {"exitCode": process.returncode, "error": end["status"]} if process.returncode else {}
    yield envelope({"event": {"end": end}})
    yield envelope({}, flags=2)


class E2b(StandIn):
    provider = "e2b"
    key = "e2b_0123456789abcdef0123456789abcdef01234567"
    templates = ("base", "larger")
    routes = (
        ("create", r"POST /v2/sandboxes"),
        ("list", r"GET /v2/sandboxes"),
        ("resume", r"POST /v2/sandboxes/(\w+)/connect"),
        ("get", r"GET /sandboxes/(\w+)"),
        ("remove", r"DELETE /sandboxes/(\w+)"),
        ("pause", r"POST /sandboxes/(\w+)/pause"),
        ("extend", r"POST /sandboxes/(\w+)/timeout"),
        ("upload", rf"POST (\w+):{ENVD_PORT}/files"),
        ("execute", rf"POST (\w+):{ENVD_PORT}/process\.Process/Start"),
        ("dial", r"GET (\w+):(\d+)/.*"),
    )

    def reset(self):
        super().reset()
        self.knows_idempotency = True
        self.closes_ports = True
        self.outcomes = {}

    def variables(self):
        return {"E2B_API_KEY": self.key, "E2B_API_URL": self.url, "E2B_SANDBOX_URL": self.url}

    def machines(self):
        with self.lock:
            states = {s.labels.get(NAME, s.id): s.state for s in self.sandboxes.values()}
        return {name: "resting" if state == "paused" else state for name, state in states.items()}

    def dummy(self, labels):
        id = "i" + secrets.token_hex(10)
        return Sandbox(id, labels, {"templateID": "base"}, None, 0, 0, "paused")

    def tick(self, sandbox):
        if sandbox.state == "running" and self.now() >= sandbox.ends:
            (self.suspend if sandbox.order.get("autoPause") else self.end)(sandbox)

    def suspend(self, sandbox):
        sandbox.state = "paused"
        sandbox.machine.freeze(True)

    def address(self, request):
        host = request.headers["host"]
        if match := re.match(r"(\d+)-(\w+)\.", host):
            return f"{match[2]}:{match[1]}{request.path}"
        id, port = (request.headers.get(f"e2b-sandbox-{name}") for name in ("id", "port"))
        return f"{id}:{port}{request.path}" if id and host.startswith("127.") else request.path

    def rate_headers(self, _):
        limit = {"RateLimit-Limit": 5, "RateLimit-Remaining": 0, "RateLimit-Reset": 1}
        return {"Retry-After": 1} | limit

    def refuse(self, _, refusal):
        body = {"code": refusal.status, "message": refusal.message} | refusal.details
        return Answer(refusal.status, body, refusal.headers or {})

    def admit(self, request, id=None):
        if (key := request.headers.get("x-api-key")) != self.key:
            raise Refusal(401, f"Invalid API key {key}")
        if id and id not in self.sandboxes:
            raise Refusal(404, f'Sandbox "{id}" does not exist or you do not have access to it')
        return self.sandboxes.get(id)

    def deadline(self, body):
        seconds = body.get("timeout", 300)
        if seconds < 0:
            raise Mistake(400, "the timeout is negative")
        if seconds > LONGEST:
            raise Refusal(400, "Timeout cannot be greater than 1 hours")
        return self.now() + seconds

    def describe(self, sandbox):
        fixed = {"envdVersion": "0.6.13", "clientID": "6532622b"}
        return fixed | {"sandboxID": sandbox.id, "templateID": sandbox.order["templateID"]}

    def access(self, sandbox):
        tokens = {"envdAccessToken": sandbox.envd_token, "domain": None}
        return (
            self.describe(sandbox) | tokens | {"trafficAccessToken": sandbox.traffic_token or None}
        )

    def details(self, sandbox):
        times = {"startedAt": stamp(sandbox.started), "endAt": stamp(sandbox.ends)}
        size = {"cpuCount": 2, "memoryMB": 512, "diskSizeMB": 10240}
        state = {"state": sandbox.state, "metadata": sandbox.labels}
        return self.describe(sandbox) | times | size | state

    def create(self, request):
        with self.lock:
            self.admit(request)
            order = request.json(NEW_SANDBOX)
            key = request.headers.get("idempotency-key")
            request.fields |= {"idempotency-key"} if key else set()
            if key and not re.fullmatch(r"[a-z0-9-]{1,255}", key):
                raise Mistake(400, "the idempotency key is malformed")
            if not key or not self.knows_idempotency:
                return self.make(order)
            if key not in self.outcomes:
                self.outcomes[key] = (order, self.make(order))
            if self.outcomes[key][0] != order:
                raise Mistake(
                    409, "not the same request", error_code="idempotency_request_mismatch"
                )
            return self.outcomes[key][1]

    def make(self, order):
        if order["templateID"] not in self.templates:
            raise Refusal(404, f"template '{order['templateID']}' not found")
        self.keep_key_out(json.dumps(order).encode())
        order = order if self.closes_ports else order | {"network": {}}
        id, ends = "i" + secrets.token_hex(10), self.deadline(order)
        machine = Machine(self.installation, self.decoys)
        machine.boot()
        sandbox = Sandbox(id, order.get("metadata", {}), order, machine, self.now(), ends)
        sandbox.change_tokens()
        self.sandboxes[id] = sandbox
        return Answer(201, self.access(sandbox))

    def list(self, request):
        with self.lock:
            self.admit(request)
            query = request.parameters("metadata", "state", "limit", "nextToken")
            wanted = {unquote(k): unquote(v) for k, v in parse_qsl(query.get("metadata", ""))}
            states = set(query.get("state", "running,paused").split(","))
            if states - {"running", "paused"}:
                raise Mistake(400, "there is no such state")
            found = [sandbox for sandbox in self.having(wanted) if sandbox.state in states]
            page, token = self.page(found, query.get("limit", 100), query.get("nextToken"))
            return Answer(200, [*map(self.details, page)], {"X-Next-Token": token} if token else {})

    def get(self, request, id):
        with self.lock:
            return Answer(200, self.details(self.admit(request, id)))

    def remove(self, request, id):
        with self.lock:
            self.end(self.admit(request, id))
        return Answer(204)

    def pause(self, request, id):
        with self.lock:
            sandbox = self.admit(request, id)
            if not request.json({"memory": bool}).get("memory", True):
                raise Mistake(400, "the stand-in keeps memory always")
            if sandbox.state == "paused":
                raise Refusal(409, f"Error pausing sandbox - sandbox '{id}' is already paused")
            self.suspend(sandbox)
        return Answer(204)

    def resume(self, request, id):
        with self.lock:
            sandbox = self.admit(request, id)
            ends = self.deadline(request.json({"timeout": int, "memory": bool}))
            if sandbox.state == "running":
                sandbox.ends = max(sandbox.ends, ends)
                return Answer(200, self.access(sandbox))
            sandbox.state, sandbox.started, sandbox.ends = "running", self.now(), ends
            sandbox.change_tokens()
            sandbox.machine.freeze(False)
            return Answer(201, self.access(sandbox))

    def extend(self, request, id):
        with self.lock:
            sandbox = self.admit(request, id)
            if sandbox.state != "running":
                raise Refusal(404, "Sandbox not found")
            sandbox.ends = self.deadline(request.json({"timeout!": int}))
        return Answer(204)

    def reach(self, request, id):
        self.keep_key_out(str(request.headers).encode() + request.content)
        with self.lock:
            sandbox = self.sandboxes.get(id)
            if not sandbox or sandbox.state != "running":
                raise Refusal(502, "The sandbox was not found", sandboxId=id)
        return sandbox

    def reach_envd(self, request, id, user):
        sandbox = self.reach(request, id)
        if request.headers.get("x-access-token") != sandbox.envd_token:
            raise Refusal(401, "unauthorized access, please provide a valid access token")
        if user not in USERS:
            raise Mistake(401, f"invalid username: '{user}'")
        return sandbox.machine

    def upload(self, request, id):
        query = request.parameters("path", "username")
        user = query.get("username", "user")
        machine = self.reach_envd(request, id, user)
        form = request.form()
        if [*form] != ["file"] or not query.get("path", "").startswith("/"):
            raise Mistake(400, "it takes one file, and an absolute path")
        if complaint := self.write(machine, user, query["path"], form["file"][1]):
            raise Refusal(500, complaint)
        name = query["path"].rsplit("/", 1)[1]
        return Answer(200, [{"name": name, "path": query["path"], "type": "file"}])

    def execute(self, request, id):
        basic = request.headers.get("authorization", "Basic dXNlcjo=").removeprefix("Basic ")
        user = base64.b64decode(basic).decode().removesuffix(":")
        machine = self.reach_envd(request, id, user)
        if request.headers.get("connect-protocol-version") != "1":
            raise Mistake(400, "the protocol's version is missing")
        if "connect-timeout-ms" in request.headers:
            raise Mistake(400, "this would kill the process once the time is up")
        if request.content[:5] != struct.pack(">BI", 0, max(len(request.content) - 5, 0)):
            raise Mistake(400, "the body is not one envelope")
        body = request.json(START, request.content[5:], STREAM)
        if body.get("stdin", True):
            raise Mistake(400, "its input would never end")
        wanted = body["process"]
        argv = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', wanted.get("cwd", "/"), wanted["cmd"]]
        process = machine.start(
            user, argv + wanted.get("args", []), wanted.get("envs"), stdin=subprocess.DEVNULL
        )
        return Answer(200, events_of(process), {"Content-Type": STREAM})

    def dial(self, request, id, port):
        sandbox = self.reach(request, id)
        if request.headers.get("e2b-traffic-access-token", "") != sandbox.traffic_token:
            raise Refusal(403, "Invalid traffic access token", sandboxId=id)
        return self.tunnel(request, sandbox.machine, int(port))


class E2bByName(E2b):
    """As the real one is reached: by TLS, at names under a domain. libcurl takes every name under
    localhost for loopback."""

    def secure(self, server):
        folder = Path(tempfile.mkdtemp(dir=self.installation.stage / "work"))
        folder.chmod(0o755)
        self.certificate, key = folder / "certificate.pem", folder / "key.pem"
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        names = ["-subj", "/CN=stand-in", "-addext", "subjectAltName=DNS:*.e2b.localhost"]
        files = ["-keyout", key, "-out", self.certificate]
        subprocess.run([*new.split(), *names, *files], capture_output=True, check=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, key)
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )

    def variables(self):
        domain = {"E2B_DOMAIN": f"e2b.localhost:{self.port}"}
        return domain | {"E2B_API_KEY": self.key, "SSL_CERT_FILE": str(self.certificate)}
