"""moto, which checks signatures and permissions, behind a front that boots its instances.

The front puts a loopback address in the place of each that moto invents, so none can be dialled.
"""

import base64
import collections
import contextlib
import http.client
import itertools
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path
from urllib.parse import parse_qsl, urlencode
from xml.etree import ElementTree

from driver import until
from rig import Rig
from sites import Server, Web
from ssh_host import Host

REGION = "eu-west-1"
ACCOUNT = "123456789012"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/sandboxes"
VERSIONS = {"ec2": "2016-11-15", "iam": "2010-05-08", "sts": "2011-06-15"}

# All that docs/providers/ec2.md tells people to allow.
ACTIONS = """RunInstances StartInstances StopInstances TerminateInstances CreateTags DescribeInstances
DescribeImages DescribeVpcs DescribeSubnets DescribeSecurityGroups DescribeSecurityGroupRules
CreateSecurityGroup AuthorizeSecurityGroupIngress RevokeSecurityGroupIngress RevokeSecurityGroupEgress"""

OURS, OTHER = ("arm64", "x86_64") if os.uname().machine == "aarch64" else ("x86_64", "arm64")
UBUNTU = f"ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{OURS.replace('x86_64', 'amd64')}-server-"
NEWEST, IMITATION, FOREIGN = "ami-000000b2", "ami-000000c3", "ami-000000d4"
IMAGES = [
    ("ami-000000a1", f"{UBUNTU}20260101", "099720109477", "2026-01-01", OURS, "/dev/sda1"),
    (NEWEST, f"{UBUNTU}20260601", "099720109477", "2026-06-01", OURS, "/dev/sda1"),
    ("ami-000000a2", f"{UBUNTU}20260301", "099720109477", "2026-03-01", OURS, "/dev/sda1"),
    (IMITATION, f"{UBUNTU}20260901", "111111111111", "2026-09-01", OURS, "/dev/xvda"),
    (FOREIGN, "another processor's", ACCOUNT, "2026-09-01", OTHER, "/dev/xvda"),
]

# Only root can reach the disk that this is on.
SUDO = """#!/bin/sh
[ "$1" = -n ] && grep -q "^$(id -un) .*NOPASSWD:ALL" /etc/sudoers ||
    { echo "sudo: a password is required" >&2; exit 1; }
shift
exec /usr/sbin/become --reuid=0 --regid=0 --clear-groups -- "$@"
"""
SHUTDOWN = '#!/bin/sh\necho "$*" >/shutdown.new && mv /shutdown.new /shutdown\n'


def refusal(code, message="made up by the test"):
    error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return f"<Response><Errors>{error}</Errors><RequestID>1</RequestID></Response>".encode()


def parse(body):
    return ElementTree.fromstring(re.sub(rb' xmlns="[^"]*"', b"", body))


class Instance:
    """Does with the user data what cloud-init would."""

    def __init__(self, installation, request, can_nest, tamper):
        self.request, self.addresses, self.boots = request, {}, 0
        self.host = host = Host(installation, can_nest)
        heading, _, text = base64.b64decode(request["UserData"]).decode().partition("\n")
        assert heading == "#cloud-config"
        self.config = tamper(json.loads(text))
        (user,) = self.config["users"]
        host.add_user(user["name"], 1500, "\n".join(user["ssh_authorized_keys"]), user["shell"])
        host.write("etc/ssh/host_key", self.config["ssh_keys"]["ed25519_private"], 0o600)
        host.write("etc/sudoers", f"{user['name']} {user['sudo']}\n")
        host.write("usr/bin/sudo", SUDO, 0o755)
        host.write("usr/sbin/shutdown", SHUTDOWN, 0o755)
        Path(shutil.copy(shutil.which("setpriv"), host.files / "usr/sbin/become")).chmod(0o4755)

    def boot(self, number, kind):
        """Only the address of that kind answers."""
        ending = f"{number // 250}.{number % 250 + 1}"
        self.addresses = {"ipAddress": f"127.77.{ending}", "privateIpAddress": f"127.78.{ending}"}
        self.host.boot()
        for command in self.config["bootcmd"]:
            self.host.sh(command)
        self.host.listen((self.addresses[kind], 22))
        self.boots += 1

    def take_shutdown(self):
        """The arguments of `shutdown`, if that has been called."""
        if not self.host.enclosure or not (self.host.files / "shutdown").exists():
            return None
        return self.host.sh("cat /shutdown; rm /shutdown").strip()


