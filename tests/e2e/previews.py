"""Visits previews as a browser would, without looking their names up."""

import contextlib
import http.client
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import websocket

from driver import PATIENCE
from server import Answer

APP = ["python3", "app.py"]
SOURCE = Path(__file__).with_name("preview_app.py").read_text()


class Tab:
    def __init__(self, url, server=None):
        self.where = urlsplit(url)
        self.origin = f"{self.where.scheme}://{self.where.netloc}"
        self.address = urlsplit(server.url).hostname if server else "127.0.0.1"
        self.authority = server and server.authority
        self.headers = {}

    def dial(self):
        plain = socket.create_connection((self.address, self.where.port), PATIENCE)
        if not self.authority:
            return plain
        context = ssl.create_default_context(cafile=self.authority)
        return context.wrap_socket(plain, server_hostname=self.address)

    def connect(self):
        connection = http.client.HTTPConnection(self.where.netloc)
        connection.sock = self.dial()
        return contextlib.closing(connection)

    @contextlib.contextmanager
    def open(self, path, headers=None, method="GET", body=None):
        with self.connect() as connection:
            connection.request(method, path, body, self.headers | (headers or {}))
            with connection.getresponse() as response:
                yield response

    def send(self, *request, **options):
        with self.open(*request, **options) as response:
            return Answer(response.status, response.headers, response.read())

    def get(self, *request, **options):
        answer = self.send(*request, **options)
        assert answer.status == 200, answer
        return answer.body.decode()

    def head_of(self, method, path, *more):
        lines = [f"{name}: {value}" for name, value in self.headers.items()]
        first = [f"{method} {path} HTTP/1.1", f"Host: {self.where.netloc}"]
        return "\r\n".join([*first, *lines, *more, "", ""]).encode()

    def websocket(self, origin=None):
        return contextlib.closing(
            websocket.create_connection(
                f"ws://{self.where.netloc}/socket",
                PATIENCE,
                socket=self.dial(),
                header=self.headers,
                origin=origin or self.origin,
            )
        )


def enter(link, client=None):
    """Follows a link. One that does not sign in needs a `client` of the server's."""
    if client:
        answer = client.send("GET", urlsplit(link).path)
        assert answer.status == 303, answer
        link = answer.headers["location"]
    tab = Tab(link, client and client.server)
    answer = tab.send(tab.where.path)
    assert (answer.status, answer.headers["location"]) == (303, "/"), answer
    tab.cookie = answer.headers["set-cookie"]
    tab.headers["Cookie"] = tab.cookie.split(";")[0]
    return tab


def start(client, workspace="ws", **params):
    """Gives the workspace the app, and previews it."""
    client.inside(workspace, "cat > app.py", stdin=SOURCE, keep=True)
    return client.post(f"/v1/workspaces/{workspace}/preview", {"argv": APP} | params)
