"""A real Kubernetes of one node, in a network namespace of its own that a veth leads to."""

import base64
import contextlib
import hashlib
import http.client
import json
import platform
import secrets
import ssl
import subprocess
import tarfile

import image
from driver import until
from enclosure import Enclosure

# The two ends of the veth, and the pods' bridge.
OUTSIDE, NODE, BRIDGE, PODS = "192.0.2.249", "192.0.2.250", "203.0.113.1", "203.0.113.0/24"
# Pods find the API at this address of its Service, which the node has in place of a kube-proxy.
SERVICE, PORT = "198.18.0.1", 443
URL = f"https://{NODE}:{PORT}"
SERVER_NAME = "api.cluster.test"
IMAGE = "localhost/sandbox:1"

# The kubelet insists on these values, which would be the whole machine's. It is shown plain files.
SETUP = f"""
hostname node
echo '127.0.0.1 localhost node' >/etc/hosts
rm -f /etc/resolv.conf && touch /etc/resolv.conf
echo 0123456789abcdef0123456789abcdef >/etc/machine-id
for each in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \\
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run) && echo "${{each#*=}}" >"$file" && mount --bind "$file" "/proc/sys/${{each%=*}}"
done
ip link set lo up && ip address add {SERVICE}/32 dev lo
ip link add pods type bridge nf_call_iptables 1
ip address add {BRIDGE}/24 dev pods && ip link set pods up
"""

# Root in a container may not lower a process's OOM score, or raise its own limits.
CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "{plugins}", conf_dir = "{folder}/cni" }}
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "cgroupfs",
    "failCgroupV1": False,
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "maxOpenFiles": 4096,
    "protectKernelDefaults": True,
    "makeIPTablesUtilChains": False,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "evictionHard": {"memory.available": "50Mi", "nodefs.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
}
NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "pods",
            "ipam": {
                "type": "host-local",
                "subnet": PODS,
                "routes": [{"dst": f"{SERVICE}/32", "gw": BRIDGE}],
            },
        }
    ],
}
CONTROLLERS = "serviceaccount,namespace,resourcequota,statefulset,persistentvolume-binder,root-ca-cert-publisher,garbagecollector"


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


