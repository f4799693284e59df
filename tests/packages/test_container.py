"""The server's image, built and run by a real dockerd on a base that is made here."""

import json
import os
import shutil
import subprocess
import urllib.request
from contextlib import suppress

import pytest
import yaml

import debian
from driver import KEY, until
from enclosure import Enclosure
from machine import do_main_job, model_variables, new_folder
from manual import TOP, block
from scripted_model import Reply, ScriptedModel

URL = "http://127.0.0.1:8080"
BUILD = block("docs/install.md", "docker build")
FROM_DEB = "--build-arg BASE=base --build-arg 'DEB=build/dist/*.deb'"
RUN, INVITE = block("docs/install.md", "docker run").commands()


class Docker:
    """Its bridge is in the tests' network namespace, which has no route out."""

    def __init__(self, installation):
        self.installation = installation
        servers = installation.stage / "servers/usr"
        self.enclosure = Enclosure(installation, "docker", path=[servers / "sbin", servers / "bin"])

    def start(self):
        self.enclosure.start(
            "dockerd", "dockerd", f"--data-root={self.enclosure.folder}/data", "--iptables=false",
            "--ip6tables=false", "--ip-forward=false", "--ip-masq=false", "--oom-score-adjust=0",
        )  # fmt: skip
        until(lambda: self.enclosure.run("docker", "info", check=False).returncode == 0, "dockerd")

    def sh(self, script, env=None, status=0):
        """At the top of the checkout. Returns stdout and stderr together."""
        argv = [*self.enclosure.entering(env), "env", f"--chdir={TOP}", "bash", "-eo", "pipefail"]
        done = subprocess.run(
            [*argv, "-c", script], text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert done.returncode == status, f"{script}\n{done.stdout}"
        return done.stdout

    def add_base(self, name, root):
        self.sh(f"tar -C {root} -c . | docker import --change 'ENV LANG=C.UTF-8' - {name}")
        shutil.rmtree(root)

    def await_server(self):
        def is_healthy():
            with suppress(OSError):
                return urllib.request.urlopen(f"{URL}/healthz").status == 200
            state = self.sh("docker inspect -f '{{.State.Status}}' paddock")
            assert state == "running\n", self.sh("docker logs paddock")

        until(is_healthy, "the server")

    def stop_server(self):
        said = self.sh("docker stop paddock >/dev/null; docker wait paddock; docker logs paddock")
        assert said.startswith("0\n"), said
        log = "docker cp paddock:/var/lib/paddock/state/engine.log - | tar -xO"
        assert self.sh(f"{log}; docker rm paddock >/dev/null") == ""


class ModelOnTheBridge(ScriptedModel):
    """A container has a loopback of its own. tools/offline gives ours this address too."""

    def server_bind(self):
        self.server_address = ("198.51.100.1", 0)
        super().server_bind()

    def __enter__(self):
        self.url = f"http://198.51.100.1:{self.server_port}"
        return super().__enter__()


@pytest.fixture(scope="module")
def daemon(installation, depends):
    docker = Docker(installation)
    with docker.enclosure:
        docker.start()
        needs = f"{depends}, apt, curl, openssh-client"
        docker.add_base("base", debian.build(new_folder(installation), needs))
        docker.sh(f"{BUILD.text.strip()} {FROM_DEB}")
        yield docker


@pytest.fixture
def docker(daemon):
    yield daemon
    daemon.sh("docker ps -aq | xargs -r docker rm -f; docker volume prune -f")


@pytest.fixture
def model():
    with ModelOnTheBridge(KEY) as model:
        yield model


def serve_and_do_main_job(docker, user, model, run):
    docker.sh(run, env=model_variables(model))
    docker.await_server()
    assert "https://paddock.example/signin/" in docker.sh(INVITE)
    token = docker.sh("docker exec paddock paddock token create --user lead").strip()
    user.env |= {"PADDOCK_URL": URL, "PADDOCK_TOKEN": token}
    do_main_job(user, model)
    assert json.loads(docker.sh("docker exec paddock paddock engine status --json"))["web_app"]


def test_it_does_the_main_job_and_ends_a_running_turn_in_good_order(docker, user, model):
    serve_and_do_main_job(docker, user, model, RUN)
    assert docker.sh("docker exec paddock id -u") == "1000\n"

    write = Reply("", "Bash", {"command": "echo half > work && touch /tmp/written && sleep 600"})
    model.script["Take your time"] = [write]
    user.start("paddock", "agent", "-w", "job", "Take your time")
    until(lambda: "written" in user.inside("job", "ls /tmp"), "the agent's command")
    docker.stop_server()
    docker.sh(RUN)
    docker.await_server()
    *_, last = (event for event in user.events("job") if event["type"] == "turn.ended")
    assert last["message"]["metadata"]["stopped"], "the engine was killed"
    assert user.inside("job", "cat work; sh sum.sh 2 3") == "half\n5\n"


@pytest.mark.parametrize("option", ["seccomp=unconfined", "systempaths=unconfined"])
def test_no_sandbox_starts_without_a_flag_and_the_message_names_it(docker, option):
    docker.sh(RUN.replace(f"--security-opt {option}", ""))
    docker.await_server()
    assert option in docker.sh("docker exec paddock paddock run --empty -- true", status=125)


def test_it_serves_in_the_clear_only_on_loopback(docker):
    assert "--behind-proxy" in docker.sh("docker run --rm paddock", status=1)
    docker.sh("docker run -d --name paddock --network host paddock --host 127.0.0.1")
    docker.await_server()
    assert f"{URL}/signin/" in docker.sh(INVITE)
    docker.stop_server()


def test_mounted_settings_do_not_destroy_those_in_the_volume(docker):
    run = "docker run --rm -v paddock:/var/lib/paddock"
    inside = f"{run} --entrypoint sh paddock -c"
    docker.sh(f"{inside} 'mkdir -m 700 $PADDOCK_HOME && echo mine >$PADDOCK_HOME/config.ini'")
    settings = new_folder(docker.installation)
    (settings / "config.ini").touch()
    for _ in range(2):
        docker.sh(f"{run} -v {settings}:/etc/paddock paddock --help")
    assert docker.sh(f"{inside} 'cat $PADDOCK_HOME/config.ini.~*' 2>/dev/null") == "mine\n"


def test_the_build_is_sent_only_what_it_reads(docker):
    docker.sh(f"{BUILD.filled({'-t paddock': '-t context'}).strip()} {FROM_DEB} --target package")
    sent = set(docker.sh("docker run --rm context find . -maxdepth 2 -printf '%P\\n'").split())
    assert {"src/cli", "build/dist"} <= sent
    assert not sent & {".git", ".gitignore", "tests", "build/release", "web/node_modules"}


def test_the_kubernetes_manifest_agrees_with_it(docker):
    folder = TOP / "packaging/kubernetes"
    *_, server = yaml.safe_load_all((folder / "server.yaml").read_text())
    pod = server["spec"]["template"]["spec"]
    [container], who = pod["containers"], pod["securityContext"]
    image = json.loads(docker.sh("docker inspect -f '{{json .Config}}' paddock"))
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert image["User"] == f"{who['runAsUser']}:{who['runAsGroup']}"
    assert list(image["Volumes"]) == [mounts["state"]]
    assert list(image["ExposedPorts"]) == [f"{p['containerPort']}/tcp" for p in container["ports"]]
    assert {f"{each['name']}={each['value']}" for each in container["env"]} <= set(image["Env"])

    # As restricted as the pod is: by the manifest's command, and then by the image's own.
    settings = new_folder(docker.installation)
    shutil.copyfile(folder / "config.ini", settings / "config.ini")
    program, flag, script = container["command"]
    for start in (f'--entrypoint {program} paddock {flag} "$SCRIPT"', "paddock"):
        docker.sh(
            f"docker run -d --name paddock -p 127.0.0.1:8080:8080 --read-only --cap-drop ALL "
            f"--tmpfs {mounts['tmp']} -v {settings}:{mounts['settings']}:ro {start}",
            env={"SCRIPT": script},
        )
        docker.await_server()
        assert "https://paddock.example/signin/" in docker.sh(INVITE)
        docker.stop_server()


@pytest.mark.only_full
@pytest.mark.timeout(1800)
def test_it_builds_from_the_source_too(docker, installation, user, model):
    """The base already has all that the build would download."""
    rows = [line.split() for line in (TOP / "tools/packages").read_text().splitlines()]
    needs = [row[2] for row in rows if row[:2] in (["build", "apt"], ["deb", "apt"])]
    needs += ["adduser", "apt", "ca-certificates", "curl", "nodejs", "npm", "openssh-client"]
    cache = installation.stage / "ccache"
    has_cache = any(cache.iterdir()) and "ccache" in debian.installed()
    root = debian.build(new_folder(installation), ",".join(needs + ["ccache"] * has_cache))
    shutil.copytree(cache, root / "root/.ccache")
    (root / "root/.ccache/ccache.conf").write_text("hash_dir = false\n")
    modules = shutil.copytree(TOP / "web/node_modules", root / "source/web/node_modules", True)
    os.utime(modules / ".package-lock.json")
    docker.add_base("builder", root)
    docker.sh(f"{BUILD.filled({'-t paddock': '-t built'}).strip()} --build-arg BASE=builder")
    serve_and_do_main_job(docker, user, model, RUN.replace("paddock --behind", "built --behind"))
