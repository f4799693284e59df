"""Ways to listen in on a remote client, or to stand in for its server."""

import contextlib
import socket
import socketserver
import threading


def read_head(file):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (line := file.readline()):
        head += line
    return head


def read_frame(file):
    """A client's next WebSocket frame as (its bytes, its opcode, its payload), or None."""
    raw = file.read(2)
    if len(raw) < 2:
        return None
    size = raw[1] & 127
    raw += file.read({126: 2, 127: 8}.get(size, 0))
    size = int.from_bytes(raw[2:], "big") if size > 125 else size
    mask, masked = file.read(4), file.read(size)
    key = (mask * (size // 4 + 1))[: len(masked)]
    clear = int.from_bytes(masked, "big") ^ int.from_bytes(key, "big")
    return raw + mask + masked, raw[0] & 15, clear.to_bytes(len(masked), "big")


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, _):
        with contextlib.suppress(OSError), request.makefile("rb") as file:
            self.converse(request, file)


class Tap(Listener):
    """Stands before a server, and notes what clients say."""

    def __init__(self, server):
        self.behind = server
        self.heard = []
        super().__init__()

    def sent(self):
        """Since the last time."""
        heard, self.heard = self.heard, []
        return b"".join(heard)

    def converse(self, client, file):
        def answer():
            with contextlib.suppress(OSError):
                while chunk := onward.recv(1 << 16):
                    client.sendall(chunk)

        with self.behind.dial() as onward:
            threading.Thread(target=answer, daemon=True).start()
            onward.sendall(read_head(file))
            while frame := read_frame(file):
                self.heard.append(frame[2])
                onward.sendall(frame[0])
            onward.shutdown(socket.SHUT_RDWR)
