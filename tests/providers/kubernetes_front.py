"""Stands before the real API server, as a load balancer would, to watch and to spoil requests."""

import contextlib
import json
import re
import select
import socket
import socketserver
import ssl
import threading
import time
from dataclasses import dataclass

from kubernetes_cluster import NODE, PORT


@dataclass
class Request:
    line: str  # The method and the path.
    head: bytes
    body: bytes
    at: float
    server_name: str

    def header(self, name):
        found = re.search(rf"(?im)^{name}: *(.*)\r$", self.head.decode())
        return found and found[1]


def answer(code, content, headers=""):
    body = json.dumps(content)
    return f"HTTP/1.1 {code} So\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def refusal(code, reason, message="", headers=""):
    return answer(code, {"kind": "Status", "reason": reason, "message": message}, headers)


def read_head(link):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (byte := link.recv(1)):
            raise ConnectionError
        head += byte
    return head


def splice(one, other):
    """Neither end may wait for a record of TLS's own to turn into data."""
    peers = {one: other, other: one}
    while True:
        for source in [end for end in peers if end.pending()] or select.select(peers, [], [])[0]:
            source.setblocking(False)
            try:
                if not (data := source.recv(65536)):
                    return
            except ssl.SSLWantReadError:
                continue
            finally:
                source.setblocking(True)
            peers[source].sendall(data)


class Front(socketserver.ThreadingTCPServer):
    """It is a proxy too, for which any CONNECT leads to itself. It makes pages of two items."""

    daemon_threads = True
    request_queue_size = 64
    LOSE_ANSWER = object()

    def __init__(self, cluster, root=""):
        super().__init__(("127.0.0.1", 0), None)
        self.cluster, self.root = cluster, root.encode()
        self.port = self.server_address[1]
        self.url = f"https://127.0.0.1:{self.port}{root}"
        self.requests, self.tunnels, self.faults, self.streams = [], [], [], []
        self.lock = threading.Lock()
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(cluster.folder / "server.crt", cluster.folder / "server.key")
        self.tls.sni_callback = lambda link, name, _: setattr(link, "asked_for", name)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def spoil(self, pattern, *outcomes):
        """The next requests that match get these: each an answer, or LOSE_ANSWER."""
        self.faults += [(pattern, outcome) for outcome in outcomes]

    def seen(self, pattern):
        return [each for each in self.requests if re.search(pattern, each.line)]

    def cut_streams(self):
        for link in self.streams:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(link, socket.SHUT_RDWR)

    def finish_request(self, plain, _):
        with contextlib.suppress(OSError):
            if plain.recv(1, socket.MSG_PEEK) == b"C":
                self.tunnels.append(read_head(plain).split()[1].decode())
                plain.sendall(b"HTTP/1.1 200 Go on\r\n\r\n")
            with self.tls.wrap_socket(plain, server_side=True) as link:
                self.serve(link)

    def serve(self, link):
        head = read_head(link)
        line = head.split(b" HTTP/")[0].decode()
        request = Request(line, head, b"", time.monotonic(), getattr(link, "asked_for", None))
        request.body = link.makefile("rb").read(int(request.header("content-length") or 0))
        with self.lock:
            self.requests.append(request)
            fault = next((each for each in self.faults if re.search(each[0], line)), None)
            if fault:
                self.faults.remove(fault)
        outcome = fault and fault[1]
        if isinstance(outcome, bytes):
            return link.sendall(outcome)
        if not line.split()[1].startswith(f"{self.root.decode()}/api"):
            return link.sendall(b"HTTP/1.1 404 No\r\nContent-Length: 0\r\n\r\n")
        plain = socket.create_connection((NODE, PORT))
        with self.cluster.tls.wrap_socket(plain, server_hostname=NODE) as api:
            head = re.sub(rb"limit=\d+", b"limit=2", head.replace(self.root, b"", 1))
            api.sendall(head + request.body)
            if outcome is self.LOSE_ANSWER:
                return read_head(api)
            if request.header("upgrade"):
                self.streams.append(link)
            return splice(link, api)
