"""The cluster with the shipped manifests. Its user has the server's account, and no other right."""

import contextlib
import json
from pathlib import Path

from driver import until
from kubernetes_cluster import IMAGE, Cluster
from kubernetes_enforcer import Enforcer
from rig import Rig

MANIFESTS = Path(__file__).parents[2] / "packaging/kubernetes"
NAMESPACE = "paddock-sandboxes"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"


class KubernetesRig(Rig):
    provider = "kubernetes"
    isolation = "in_place"
    when_paused = None
    pause_keeps_processes = False

    def __init__(self, installation):
        self.cluster = Cluster(installation)
        self.enforcer = Enforcer(self.cluster)

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.cluster)
            stack.enter_context(self.enforcer)
            self.cluster.kubectl("apply", "--warnings-as-errors", "-k", MANIFESTS)
            self.await_namespace(NAMESPACE)
            self.token = self.new_token()
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def await_namespace(self, name):
        until(lambda: self.cluster.items(f"/api/v1/namespaces/{name}/serviceaccounts"))

    def new_token(self):
        path = "/api/v1/namespaces/paddock/serviceaccounts/paddock/token"
        made = self.cluster.call("POST", path, {"spec": {"expirationSeconds": 86400}})
        return made["status"]["token"]

    def sign_in(self, user, credentials=None, namespace=NAMESPACE, **cluster):
        config = self.cluster.kubeconfig(credentials or {"token": self.token}, namespace, **cluster)
        user.write(user.home / ".kube/config", json.dumps(config), "600")

    def equip(self, user):
        self.sign_in(user)
        # The node may have only two cores.
        user.configure(kubernetes={"image": IMAGE, "reserve": 2})

    def pods(self):
        found = self.cluster.items("/api/v1/pods?labelSelector=paddock.name")
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    def scheduled(self):
        """The names of all pods that have ever been given a node."""
        events = self.cluster.items("/api/v1/events?fieldSelector=reason=Scheduled")
        return {event["involvedObject"]["name"] for event in events}

    def machines(self):
        return {pod["metadata"]["labels"]["paddock.name"]: "running" for pod in self.pods()}

    def destroy(self, name):
        self.cluster.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds=1")
        until(lambda: name not in [pod["metadata"]["name"] for pod in self.cluster.items(PODS)])

    @contextlib.contextmanager
    def enforcing(self, *directions, verdict="reject"):
        before = self.enforcer.directions, self.enforcer.verdict
        self.enforcer.directions, self.enforcer.verdict = directions, verdict
        self.enforcer.apply()
        try:
            yield
        finally:
            self.enforcer.directions, self.enforcer.verdict = before
            self.enforcer.apply()

    @contextlib.contextmanager
    def having(self, path, name, **content):
        """An object of the administrator's, for a while."""
        content["metadata"] = {"name": name} | content.get("metadata", {})
        self.cluster.call("POST", path, content)
        try:
            yield
        finally:
            self.cluster.call("DELETE", f"{path}/{name}", may_fail=True)
