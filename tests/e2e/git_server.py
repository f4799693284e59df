"""A git host on loopback that demands a token: `git http-backend`, and the LFS batch API."""

import base64
import json
import os
import threading
from pathlib import Path
from urllib.parse import urlsplit

from sites import Server, Web

TOKEN = "made-up-git-token-5c1e.9b7d"
NO_TOKEN = {"PADDOCK_GIT_TOKEN": None}


class Handler(Web):
    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def do_GET(self):
        host, body, path = self.server.host, self.read_body(), urlsplit(self.path).path
        login = base64.b64decode(self.headers.get("Authorization", "Basic ")[6:]).decode()
        password = login.partition(":")[2]
        host.requests.append((self.command, path, password))
        if host.is_silent:
            host.released.wait()
        elif host.token and password != host.token:
            self.answer(401, f"not {password}".encode(), {"WWW-Authenticate": "Basic realm=git"})
        elif host.redirect:
            self.answer(302, headers={"Location": host.redirect + self.path})
        elif path.endswith("/info/lfs/objects/batch"):
            self.answer_batch(json.loads(body))
        elif path.startswith("/lfs/") and self.command == "PUT":
            host.objects[path[5:]] = body
            self.answer(200)
        elif path.startswith("/lfs/"):
            self.answer(200, host.objects[path[5:]])
        else:
            self.run_backend(path, body)

    do_POST = do_PUT = do_GET

    def answer_batch(self, request):
        host, operation = self.server.host, request["operation"]
        for each in request["objects"]:
            if (each["oid"] in host.objects) == (operation == "download"):
                each["actions"] = {operation: {"href": f"{host.origin}/lfs/{each['oid']}"}}
            elif operation == "download":
                each["error"] = {"code": 404, "message": "no such object"}
        reply = json.dumps({"objects": request["objects"]}).encode()
        self.answer(200, reply, {"Content-Type": "application/vnd.git-lfs+json"})

    def run_backend(self, path, body):
        host = self.server.host
        answer = self.ask_git(host.folder, host.uid, path, body)
        if path.endswith("/git-receive-pack") and host.withholds_verdict:
            host.released.wait()
        self.answer(*answer)


class GitHost:
    """Serves the bare repositories in a folder of the user's, for the length of a `with` block."""

    def __init__(self, user, name, token=TOKEN, tls=None, port=0):
        self.user, self.uid, self.token = user, user.uid, token
        self.folder = user.folder / name
        self.requests, self.objects = [], {}
        self.redirect, self.is_silent, self.withholds_verdict = None, False, False
        self.released = threading.Event()
        self.server = Server(("127.0.1.1", port), Handler)
        self.server.host = self
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.authority = f"intranet1.test:{self.server.server_address[1]}"
        self.origin = f"{'https' if tls else 'http'}://{self.authority}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.server.shutdown()
        self.server.server_close()

    def passwords(self):
        return {password for _, _, password in self.requests if password}

    def repository(self, name, script=None):
        repository = Repository(self, name)
        if script:
            repository.commit(script)
        return repository


class Repository:
    """One that a colleague also pushes to, from a checkout of their own."""

    def __init__(self, host, name):
        self.user, self.url = host.user, f"{host.origin}/{name}.git"
        self.path, self.checkout = host.folder / f"{name}.git", host.folder / f"{name}.checkout"
        self.user.sh(f"""
            git init -q --bare {self.path}; git init -q {self.checkout}
            git -C {self.checkout} remote add origin {self.path}
        """)

    def commit(self, script, branch="main"):
        """On that branch, which starts from main if it is new. Returns the commit."""
        return self.user.sh(
            f"""
            git fetch -q --no-recurse-submodules
            for start in main {branch}; do
                ! git rev-parse -q --verify origin/$start >/dev/null ||
                    git checkout -q -B {branch} origin/$start
            done
            {script}
            git add -A; git commit -qm theirs
            git push -q --no-verify --tags origin HEAD:refs/heads/{branch}; git rev-parse HEAD
            """,
            cwd=self.checkout,
            env={"GIT_LFS_SKIP_SMUDGE": "1"},
        ).strip()

    def git(self, *arguments):
        return self.user.run("git", "-C", self.path, *arguments).stdout.strip()


def refill(user, workspace):
    """As after a power cut: the sandbox's files are made again."""
    workspace_id = user.json("status", workspace)["workspace_id"]
    user.paddock("engine", "stop")
    user.sh(f"cd {user.state}/sandboxes; chmod -R u+rwX {workspace_id}; rm -r {workspace_id}")


def files_holding(secret, folder):
    def holds(path):
        try:
            return path.is_file() and secret.encode() in path.read_bytes()
        except FileNotFoundError:  # The engine clears sandboxes away in the background.
            return False

    paths = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
    return [path for path in paths if os.access(path, os.R_OK) and holds(path)]
