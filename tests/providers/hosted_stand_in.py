"""What the stand-ins for E2B and Daytona share: a strict HTTP server that fails on demand."""

import contextlib
import json
import random
import re
import socket
import subprocess
import threading
import time
import traceback
from dataclasses import dataclass, field
from email.parser import BytesHeaderParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from conformance import Conformance
from rig import Rig

# "after" is once the request has had its effect.
FAULTS = ("429", "5xx before", "5xx after", "cut before", "cut after")
FAULT_RATE = 0.06
NAME, OWNER = "paddock.name", "paddock.owner"


class Refusal(Exception):
    def __init__(self, status, message, headers=None, **details):
        self.status, self.message, self.headers, self.details = status, message, headers, details


class Mistake(Refusal):
    """A refusal that no correct client earns. It fails the test."""


class Labels:
    """In a schema: an object of strings."""


def check(value, schema, where="body"):
    """A schema is a type, Labels, [schema], or {name: schema}, where ! marks a required name."""
    if schema is Labels:
        schema = dict.fromkeys(value if isinstance(value, dict) else (), str)
    kind = schema if isinstance(schema, type) else type(schema)
    if type(value) is not kind:
        raise Mistake(400, f"{where} must be of type {kind.__name__}")
    if isinstance(schema, list):
        for item in value:
            check(item, schema[0], f"{where}[]")
    elif isinstance(schema, dict):
        members = {name.rstrip("!"): each for name, each in schema.items()}
        required = {name[:-1] for name in schema if name.endswith("!")}
        if wrong := (value.keys() - members.keys()) | (required - value.keys()):
            raise Mistake(400, f"{where} has these unknown or missing: {sorted(wrong)}")
        for name, member in value.items():
            check(member, members[name], f"{where}.{name}")


def field_names(value, schema, prefix=""):
    members = {name.rstrip("!"): each for name, each in schema.items()}
    for name, member in value.items():
        yield prefix + name
        if isinstance(members[name], dict):
            yield from field_names(member, members[name], f"{prefix}{name}.")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    content: bytes
    operation: str = ""
    time: float = field(default_factory=time.monotonic)
    body: object = None
    fields: set = field(default_factory=set)  # The names that it has used.
    status: int = 0
    is_accepted: bool = False

    def json(self, schema, content=None, kind="application/json"):
        content = self.content if content is None else content
        if content and self.headers.get_content_type() != kind:
            raise Mistake(415, f"the body must be {kind}")
        try:
            body = json.loads(content or "{}")
        except ValueError as error:
            raise Mistake(400, str(error)) from error
        check(body, schema)
        self.body = body
        self.fields |= set(field_names(body, schema))
        return body

    def parameters(self, *known):
        if unknown := self.query.keys() - set(known):
            raise Mistake(400, f"unknown parameters: {sorted(unknown)}")
        self.fields |= {f"?{name}" for name in self.query}
        return {name: ",".join(values) for name, values in self.query.items()}

    def form(self):
        """{name: (its file's name or None, its bytes)}, in order."""
        if self.headers.get_content_type() != "multipart/form-data":
            raise Mistake(400, "the body must be a multipart form")
        line = b"\r\n--" + self.headers.get_param("boundary").encode()
        first, *parts, last = (b"\r\n" + self.content).split(line)
        if first or last.rstrip() != b"--":
            raise Mistake(400, "the form is malformed")
        found = {}
        for part in parts:
            head, content = part.removeprefix(b"\r\n").split(b"\r\n\r\n", 1)
            headers = BytesHeaderParser().parsebytes(head)
            name = headers.get_param("name", header="content-disposition")
            found[name] = (headers.get_filename(), content)
        self.fields |= found.keys()
        return found


@dataclass
class Answer:
    status: int
    body: object = None  # Bytes, an iterator of them, or what is to be JSON.
    headers: dict = field(default_factory=dict)
    tunnel: tuple = ()  # In place of all those: a machine, and a socket into it.


