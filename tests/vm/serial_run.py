"""Usage: serial_run.py FOLDER SCRIPT
Runs the script in the arm64 machine, with our stdin and stdout, on the next of that folder's ports.
"""

import base64
import contextlib
import os
import socket
import sys
import threading
from pathlib import Path

END = b"paddock-script-ended"


def take_port(folder):
    for path in folder.glob("*.free"):
        with contextlib.suppress(FileNotFoundError):
            return path.rename(path.with_suffix(".used"))
    sys.exit("every port has been used")


def pass_input(port):
    while chunk := os.read(0, 1 << 16):
        port.sendall(chunk)


if __name__ == "__main__":
    port = socket.socket(socket.AF_UNIX)
    port.connect(str(take_port(Path(sys.argv[1]))))
    port.recv(1)
    port.sendall(base64.b64encode(os.fsencode(sys.argv[2])) + b"\n")
    threading.Thread(target=pass_input, args=[port], daemon=True).start()
    # More than a socket holds, so that END, which is one write, is never split.
    while chunk := port.recv(4 << 20):
        sys.stdout.buffer.write(chunk.removesuffix(END))
        sys.stdout.buffer.flush()
        if chunk.endswith(END):
            break
