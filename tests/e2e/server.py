"""Runs `paddock serve` as a test's user, and calls it as any of a team's people."""

import contextlib
import http.client
import json
import socket
import ssl
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

import websocket

from driver import PATIENCE, read_until


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def frames(response):
    """Each frame of an event stream, as a dictionary of its fields."""
    frame = {}
    while line := response.readline():
        name, _, value = line.decode().rstrip("\n").partition(": ")
        if name:
            frame[name] = value if value == "[DONE]" or name != "data" else json.loads(value)
        elif frame:
            yield frame
            frame = {}


def converse(connection):
    """Reads a WebSocket to its last message. Returns that, and each stream's bytes."""
    outputs = {1: bytearray(), 2: bytearray()}
    while True:
        message = connection.recv()
        if isinstance(message, bytes):
            outputs[message[0]] += message[1:]
        elif "event" not in json.loads(message):
            return json.loads(message), {stream: bytes(data) for stream, data in outputs.items()}


def await_output(connection, wanted):
    seen = b""
    while wanted not in seen:
        message = connection.recv()
        assert message, seen
        seen += message[1:] if isinstance(message, bytes) else b""


class Client:
    """Somebody with a token, a cookie or neither."""

    def __init__(self, server, token=None, **headers):
        self.server = server
        self.token = token
        self.headers = headers | ({"Authorization": f"Bearer {token}"} if token else {})

    @contextlib.contextmanager
    def open(self, method, path, body=None, headers=None):
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.closing(self.server.connect()) as connection:
            connection.request(method, path, payload, self.headers | (headers or {}))
            with connection.getresponse() as response:
                yield response

    def send(self, method, path, body=None, headers=None):
        with self.open(method, path, body, headers) as response:
            return Answer(response.status, response.headers, response.read())

    def call(self, method, path, body=None, status=None, headers=None):
        """The JSON of an answer, which must be a success or have that status."""
        answer = self.send(method, path, body, headers)
        assert answer.status == status if status else answer.status < 300, answer
        return answer.json if answer.body else None

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def stream(self, method, path, body=None, headers=None):
        """All the frames of a stream that ends."""
        with self.open(method, path, body, headers) as response:
            assert response.status == 200, response.read()
            assert response.headers["content-type"] == "text/event-stream"
            return list(frames(response))

    def websocket(self, path, /, headers=None, origin=None, **params):
        url = f"ws{self.server.url.removeprefix('http')}{path}?{urlencode(params, doseq=True)}"
        return contextlib.closing(
            websocket.create_connection(
                url,
                PATIENCE,
                header=self.headers | (headers or {}),
                origin=origin,
                suppress_origin=not origin,
                sslopt={"ca_certs": self.server.authority},
            )
        )

    def new(self, name, **options):
        """A workspace that has started, which is empty unless it is given an origin."""
        origin = {} if {"repo", "git", "project_id"} & options.keys() else {"empty": True}
        made = self.post("/v1/workspaces/create", {"name": name, **origin, **options})
        # This waits for the start, if any of it is left.
        self.send("POST", f"/v1/workspaces/{name}/resume")
        status = self.get(f"/v1/workspaces/{name}")
        assert status["state"] == "active", status
        return made["workspace_id"]

    def try_origin(self, status=None, **origin):
        """A create fetches in the background. A run does the same, and answers with the outcome."""
        return self.post("/v1/run", {"argv": ["true"], **origin}, status=status)

    def left_out(self, workspace):
        events = self.stream("GET", f"/v1/workspaces/{workspace}/history")
        notes = (frame["data"]["message"].get("metadata", {}) for frame in events)
        captures = (note["left_out"] for note in notes if note.get("kind") == "capture")
        return {each["path"]: each["reason"] for each in next(captures, [])}

    def inside(self, workspace, script, **options):
        done = self.post(
            f"/v1/workspaces/{workspace}/exec", {"argv": ["sh", "-ec", script], **options}
        )
        assert done["exit_status"] == 0, done
        return done["stdout"]


class Server:
    def __init__(self, user, *arguments, authority=None):
        self.user = user
        self.arguments = arguments
        self.authority = authority and str(authority)
        self.stranger = Client(self)

    def __enter__(self):
        self.log_file = self.user.folder / "serve.log"
        with self.log_file.open("w") as log:
            argv = ["paddock", "serve", "--json", "--port", "0", *self.arguments]
            self.process = self.user.start(*argv, stderr=log)
        about = json.loads(read_until(self.process.stdout.fileno(), b"\n"))
        self.url, self.port = about["url"], about["port"]
        self.operator = Client(self, self.user.paddock("token", "create").stdout.strip())
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.stop()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log_file.read_text()

    def log(self):
        return [json.loads(line) for line in self.log_file.read_text().splitlines()]

    def connect(self):
        if not self.authority:
            return http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)
        context = ssl.create_default_context(cafile=self.authority)
        host = urlsplit(self.url).hostname
        return http.client.HTTPSConnection(host, self.port, timeout=PATIENCE, context=context)

    def dial(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def person(self, name, role="member", team=None):
        """Adds them, and their team if that is new. With none, they are in the operator's."""
        if team and team not in [each["name"] for each in self.operator.get("/v1/teams")]:
            self.operator.post("/v1/teams", {"name": team})
        self.operator.post("/v1/users", {"user": name, "role": role, "team": team})
        return Client(self, self.operator.post("/v1/tokens", {"user": name, "team": team})["token"])

    def browser(self, client):
        """The same person, with a cookie in place of their token."""
        link = urlsplit(client.post("/v1/links")["link"]).path
        answer = self.stranger.send("POST", link, headers={"Origin": self.url})
        assert answer.status == 303, answer
        return Client(self, Cookie=answer.headers["set-cookie"].split(";")[0])
