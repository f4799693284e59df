"""An app to preview. Usage: preview_app.py [ADDRESS [PORT]]"""

import base64
import hashlib
import json
import os
import socket
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote_to_bytes

go_on = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def answer(self, body, kind="text/plain"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def pieces(self):
        left = int(self.headers.get("Content-Length", 0))
        while left and (piece := self.rfile.read1(min(left, 65536))):
            left -= len(piece)
            yield piece
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            yield self.rfile.read(size + 2)[:-2]

    def at_(self, _):
        self.answer(b"<h1>the app</h1>", "text/html")

    def at_file(self, name):
        self.answer(Path(name).read_bytes() if Path(name).exists() else b"missing")

    def at_headers(self, _):
        self.answer(json.dumps({k.lower(): v for k, v in self.headers.items()}).encode())

    def at_raw(self, answer):
        self.wfile.write(unquote_to_bytes(answer))

    def at_flood(self, _):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n" + b"x-more: more\r\n" * 10000)

    def at_echo(self, _):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for piece in self.pieces():
            self.wfile.write(piece)

    def at_digest(self, _):
        self.answer(hashlib.sha256(b"".join(self.pieces())).hexdigest().encode())

    def at_events(self, _):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: 1\n\n")
        go_on.wait()
        self.wfile.write(b"data: 2\n\n")

    def at_go(self, _):
        go_on.set()
        self.answer(b"")

    def at_exit(self, _):
        print("goodbye", flush=True)
        os._exit(3)

    def at_socket(self, _):
        """Says what it was asked with, and then returns each short message."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        proof = base64.b64encode(hashlib.sha1(key.encode()).digest())
        seen = f"{self.headers['Host']} {self.headers['Origin']} {self.headers['Cookie']}".encode()
        self.wfile.write(
            b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: %s\r\n\r\n\x81%c%s" % (proof, len(seen), seen)
        )
        while head := self.rfile.read(6):
            masked = self.rfile.read(head[1] & 127)
            plain = bytes(byte ^ head[2 + i % 4] for i, byte in enumerate(masked))
            self.wfile.write(bytes([head[0], len(plain)]) + plain)

    def do_GET(self):
        name, _, query = self.path[1:].partition("?")
        getattr(self, f"at_{name}", lambda _: self.send_error(404))(query)

    do_POST = do_HEAD = do_GET


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 512


if __name__ == "__main__":
    address = sys.argv[1] if sys.argv[1:] else "127.0.0.1"
    port = int(sys.argv[2] if sys.argv[2:] else os.environ.get("PORT", 3000))
    Server.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
    Server((address, port), Handler).serve_forever()
