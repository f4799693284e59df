"""An npm registry of generated packages, and a project that depends on them all."""

import base64
import gzip
import hashlib
import io
import json
import random
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FILES_IN_PACKAGE = 30


def pack(name: str) -> bytes:
    """Its files have 4 KB each, and are in three folders."""
    noise = random.Random(name)
    files = {"package.json": json.dumps({"name": name, "version": "1.0.0"})}
    for number in range(1, FILES_IN_PACKAGE):
        lines = (f"exports.value{noise.getrandbits(32):08x} = () => {n:8};\n" for n in range(100))
        files[f"lib/part{number % 3}/file{number}.js"] = "".join(lines)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(packed.getvalue(), 1)


def serve(host: str, tarballs: dict[str, bytes]) -> None:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def log_message(self, *_: object) -> None:
            pass

        def do_GET(self) -> None:
            body = tarballs.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    class Server(ThreadingHTTPServer):
        # npm opens many connections at once, and one that is dropped waits for a second.
        request_queue_size = 1024

    threading.Thread(target=Server((host, 80), Handler).serve_forever, daemon=True).start()


def publish(host: str, count: int, project: Path) -> None:
    names = [f"package{number}" for number in range(count)]
    manifest = {"name": "project", "dependencies": dict.fromkeys(names, "1.0.0")}
    tarballs: dict[str, bytes] = {}
    locked: dict[str, object] = {"": manifest}
    for name in names:
        path = f"/{name}/-/{name}-1.0.0.tgz"
        tarballs[path] = pack(name)
        digest = base64.b64encode(hashlib.sha512(tarballs[path]).digest()).decode()
        locked[f"node_modules/{name}"] = {
            "version": "1.0.0",
            "resolved": f"http://{host}{path}",
            "integrity": f"sha512-{digest}",
        }
    project.mkdir()
    (project / "package.json").write_text(json.dumps(manifest))
    lock = {"name": "project", "lockfileVersion": 3, "packages": locked}
    (project / "package-lock.json").write_text(json.dumps(lock))
    serve(host, tarballs)
