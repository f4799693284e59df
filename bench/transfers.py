"""A large stream out of a sandbox, and one into it."""

import os
import socket
import subprocess
import threading

from programs import SITE, bytes_in, engine_and_guests, inside, paddock
from table import compare, judged, megabytes, of_the_speed, print_row
from timing import size

PIECE = 4 << 20
PIECES = size(256, 32)
AMOUNT = f"{PIECE * PIECES / 2**30:g} GiB"
ROUNDS = size(15, 3)
# Far less than is sent, and more than buffers and a thread's stack come to.
MOST_GROWTH = 4e6


def peak_memory() -> int:
    return sum(bytes_in(f"/proc/{pid}/status", "VmHWM") for pid in engine_and_guests())


def clients_peak(write: list[str], amount: int) -> int:
    """The command stays after it has written, so that the client can still be looked at."""
    argv = inside("ws", "sh", "-c", f'"$@" | head -c {amount}; cat', "sh", *write)
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        count = ["head", "-c", str(amount)]
        subprocess.run(count, stdin=client.stdout, stdout=subprocess.DEVNULL, check=True)
        return bytes_in(f"/proc/{client.pid}/status", "VmHWM")


def print_growth(whose: str, growth: int) -> None:
    work = f"What that adds to the peak memory of {whose}"
    print_row(work, ROUNDS, megabytes(growth), aim=judged("Constant", growth < MOST_GROWTH))


def stdout() -> None:
    """The reader counts, so a stream that was cut short fails."""
    paddock("new", "--empty", "--name", "ws")
    paddock("exec", "ws", "--", "true")
    write = ["dd", "if=/dev/zero", "bs=64K", f"count={PIECE * PIECES >> 16}", "status=none"]
    pipe = ["sh", "-c", f'[ "$("$@" | wc -c)" = {PIECE * PIECES} ]', "pipe"]
    before = peak_memory()
    ours = f"{AMOUNT} through the stdout of `exec`", pipe + inside("ws", *write)
    compare(ours, ("A pipe", pipe + write), ROUNDS, of_the_speed(0.5))
    client = clients_peak(write, PIECE * PIECES) - clients_peak(write, 1)
    print_growth("the engine, the guest and the client", peak_memory() - before + max(client, 0))


def serve_download(listener: socket.socket) -> None:
    """By sendfile from memory, so that the server is not what limits either side."""
    with open(os.memfd_create("piece"), "w+b", buffering=0) as piece:
        piece.write(os.urandom(PIECE))
        while True:
            with listener.accept()[0] as client:
                client.recv(4096)
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (PIECE * PIECES))
                for _ in range(PIECES):
                    piece.seek(0)
                    client.sendfile(piece)


def egress() -> None:
    listener = socket.create_server((SITE, 80))
    threading.Thread(target=serve_download, args=[listener], daemon=True).start()
    paddock("new", "--empty", "--name", "ws", "--allow", SITE)
    paddock("exec", "ws", "--", "true")
    download = ["curl", "--silent", "--fail", "--output", os.devnull, f"http://{SITE}/"]
    before = peak_memory()
    ours = f"A download of {AMOUNT}", inside("ws", *download)
    compare(ours, ("Direct", download), ROUNDS, of_the_speed(0.5))
    print_growth("the engine and the guest", peak_memory() - before)
