"""A real dockerd or Podman, with the tests' image and no network of its own; and a registry."""

import contextlib
import gzip
import hashlib
import http.client
import json
import platform
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import image
from driver import until
from enclosure import Enclosure
from rig import Rig

IMAGE = "localhost/tests:1"
STATES = {"running": "running", "paused": "resting", "exited": "resting", "created": "resting"}


class Docker(Rig):
    provider = "docker"
    isolation = "in_place"

    def __init__(self, installation):
        self.installation = installation
        servers = installation.stage / "servers/usr"
        self.enclosure = Enclosure(installation, "docker", path=[servers / "sbin", servers / "bin"])
        self.socket = self.enclosure.folder / "docker.sock"

    def start(self):
        self.enclosure.start(
            "dockerd", "dockerd", f"--host=unix://{self.socket}", f"--data-root={self.enclosure.folder}/data",
            "--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false",
            "--oom-score-adjust=0", "--add-runtime=other=runc",
        )  # fmt: skip

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.enclosure)
            self.start()
            until(self.answers, "the daemon to start")
            self.socket.chmod(0o666)
            changes = "".join(f"&changes={quote(f'ENV {each}')}" for each in image.VARIABLES)
            self.call(
                "POST",
                f"/images/create?fromSrc=-&repo={IMAGE}{changes}",
                image.root_tar(self.installation).read_bytes(),
            )
            stack.pop_all()
        return self

    def __exit__(self, *_):
        self.enclosure.__exit__()

    def answers(self):
        with contextlib.suppress(OSError):
            return self.call("GET", "/version")

    def call(self, method, path, body=None):
        connection = http.client.HTTPConnection("docker")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(str(self.socket))
            is_json = isinstance(body, dict)
            headers = {"Content-Type": "application/json" if is_json else "application/x-tar"}
            connection.request(
                method, f"/v1.41{path}", json.dumps(body) if is_json else body, headers
            )
            response = connection.getresponse()
            text = response.read()
        assert response.status < 300, text
        return json.loads(text.splitlines()[-1]) if text else None

    def equip(self, user):
        user.env["DOCKER_HOST"] = f"unix://{self.socket}"
        user.configure(docker={"image": IMAGE})

    def machines(self):
        listed = self.call("GET", "/containers/json?all=true")
        return {
            c["Labels"].get("paddock.name"): STATES[c["State"]]
            for c in listed
            if c["State"] in STATES
        }

    def destroy(self, name):
        self.call("DELETE", f"/containers/{name}?force=true")


class Podman(Docker):
    SETTINGS = """
        [containers]
        default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
        [engine]
        cgroup_manager = "cgroupfs"
        events_logger = "file"
        runtime = "runc"
        conmon_path = ["{servers}/bin/conmon"]
        [engine.runtimes]
        runc = ["{servers}/sbin/runc"]
    """

    def start(self):
        folder = self.enclosure.folder / "etc/containers"
        folder.mkdir(exist_ok=True)
        servers = self.installation.stage / "servers/usr"
        (folder / "containers.conf").write_text(self.SETTINGS.format(servers=servers))
        (folder / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
        self.enclosure.start(
            "podman", "podman", f"--root={self.enclosure.folder}/data", "--storage-driver=overlay",
            "system", "service", "--time=0", f"unix://{self.socket}",
        )  # fmt: skip


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


class Registry(ThreadingHTTPServer):
    """It has one image, `private:latest`, for whoever sends `login`. That is new to the daemon."""

    def __init__(self, tar, login):
        super().__init__(("127.0.0.1", 0), RegistryHandler)
        self.login, self.host = login, f"localhost:{self.server_port}"
        tar += bytes(512)
        layer, kind = gzip.compress(tar, 1), "application/vnd.docker"
        cpu = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
        config = {
            "architecture": cpu,
            "os": "linux",
            "rootfs": {"type": "layers", "diff_ids": [digest(tar)]},
        }
        config["config"] = {
            "Env": ["PATH=/usr/bin", "FROM_IMAGE=pulled"],
            "User": "12",
            "Entrypoint": ["false"],
        }
        config = json.dumps(config).encode()
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{kind}.distribution.manifest.v2+json",
            "config": {
                "mediaType": f"{kind}.container.image.v1+json",
                "size": len(config),
                "digest": digest(config),
            },
            "layers": [
                {
                    "mediaType": f"{kind}.image.rootfs.diff.tar.gzip",
                    "size": len(layer),
                    "digest": digest(layer),
                }
            ],
        }
        self.type, manifest = manifest["mediaType"], json.dumps(manifest).encode()
        self.pages = {f"/v2/private/blobs/{digest(blob)}": blob for blob in (layer, config)}
        self.pages |= {
            f"/v2/private/manifests/{name}": manifest for name in ("latest", digest(manifest))
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class RegistryHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path)
        status = 401 if self.headers["Authorization"] != self.server.login else 200 if page else 404
        code = "UNAUTHORIZED" if status == 401 else "MANIFEST_UNKNOWN"
        body = (
            page
            if status == 200
            else json.dumps({"errors": [{"code": code, "message": code.lower()}]}).encode()
        )
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="tests"')
        self.send_header("Content-Type", self.server.type if status == 200 else "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_GET

    def handle_one_request(self):
        """The daemon tries TLS first, and would wait for an answer."""
        if self.rfile.peek(1)[:1] == b"\x16":
            self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")
            self.close_connection = True
        else:
            super().handle_one_request()