def pour(source, sink):
    with contextlib.suppress(OSError):
        while chunk := source.recv(1 << 18):
            sink.sendall(chunk)
    for each in (source, sink):
        with contextlib.suppress(OSError):
            socket.socket.shutdown(each, socket.SHUT_RDWR)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def read_content(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def serve(self):
        url = urlsplit(self.path)
        content = self.read_content()
        request = Request(self.command, url.path, parse_qs(url.query), self.headers, content)
        if len(content) < int(self.headers.get("content-length", 0)):
            answer = None
        else:
            answer = self.server.stand_in.answer(request)
        self.close_connection = not answer or bool(answer.tunnel)
        if answer and answer.tunnel:
            self.join(*answer.tunnel)
        elif answer:
            self.send(answer)

    do_GET = do_POST = do_DELETE = serve

    def send(self, answer):
        self.send_response(answer.status)
        body = answer.body
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
            self.send_header("Content-Type", "application/json; charset=utf-8")
        for name, value in answer.headers.items():
            self.send_header(name, value)
        if body is None or isinstance(body, bytes):
            self.send_header("Content-Length", len(body or b""))
            self.end_headers()
            self.wfile.write(body or b"")
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def join(self, machine, inner):
        head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        with inner:
            machine.connections.append(inner)
            inner.sendall(f"{self.requestline}\r\n{head}\r\n".encode())
            down = threading.Thread(target=pour, args=(inner, self.connection), daemon=True)
            down.start()
            pour(self.connection, inner)
            down.join()


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        self.stand_in.mistakes.append(traceback.format_exc())


class StandIn(Rig):
    """A subclass has `routes`: (the method of its own that answers, "METHOD pattern")."""

    routes = ()
    key = ""
    PAGE = 3  # Smaller than any service's, so that paging is always in use.

    def __init__(self, installation):
        self.installation = installation
        self.sandboxes = {}
        self.lock = threading.RLock()
        self.has_ended = threading.Event()
        self.skew = 0
        self.reset()

    def reset(self):
        self.requests, self.mistakes, self.planned, self.delayed = [], [], [], []
        self.rate, self.dice = 0, random.Random(0)
        self.heeds_filters = True
        self.decoys = []  # Programs that come first on a new machine's PATH.

    @contextlib.contextmanager
    def during(self, test):
        """In the conformance suite, some requests meet a fault."""
        self.reset()
        if test.cls and issubclass(test.cls, Conformance):
            self.rate, self.dice = FAULT_RATE, random.Random(test.node.name)
        yield
        self.clear()
        assert not self.mistakes, "\n".join(self.mistakes)

    @contextlib.contextmanager
    def planted(self, labels, count):
        """Sandboxes that are only listed. Gives a function that says how many of them are left."""
        with self.lock:
            made = [self.dummy(labels) for _ in range(count)]
            self.sandboxes |= {sandbox.id: sandbox for sandbox in made}
        try:
            yield lambda: sum(sandbox.id in self.sandboxes for sandbox in made)
        finally:
            with self.lock:
                for sandbox in made:
                    self.sandboxes.pop(sandbox.id, None)

    def equip(self, user):
        user.env.update(self.variables())

    def __enter__(self):
        self.server = Server(("127.0.0.1", 0), Handler)
        self.server.stand_in = self
        self.port = self.server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        self.secure(self.server)
        self.threads = [
            threading.Thread(target=self.server.serve_forever, args=(0.05,)),
            threading.Thread(target=self.keep_time),
        ]
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.has_ended.set()
        self.server.shutdown()
        for thread in self.threads:
            thread.join()
        self.server.server_close()
        self.clear()

    def secure(self, server):
        pass

    def clear(self):
        with self.lock:
            for sandbox in list(self.sandboxes.values()):
                self.end(sandbox)

    def end(self, sandbox):
        del self.sandboxes[sandbox.id]
        if sandbox.machine:
            sandbox.machine.discard()

    def named(self, name):
        with self.lock:
            [found] = [s for s in self.sandboxes.values() if s.labels.get(NAME) == name]
        return found

    def only(self):
        [name] = self.machines()
        return self.named(name)

    def destroy(self, name):
        with self.lock:
            self.end(self.named(name))

    def now(self):
        return time.time() + self.skew

    def skip(self, seconds):
        """Moves its own clock on."""
        with self.lock:
            self.skew += seconds

    def keep_time(self):
        while not self.has_ended.wait(0.05):
            with self.lock:
                for sandbox in list(self.sandboxes.values()):
                    try:
                        self.tick(sandbox)
                    except Exception:
                        self.mistakes.append(traceback.format_exc())

    def inject(self, operation, *faults):
        """For its next requests, one each: None, one of FAULTS, a Refusal, an Answer, or "cut late",
        which has its effect only after the request that follows."""
        self.planned += [(operation, fault) for fault in faults]

    def seen(self, operation):
        return [request for request in self.requests if request.operation == operation]

    def usage(self):
        """Each operation that has been accepted, and each name that was used in it."""
        accepted = [request for request in self.requests if request.is_accepted]
        return {(each.operation, name) for each in accepted for name in ("", *each.fields)}

    def next_fault(self, operation):
        with self.lock:
            for entry in self.planned:
                if entry[0] == operation:
                    self.planned.remove(entry)
                    return entry[1] or ""
            return self.dice.choice(FAULTS) if self.dice.random() < self.rate else ""

    def route(self, request):
        for name, pattern in self.routes:
            if match := re.fullmatch(pattern, f"{request.method} {self.address(request)}"):
                request.operation = name
                return lambda: getattr(self, name)(request, *match.groups())
        raise Mistake(404, f"there is no {request.method} {request.path}")

    def answer(self, request):
        """None is a cut."""
        self.requests.append(request)
        try:
            answer = self.perform(request, self.route(request))
        except Refusal as refusal:
            if isinstance(refusal, Mistake):
                self.mistakes.append(f"{request.method} {request.path}: {refusal.message}")
            answer = self.refuse(request, refusal)
        request.status = answer.status if answer else 0
        return answer

    def perform(self, request, act):
        fault = self.next_fault(request.operation)
        if isinstance(fault, Refusal):
            raise fault
        if isinstance(fault, Answer):
            return fault
        if fault == "429":
            raise Refusal(429, "Too many requests", self.rate_headers(request.operation))
        if fault == "cut late":
            self.delayed.append(act)
            return None
        if not fault.endswith("before"):
            answer = self.act_in_turn(act)
            request.is_accepted = answer.status < 300
            if not fault:
                return answer
            if answer.tunnel:
                answer.tunnel[1].close()
            elif hasattr(answer.body, "__next__"):
                list(answer.body)
        if fault.startswith("cut"):
            return None
        # From a load balancer, which does not speak the service's JSON.
        return Answer(self.dice.choice((502, 503, 504)), b"<html>upstream unavailable</html>")

    def act_in_turn(self, act):
        with self.lock:
            delayed, self.delayed = self.delayed, []
        try:
            return act()
        finally:
            for each in delayed:
                each()

    def tunnel(self, request, machine, port):
        if request.headers.get("upgrade", "").lower() != "websocket":
            raise Mistake(400, "only WebSockets are passed on")
        self.keep_key_out(str(request.headers).encode())
        try:
            return Answer(101, tunnel=(machine, machine.connect(port)))
        except (OSError, RuntimeError) as error:
            raise Refusal(502, "The sandbox is running but port is not open") from error

    def keep_key_out(self, content):
        if self.key.encode() in content:
            raise Mistake(400, "the API key was on its way into a machine")

    def write(self, machine, user, path, content):
        self.keep_key_out(content)
        if complaint := machine.write(user, path, content):
            return complaint
        if "paddock" in path and machine.is_exposed(path):
            self.mistakes.append(f"every user can read {path}")
        return ""

    def having(self, labels):
        wanted = labels.items() if self.heeds_filters else set()
        return [each for each in self.sandboxes.values() if wanted <= each.labels.items()]

    def page(self, found, limit, cursor):
        """Returns the sandboxes after the cursor, and the next cursor."""
        if not 1 <= int(limit) <= 100:
            raise Mistake(400, "the limit is from 1 to 100")
        # It has characters that must be escaped.
        if cursor and not re.fullmatch(r"\+/\S+==", cursor):
            raise Mistake(400, "the cursor is not valid")
        rest = sorted((s for s in found if not cursor or s.id > cursor[2:-2]), key=lambda s: s.id)
        size = min(int(limit), self.PAGE)
        return rest[:size], f"+/{rest[size - 1].id}==" if len(rest) > size else None

    def drive(self, script, variables):
        """Runs a script beside this file, which is given the folder of the vendors' SDKs."""
        modules = self.installation.stage / "agents/lib/node_modules"
        home = self.installation.stage / f"work/{script}.home"
        home.mkdir(exist_ok=True)
        argv = ["node", Path(__file__).with_name(script), modules]
        env = variables | {"HOME": str(home), "PATH": "/usr/local/bin:/usr/bin:/bin"}
        done = subprocess.run(argv, env=env, cwd=home, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
