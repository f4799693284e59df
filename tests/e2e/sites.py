"""The tests' own internet: servers on loopback, under the names in tests/hosts."""

import base64
import contextlib
import hashlib
import http.client
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

from driver import becoming
from registries import Registries

WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


SITE_NAMES = [
    f"{name}{number}.test"
    for name in ("site", "*.site", "other", "intranet")
    for number in range(1, 5)
] + ["only-the-proxy-knows.test"]


class Authority:
    """A made-up certificate authority, and one server certificate for all those hosts."""

    def __init__(self, folder, hosts=SITE_NAMES):
        folder.chmod(0o755)
        self.certificate, self.server, self.key = (
            folder / n for n in ("ca.pem", "site.pem", "site.key")
        )
        names = ",".join(f"DNS:{host}" for host in hosts)
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        script = f"""
            {new} -subj /CN=Tests -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
            {new} -subj /CN=site -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key \\
                -addext basicConstraints=CA:FALSE -addext subjectAltName={names}
        """
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.server, self.key)


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 256
    block_on_close = False

    def handle_error(self, request, client_address):
        """Clients that hang up early are part of the tests."""


class Web(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def do_GET(self):
        site = self.server.site
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        site.requests.append(
            (self.command, self.headers["Host"], self.path, self.headers["Authorization"])
        )
        path = unquote(urlsplit(self.path).path)
        login = next((value for top, value in site.logins.items() if path.startswith(top)), None)
        if login and login != self.headers["Authorization"]:
            self.answer(401, f"not {self.headers['Authorization']}".encode())
        elif self.headers["Upgrade"] == "websocket":
            self.echo_one_message()
        elif path.startswith("/git/"):
            owner = site.folder.stat().st_uid
            self.answer(*self.ask_git(site.folder, owner, path.removeprefix("/git"), body))
        elif path == "/digest":
            self.answer(200, hashlib.sha256(body).hexdigest().encode())
        else:
            self.answer(*site.pages.get(path, (404,)))

    do_HEAD = do_POST = do_PUT = do_GET

    def echo_one_message(self):
        digest = hashlib.sha1(self.headers["Sec-WebSocket-Key"].encode() + WEBSOCKET_GUID).digest()
        accept = base64.b64encode(digest).decode()
        self.answer(
            101,
            headers={
                "Upgrade": "websocket",
                "Connection": "Upgrade",
                "Sec-WebSocket-Accept": accept,
            },
        )
        size, mask = self.rfile.read(2)[1] & 127, self.rfile.read(4)
        text = bytes(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(size)))
        self.wfile.write(bytes([0x81, size]) + text)
        self.close_connection = True

    def ask_git(self, folder, uid, path, body):
        """The status, body and headers with which git answers for that user's repositories."""
        variables = {
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "PATH_INFO": path,
            "QUERY_STRING": urlsplit(self.path).query,
            "REQUEST_METHOD": self.command,
            "REMOTE_USER": "tester",
            "PATH": "/usr/bin:/bin",
        }
        argv = [*becoming(uid), "git", "http-backend"]
        said = subprocess.run(argv, env=variables, input=body, capture_output=True).stdout
        head, content = said.split(b"\r\n\r\n", 1)
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200")[:3]), content, headers


def carry(one, another):
    other = {one: another, another: one}
    while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
        other[ready].sendall(data)


class Proxy(Web):
    """A company's: it wants a password, and takes no tunnel to port 80."""

    def admits(self):
        self.server.site.proxied.append(f"{self.command} {self.path}")
        if (
            self.headers["Proxy-Authorization"]
            != "Basic " + base64.b64encode(b"me:proxy-secret").decode()
        ):
            self.answer(407)
            return False
        return True

    def do_CONNECT(self):
        port = int(self.path.split(":")[1])
        if not self.admits() or port == 80:
            return
        with socket.create_connection((self.server.site.address, port)) as far:
            self.answer(200)
            carry(self.connection, far)
        self.close_connection = True

    def do_GET(self):
        if self.admits():
            url = urlsplit(self.path)
            with contextlib.closing(http.client.HTTPConnection(self.server.site.address)) as far:
                far.request("GET", url.path, headers={"Host": url.netloc})
                reply = far.getresponse()
                self.answer(reply.status, reply.read())


class Site(Registries):
    """`name`, its www. and cdn., and `other` are one public address. `intranet` is a private one."""

    def __init__(self, number, authority, folder):
        super().__init__()
        self.name, self.other, self.intranet = (
            f"{n}{number}.test" for n in ("site", "other", "intranet")
        )
        self.address, self.private_address = f"198.51.100.{number}", f"127.0.1.{number}"
        self.authority, self.folder = authority, folder
        self.pages["/"] = (200, b"hello\n")
        self.logins = {}
        self.requests, self.proxied, self.connections = [], [], []
        self.servers = []

    def __enter__(self):
        for address in self.address, self.private_address:
            self.serve(Web, address, 80)
            self.serve(Web, address, 443, tls=True)
        return self

    def __exit__(self, *_):
        for server, thread in self.servers:
            server.socket.shutdown(socket.SHUT_RDWR)  # Wakes it at once.
            server.shutdown()
            thread.join()
            server.server_close()

    def serve(self, handler, address, port=0, tls=False):
        def handle(connection, peer, server):
            self.connections.append(server.server_address)
            if tls:
                connection = self.authority.context.wrap_socket(connection, server_side=True)
            with connection:
                handler(connection, peer, server)

        server = Server((address, port), handle)
        server.site = self
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        self.servers.append((server, thread))
        return server.server_address[1]

    def greeter(self, address=None, port=0):
        """Speaks first, and answers in capitals once the client has said all. Returns its port."""

        def talk(connection, *_):
            connection.sendall(b"greetings\n")
            connection.sendall(connection.makefile("rb").read().upper())

        return self.serve(talk, address or self.address, port)

    def proxy(self):
        return f"http://me:proxy-secret@127.0.0.1:{self.serve(Proxy, '127.0.0.1')}"

    def socks_proxy(self):
        def talk(connection, *_):
            heard = connection.makefile("rb", buffering=0)
            heard.read(heard.read(2)[1])
            connection.sendall(b"\5\0")
            name, port = heard.read(heard.read(5)[4]).decode(), int.from_bytes(heard.read(2), "big")
            self.proxied.append(f"SOCKS {name}:{port}")
            connection.sendall(b"\5\0\0\1" + bytes(6))
            with socket.create_connection((self.address, port)) as far:
                carry(connection, far)

        return f"socks5://127.0.0.1:{self.serve(talk, '127.0.0.1')}"
