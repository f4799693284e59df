"""A stand-in for Daytona: its API, its preview proxy, and the toolbox in each sandbox.

It follows the published API clients and the errors that users have reported.
"""

import json
import re
import secrets
import subprocess
import uuid
from dataclasses import dataclass
from datetime import datetime, timezone
from http import HTTPStatus

from hosted_machine import Machine
from hosted_stand_in import NAME, Answer, Labels, Mistake, Refusal, StandIn

ORGANIZATION = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
NEW_SANDBOX = (
    dict.fromkeys(("name", "snapshot", "user", "target"), str)
    | dict.fromkeys(("cpu", "memory", "disk", "ttlMinutes"), int)
    | dict.fromkeys(("autoStopInterval", "autoArchiveInterval", "autoDeleteInterval"), int)
    | {"public": bool, "networkBlockAll": bool, "env": Labels, "labels": Labels}
    | {"buildInfo": {"dockerfileContent!": str, "contextHashes": [str]}}
)
# The most for one sandbox, and the words for it.
RESOURCES = {"cpu": (4, "CPU", ""), "memory": (8, "Memory", "GB"), "disk": (10, "Disk", "GB")}
# Whom the toolbox runs as, and whether there is a sudo.
SNAPSHOTS = {
    None: ("daytona", True),
    "daytona-medium": ("daytona", True),
    "as-root": ("root", False),
    "without-sudo": ("daytona", False),
    "broken": ("root", False),
}
IMAGE = "debian:12"
CHANGE_SECONDS = 0.1


@dataclass
class Sandbox:
    id: str
    labels: dict
    order: dict
    machine: Machine
    state: str
    desired: str
    user: str = "root"
    changed: float = 0
    active: float = 0
    expires: float = 0
    reason: str = ""
    token: str = ""