class Front(Web):
    def do_POST(self):
        rig, body = self.server.rig, self.rfile.read(int(self.headers["Content-Length"]))
        request = dict(parse_qsl(body.decode(), strict_parsing=True))
        key = re.search(r"Credential=(\w+)", self.headers.get("Authorization", ""))
        with rig.lock:
            rig.requests.append(request | {"key": key and key[1]})
            faults = rig.faults[request["Action"]]
            fault = faults.pop(0) if faults else None
            answer = fault if isinstance(fault, tuple) else None
            if fault in (None, "cut after"):
                answer = rig.forward(request, body, dict(self.headers))
        if fault in ("cut before", "cut after"):
            self.close_connection = True
        else:
            self.answer(*answer)


class Ec2Rig(Rig):
    provider = "ec2"
    pause_keeps_processes = False

    def __init__(self, installation):
        self.installation = installation
        self.folder = Path(tempfile.mkdtemp(prefix="moto.", dir=installation.stage / "work"))
        self.lock, self.ended = threading.RLock(), threading.Event()
        self.instances, self.numbers = {}, itertools.count()
        self.reset()

    def reset(self):
        self.requests, self.shutdowns = [], []
        # By action: "cut before", "cut after", None for no fault, or an answer's status and body.
        self.faults = collections.defaultdict(list)
        # These are for the instances to come.
        self.can_nest, self.tamper, self.answering = True, lambda config: config, "ipAddress"
        self.rewrite, self.page_size = lambda request, body: body, None

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.start_moto(stack)
            self.key_id, self.secret = self.make_user("tester", ACTIONS.split())
            server = stack.enter_context(Server(("127.0.0.1", 0), Front))
            server.rig, self.url = self, f"http://127.0.0.1:{server.server_address[1]}"
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
            threading.Thread(target=self.watch_for_shutdowns, daemon=True).start()
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        with self.stack, self.lock:
            self.ended.set()
            for instance in self.instances.values():
                instance.host.halt()

    def start_moto(self, stack):
        names = ("ami_id", "name", "owner_id", "creation_date", "architecture", "root_device_name")
        images = [dict(zip(names, row, strict=True)) | {"public": True} for row in IMAGES]
        for each in images:
            each["creation_date"] += "T00:00:00.000Z"
        (self.folder / "images.json").write_text(json.dumps(images))
        env = {
            "HOME": str(self.folder),
            "AWS_EC2_METADATA_DISABLED": "true",
            "INITIAL_NO_AUTH_ACTION_COUNT": "0",
            "MOTO_AMIS_PATH": str(self.folder / "images.json"),
        }
        python, log = self.installation.stage / "moto/bin/python", self.folder / "log"
        with log.open("w") as output:
            argv = [python, "-m", "moto.server", "-H", "127.0.0.1", "-p", "0"]
            moto = subprocess.Popen(argv, env=env, stdout=output, stderr=output)
        stack.callback(moto.wait)
        stack.callback(moto.kill)

        def port():
            assert moto.poll() is None, log.read_text()
            return re.search(r"Running on http://127.0.0.1:(\d+)", log.read_text())

        self.moto_port = int(until(port, "moto")[1])

    def post(self, path, body, headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.moto_port)) as moto:
            moto.request("POST", path, body, headers)
            answer = moto.getresponse()
            return answer.status, answer.read()

    def post_unsigned(self, service, body):
        """moto finds the service and the region in this header, even while it checks nothing."""
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "Authorization": f"AWS4-HMAC-SHA256 Credential=A/20260101/{REGION}/{service}/aws4_request, Signature=0",
        }
        with self.lock:
            self.post("/moto-api/reset-auth", "inf", {"Content-Type": "text/plain"})
            answer = self.post("/", body, headers)
            self.post("/moto-api/reset-auth", "0", {"Content-Type": "text/plain"})
        return answer

    def admin(self, service, action, parameters=None):
        """A call by somebody else in the account."""
        request = {"Action": action, "Version": VERSIONS[service]} | (parameters or {})
        with self.lock:
            status, body = self.post_unsigned(service, urlencode(request))
            assert status == 200, body
            self.follow(request)
        return parse(body)

    def make_user(self, name, actions):
        """Returns the id and the secret of a key that may do just that, and assume ROLE."""
        self.admin("iam", "CreateUser", {"UserName": name})
        policy = {"UserName": name, "PolicyName": "p", "PolicyDocument": allowing(actions)}
        self.admin("iam", "PutUserPolicy", policy)
        key = self.admin("iam", "CreateAccessKey", {"UserName": name})
        return key.findtext(".//AccessKeyId"), key.findtext(".//SecretAccessKey")

    def forward(self, request, body, headers):
        if request["Action"] == "AssumeRoleWithWebIdentity" and "Authorization" not in headers:
            return self.post_unsigned("sts", body)
        # moto would bring a terminated instance back.
        is_move = request["Action"] in ("StartInstances", "StopInstances")
        if is_move and request["InstanceId.1"] not in self.described():
            return 400, refusal("IncorrectInstanceState")
        status, answer = self.post("/", body, headers)
        if status == 200 and self.page_size and "MaxResults" in request:
            answer = self.post_unsigned("ec2", urlencode(request | {"MaxResults": self.page_size}))[
                1
            ]
        if status == 200 and request["Action"] == "RunInstances":
            instance = Instance(self.installation, request, self.can_nest, self.tamper)
            self.instances[parse(answer).findtext(".//instanceId")] = instance
            instance.boot(next(self.numbers), self.answering)
        elif status == 200:
            self.follow(request)
        if b"<instancesSet>" in answer:
            answer = self.readdress(answer)
        return status, self.rewrite(request, answer)

    def follow(self, request):
        instance, action = self.instances.get(request.get("InstanceId.1")), request["Action"]
        if instance and action in ("StopInstances", "TerminateInstances"):
            instance.host.halt()
        elif instance and action == "StartInstances" and not instance.host.enclosure:
            instance.boot(next(self.numbers), self.answering)

    def readdress(self, answer):
        root = parse(answer)
        for item in root.iterfind(".//instancesSet/item"):
            instance = self.instances.get(item.findtext("instanceId"))
            for element in item.iter():
                if re.search(r"\d+[.-]\d+[.-]\d+[.-]\d+(\.|$)", element.text or ""):
                    element.text = instance and instance.addresses.get(element.tag)
        answer = ElementTree.tostring(root)
        assert not re.search(rb">(?!127\.)\d+\.\d+\.\d+\.\d+<", answer)
        return answer

    def watch_for_shutdowns(self):
        while not self.ended.wait(0.1):
            with self.lock:
                for instance_id, instance in self.instances.items():
                    if arguments := instance.take_shutdown():
                        action = instance.request["InstanceInitiatedShutdownBehavior"].title()
                        self.shutdowns.append(arguments)
                        self.admin("ec2", f"{action}Instances", {"InstanceId.1": instance_id})

    def equip(self, user):
        self.reset()
        user.env.update(
            AWS_ACCESS_KEY_ID=self.key_id,
            AWS_SECRET_ACCESS_KEY=self.secret,
            AWS_REGION=REGION,
            AWS_ENDPOINT_URL=self.url,
            AWS_EC2_METADATA_DISABLED="true",
        )
        # The default takes several times as long.
        user.write(user.home / "ssh_config", "KexAlgorithms curve25519-sha256\n")
        user.configure(ec2={"ssh_from": "203.0.113.7"}, ssh={"config": "~/ssh_config"})

    def described(self):
        """{ID: (its paddock.name, its state)} of those that are not terminated."""
        living = {"Filter.1.Name": "instance-state-name", "Filter.1.Value.1": "running", "Filter.1.Value.2": "stopped"}  # fmt: skip
        return {
            item.findtext("instanceId"): (
                item.findtext("tagSet/item[key='paddock.name']/value"),
                item.findtext("instanceState/name"),
            )
            for item in self.admin("ec2", "DescribeInstances", living).iterfind(
                ".//instancesSet/item"
            )
        }

    def machines(self):
        states = {"running": "running", "stopped": "resting"}
        return {name: states[state] for name, state in self.described().values() if name}

    def destroy(self, name):
        (found,) = (each for each, (its, _) in self.described().items() if its == name)
        self.admin("ec2", "TerminateInstances", {"InstanceId.1": found})

    def asked(self, action):
        return [request for request in self.requests if request["Action"] == action]

    def newest(self):
        return list(self.instances.values())[-1]


def allowing(actions):
    names = [*(f"ec2:{action}" for action in actions), "sts:AssumeRole"]
    statement = {"Effect": "Allow", "Action": names, "Resource": "*"}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})