class Cluster:
    def __init__(self, installation):
        self.installation = installation
        stage = installation.stage
        path = [
            "kubernetes-server/bin",
            "kubernetes-client/bin",
            "servers/usr/bin",
            "servers/usr/sbin",
        ]
        self.enclosure = Enclosure(
            installation, "kubernetes", SETUP, [stage / each for each in path], has_own_network=True
        )
        self.folder = self.enclosure.folder
        self.authority = self.folder / "authority.crt"
        self.admin_token = secrets.token_hex()

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.enclosure)
            self.connect()
            self.write_files()
            self.start()
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def connect(self):
        script = f"""
            ip link add kubernetes type veth peer name outside netns {self.enclosure.pid}
            ip address add {OUTSIDE}/30 dev kubernetes && ip link set kubernetes up"""
        subprocess.run(["sh", "-ec", script], check=True)
        self.enclosure.run(
            "sh", "-ec", f"ip address add {NODE}/30 dev outside; ip link set outside up"
        )

    def certify(self, name, subject, *extensions):
        """Makes NAME.crt and NAME.key. The first that is made signs the others."""
        certificate, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        argv = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", subject]
        argv += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        if self.authority.exists():
            argv += ["-CA", self.authority, "-CAkey", self.authority.with_suffix(".key")]
            extensions = ("basicConstraints=CA:FALSE", *extensions)
        argv += [word for each in extensions for word in ("-addext", each)]
        subprocess.run(
            [*argv, "-out", certificate, "-keyout", key], check=True, capture_output=True
        )
        return certificate, key

    def kubeconfig(self, user, namespace="default", **cluster):
        cluster = {"server": URL, "certificate-authority-data": encoded(self.authority)} | cluster
        context = {"cluster": "rig", "user": "rig", "namespace": namespace}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "rig",
            "contexts": [{"name": "rig", "context": context}],
            "clusters": [{"name": "rig", "cluster": {k: v for k, v in cluster.items() if v}}],
            "users": [{"name": "rig", "user": user}],
        }

    def write_files(self):
        self.certify("authority", "/CN=authority")
        names = f"subjectAltName=IP:{NODE},IP:{SERVICE},IP:127.0.0.1,DNS:{SERVER_NAME}"
        self.certify("server", "/CN=server", names)
        self.certify("accounts", "/CN=accounts")
        self.tls = ssl.create_default_context(cafile=self.authority)
        plugins = self.installation.stage / "servers/usr/lib/cni"
        (self.folder / "cni").mkdir()
        for name, text in {
            "tokens.csv": f"{self.admin_token},admin,1,system:masters\n",
            "admin.json": json.dumps(self.kubeconfig({"token": self.admin_token})),
            "containerd.toml": CONTAINERD.format(image=IMAGE, plugins=plugins, folder=self.folder),
            "kubelet.json": json.dumps(KUBELET),
            "cni/pods.conflist": json.dumps(NETWORK),
        }.items():
            (self.folder / name).write_text(text)

    def daemon(self, program, flags):
        self.enclosure.start(program, "env", f"--chdir={self.folder}", program, *flags.split())

    def start(self):
        self.daemon("etcd", "--data-dir /run/etcd")
        self.daemon("containerd", "--config containerd.toml")
        self.daemon(
            "kube-apiserver",
            f"""--etcd-servers http://127.0.0.1:2379 --advertise-address {NODE} --secure-port {PORT}
            --tls-cert-file server.crt --tls-private-key-file server.key --client-ca-file authority.crt
            --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged
            --service-cluster-ip-range {SERVICE}/24 --kubelet-preferred-address-types InternalIP
            --service-account-issuer https://{SERVER_NAME} --service-account-key-file accounts.crt
            --service-account-signing-key-file accounts.key""",
        )
        self.add_image(IMAGE)
        until(self.is_ready, "the API server", 120)
        client = "--kubeconfig admin.json --leader-elect=false --secure-port 0"
        self.daemon("kube-scheduler", client)
        self.daemon(
            "kube-controller-manager",
            f"{client} --controllers {CONTROLLERS} --root-ca-file authority.crt --flex-volume-plugin-dir /run/flex",
        )
        self.daemon(
            "kubelet",
            f"--kubeconfig admin.json --config kubelet.json --node-ip {NODE} --volume-plugin-dir /run/flex",
        )
        until(self.has_node, "the node", 120)
        # The controller that would lift this taint is left out, for it evicts from a slow node.
        self.call("PATCH", "/api/v1/nodes/node", {"spec": {"taints": None}})

    def add_image(self, name, *layers):
        """On top of image.py's files. Its command serves for the pods' first process too."""
        layers = [image.root_tar(self.installation), *layers]
        digests = [f"sha256:{hashlib.sha256(layer.read_bytes()).hexdigest()}" for layer in layers]
        architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
        command = ["sh", "-c", "trap exit TERM; sleep 86400 & wait"]
        config = {"architecture": architecture, "os": "linux"}
        config["config"] = {"Env": image.VARIABLES, "Cmd": command}
        config["rootfs"] = {"type": "layers", "diff_ids": digests}
        names = [layer.name for layer in layers]
        manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": names}]
        with tarfile.open(self.folder / "image.tar", "w") as archive:
            for file, content in {"config.json": config, "manifest.json": manifest}.items():
                (self.folder / file).write_text(json.dumps(content))
                archive.add(self.folder / file, file)
            for layer in layers:
                archive.add(layer, layer.name)
        self.enclosure.run("ctr", "-n", "k8s.io", "images", "import", self.folder / "image.tar")

    def is_ready(self):
        with contextlib.suppress(OSError), self.request("GET", "/readyz") as answer:
            return answer.status == 200
        return False

    def has_node(self):
        conditions = [
            c for n in self.items("/api/v1/nodes") for c in n["status"].get("conditions", [])
        ]
        return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)

    @contextlib.contextmanager
    def request(self, method, path, body=None, token=None):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {token or self.admin_token}"}
        headers["Content-Type"] = f"application/{kind}"
        with contextlib.closing(http.client.HTTPSConnection(NODE, PORT, context=self.tls)) as link:
            link.request(method, path, body and json.dumps(body), headers)
            yield link.getresponse()

    def call(self, method, path, body=None, token=None, may_fail=False):
        with self.request(method, path, body, token) as answer:
            found = json.load(answer)
        assert may_fail or answer.status < 300, found
        return found

    def items(self, path):
        return self.call("GET", path)["items"]

    def kubectl(self, *arguments, **options):
        argv = ["kubectl", "--kubeconfig", self.folder / "admin.json", *arguments]
        return self.enclosure.run(*argv, **options).stdout