class Daytona(StandIn):
    provider = "daytona"
    pause_keeps_processes = False
    key = "dtn_0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
    routes = (
        ("create", r"POST /api/sandbox"),
        ("list", r"GET /api/sandbox"),
        ("get", r"GET /api/sandbox/([\w-]+)"),
        ("remove", r"DELETE /api/sandbox/([\w-]+)"),
        ("resume", r"POST /api/sandbox/([\w-]+)/start"),
        ("pause", r"POST /api/sandbox/([\w-]+)/stop"),
        ("extend", r"POST /api/sandbox/([\w-]+)/last-activity"),
        ("preview", r"GET /api/sandbox/([\w-]+)/ports/(\d+)/preview-url"),
        ("upload", r"POST /toolbox/([\w-]+)/files/bulk-upload"),
        ("execute", r"POST /toolbox/([\w-]+)/process/execute"),
        ("dial", r"GET ([\w-]+):(\d+)/.*"),
    )

    def reset(self):
        super().reset()
        self.can_nest = True
        # Or "refuses" or "ignores". A machine can reach its neighbour in any case.
        self.tier = "takes"
        self.longest_minutes = 0
        self.is_stalled = False  # No change of state comes to its end.

    def variables(self):
        return {"DAYTONA_API_KEY": self.key, "DAYTONA_API_URL": f"{self.url}/api"}

    def machines(self):
        with self.lock:
            wishes = {s.labels.get(NAME, s.id): s.desired for s in self.sandboxes.values()}
        words = {"started": "running", "stopped": "resting"}
        return {name: words[wish] for name, wish in wishes.items() if wish in words}

    def dummy(self, labels):
        return Sandbox(str(uuid.uuid4()), labels, {}, None, "stopped", "stopped")

    def change(self, sandbox, state, desired):
        sandbox.state, sandbox.desired, sandbox.changed = state, desired, self.now()

    def wind_down(self, sandbox):
        is_kept = sandbox.order.get("autoDeleteInterval", -1) != 0
        self.change(sandbox, *(("stopping", "stopped") if is_kept else ("destroying", "destroyed")))

    def tick(self, sandbox):
        minutes = sandbox.order.get("autoStopInterval", 15)
        if sandbox.expires and self.now() >= sandbox.expires:
            self.end(sandbox)
        elif sandbox.state == "started":
            if any(each.fileno() >= 0 for each in sandbox.machine.connections):
                sandbox.active = self.now()
            if minutes and self.now() >= sandbox.active + 60 * minutes:
                self.wind_down(sandbox)
        elif self.is_changing(sandbox) and self.now() >= sandbox.changed + CHANGE_SECONDS:
            self.arrive(sandbox)

    def is_changing(self, sandbox):
        return sandbox.state not in (sandbox.desired, "error", "build_failed")

    def arrive(self, sandbox):
        recipe = sandbox.order.get("buildInfo", {}).get("dockerfileContent")
        if self.is_stalled:
            return
        if sandbox.desired == "destroyed":
            self.end(sandbox)
        elif sandbox.desired == "stopped":
            sandbox.machine.halt()
            sandbox.state = "stopped"
        elif sandbox.state == "pending_build":
            self.change(sandbox, "building_snapshot", "started")
        elif recipe and recipe != f"FROM {IMAGE}\n":
            sandbox.state, sandbox.reason = "build_failed", "pull access denied\nfor that image"
        elif sandbox.order.get("snapshot") == "broken":
            sandbox.state, sandbox.reason = "error", "the entrypoint was not found"
        else:
            sandbox.machine.boot()
            sandbox.state, sandbox.active = "started", self.now()
            sandbox.token = secrets.token_urlsafe(24)

    def address(self, request):
        match = re.match(r"(\d+)-([\w-]+)\.", request.headers["host"])
        return f"{match[2]}:{match[1]}{request.path}" if match else request.path

    def rate_headers(self, operation):
        names = {"create": "sandbox-create", "resume": "sandbox-lifecycle"}
        name = names.get(operation, "authenticated")
        return {f"Retry-After-{name}": 1, f"X-RateLimit-Remaining-{name}": 0}

    def refuse(self, request, refusal):
        body = {"statusCode": refusal.status, "message": refusal.message, "path": request.path}
        body |= {"timestamp": datetime.now(timezone.utc).isoformat()}
        body |= {"error": HTTPStatus(refusal.status).phrase} | refusal.details
        return Answer(refusal.status, body, refusal.headers or {})

    def admit(self, request, word=None):
        if request.headers.get("authorization") != f"Bearer {self.key}":
            raise Refusal(401, "Invalid credentials")
        if request.headers.get("x-daytona-organization-id", ORGANIZATION) != ORGANIZATION:
            raise Refusal(403, "Access denied")
        found = self.sandboxes.get(word) or self.called(word)
        if word and not found:
            raise Refusal(404, f"Sandbox with ID or name {word} not found")
        return found

    def called(self, name):
        found = (s for s in self.sandboxes.values() if s.desired != "destroyed")
        return next((s for s in found if name and s.order.get("name") == name), None)

    def describe(self, sandbox):
        order = sandbox.order
        is_blocked = order.get("networkBlockAll", False) and self.tier != "ignores"
        return (
            {"id": sandbox.id, "name": order.get("name", sandbox.id), "labels": sandbox.labels}
            | {"organizationId": ORGANIZATION, "user": "daytona", "env": {}, "kvm": False}
            | {"public": order.get("public", False), "networkBlockAll": is_blocked, "gpu": 0}
            | {name: order.get(name, 1) for name in RESOURCES}
            | {name: value for name, value in order.items() if name.startswith("auto")}
            | {"state": sandbox.state, "desiredState": sandbox.desired}
            | {"target": order.get("target", "us"), "sandboxClass": "container"}
            | {"toolboxProxyUrl": f"{self.url}/toolbox", "recoverable": False}
            | ({"errorReason": sandbox.reason} if sandbox.reason else {})
        )

    def vet(self, order):
        self.keep_key_out(json.dumps(order).encode())
        if order.get("snapshot") not in SNAPSHOTS:
            raise Refusal(400, f"Snapshot {order['snapshot']} not found")
        if order.get("target", "us") not in ("us", "eu"):
            raise Refusal(404, f"Region {order['target']} not found")
        if "buildInfo" not in order and order.keys() & RESOURCES:
            raise Mistake(400, "Cannot specify Sandbox resources when using a snapshot")
        if {"buildInfo", "snapshot"} <= order.keys():
            raise Mistake(400, "a snapshot and a build exclude each other")
        for name, (most, word, unit) in RESOURCES.items():
            if order.get(name, 1) > most:
                words = f"{word} request {order[name]}{unit} exceeds maximum allowed per sandbox"
                raise Refusal(400, f"{words} ({most}{unit}).\nAsk for higher limits.")
        if "networkBlockAll" in order and self.tier == "refuses":
            words = "Network access is restricted and cannot be overridden at the sandbox level."
            raise Refusal(400, words)
        if self.called(order.get("name")):
            raise Refusal(409, f"Sandbox with name {order['name']} already exists")

    def expiry(self, minutes):
        if self.longest_minutes and not 0 < minutes <= self.longest_minutes:
            raise Refusal(400, f"TTL must be from 1 to {self.longest_minutes} minutes")
        return minutes and self.now() + 60 * minutes

    def create(self, request):
        with self.lock:
            self.admit(request)
            self.vet(order := request.json(NEW_SANDBOX))
            expires = self.expiry(order.get("ttlMinutes", self.longest_minutes))
            is_built = "buildInfo" in order
            user, has_sudo = SNAPSHOTS["as-root" if is_built else order.get("snapshot")]
            machine = Machine(self.installation, self.decoys, self.can_nest, has_sudo)
            id, labels = str(uuid.uuid4()), order.get("labels", {})
            sandbox = Sandbox(id, labels, order, machine, "", "", user, expires=expires)
            self.change(sandbox, "pending_build" if is_built else "creating", "started")
            self.sandboxes[id] = sandbox
            return Answer(200, self.describe(sandbox))

    def list(self, request):
        with self.lock:
            self.admit(request)
            query = request.parameters("cursor", "limit", "labels")
            found = self.having(json.loads(query.get("labels", "{}")))
            page, cursor = self.page(found, query.get("limit", 100), query.get("cursor"))
            return Answer(200, {"items": [*map(self.describe, page)], "nextCursor": cursor})

    def get(self, request, word):
        with self.lock:
            return Answer(200, self.describe(self.admit(request, word)))

    def settled(self, request, word):
        sandbox = self.admit(request, word)
        if self.is_changing(sandbox):
            raise Refusal(409, "Sandbox state change in progress")
        return sandbox

    def remove(self, request, word):
        with self.lock:
            sandbox = self.settled(request, word)
            self.change(sandbox, "destroying", "destroyed")
            return Answer(200, self.describe(sandbox))

    def resume(self, request, word):
        with self.lock:
            sandbox = self.settled(request, word)
            if sandbox.state == "stopped":
                self.change(sandbox, "starting", "started")
            elif sandbox.state != "started":
                raise Refusal(400, "Sandbox is not in valid state")
            return Answer(200, self.describe(sandbox))

    def pause(self, request, word):
        with self.lock:
            sandbox = self.settled(request, word)
            request.parameters("force")
            if sandbox.state != "started":
                raise Refusal(400, "Sandbox is not started")
            self.wind_down(sandbox)
            return Answer(200, self.describe(sandbox))

    def extend(self, request, word):
        with self.lock:
            sandbox = self.admit(request, word)
            request.json({"activityType": str})
            sandbox.active = self.now()
        return Answer(201)

    def preview(self, request, word, port):
        with self.lock:
            sandbox = self.admit(request, word)
            # libcurl takes every name under localhost for loopback.
            url = f"http://{port}-{sandbox.id}.proxy.localhost:{self.port}"
            return Answer(200, {"sandboxId": sandbox.id, "url": url, "token": sandbox.token})

    def reach(self, sandbox):
        if sandbox.state != "started":
            raise Refusal(400, "failed to resolve the sandbox's address. Is the Sandbox started?")
        sandbox.active = self.now()
        return sandbox

    def upload(self, request, id):
        with self.lock:
            sandbox = self.reach(self.admit(request, id))
        form = request.form()
        if [*form] != ["files[0].path", "files[0].file"] or not form["files[0].file"][0]:
            raise Mistake(400, "it takes a path, and then a file")
        path, content = form["files[0].path"][1].decode(), form["files[0].file"][1]
        complaint = self.write(sandbox.machine, sandbox.user, path, content)
        return Answer(400, {"errors": [f"{path}: {complaint}"]}) if complaint else Answer(200)

    def execute(self, request, id):
        with self.lock:
            sandbox = self.reach(self.admit(request, id))
        body = request.json({"command!": str, "timeout": int, "envs": Labels})
        self.keep_key_out(request.content)
        process = sandbox.machine.start(
            sandbox.user, ["bash"], body.get("envs"), stderr=subprocess.STDOUT
        )
        try:
            output = process.communicate(body["command"].encode(), body.get("timeout", 10))[0]
        except subprocess.TimeoutExpired as error:
            process.kill()
            process.wait()
            raise Refusal(408, "command execution timeout") from error
        text = output.decode(errors="replace")
        return Answer(200, {"exitCode": process.returncode, "result": text})

    def dial(self, request, id, port):
        with self.lock:
            if not (sandbox := self.sandboxes.get(id)):
                raise Refusal(404, "Sandbox not found")
            token = request.headers.get("x-daytona-preview-token")
            if token != sandbox.token and not sandbox.order.get("public"):
                raise Refusal(401, "Invalid or expired preview token")
            self.reach(sandbox)
        return self.tunnel(request, sandbox.machine, int(port))
