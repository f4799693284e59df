"""A real dockerd, with the tests' image and no network of its own."""

import contextlib
import http.client
import json
import socket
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
