"""Enforces NetworkPolicy between the pods of the cluster, which its bridge alone does not."""

import subprocess
import threading

from kubernetes_cluster import PODS


def selects(selector, pod):
    labels = pod["metadata"].get("labels", {})
    tests = {
        "Exists": lambda term: term["key"] in labels,
        "DoesNotExist": lambda term: term["key"] not in labels,
        "In": lambda term: labels.get(term["key"]) in term["values"],
        "NotIn": lambda term: labels.get(term["key"]) not in term["values"],
    }
    terms = selector.get("matchExpressions", [])
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        tests[term["operator"]](term) for term in terms
    )


def is_beside(one, other):
    return one["metadata"]["namespace"] == other["metadata"]["namespace"]


def allows(policies, direction, pod, peer):
    """Of the ways to name a peer, it knows only podSelector."""
    specs = [each["spec"] for each in policies if is_beside(each, pod)]
    specs = [s for s in specs if direction in s["policyTypes"] and selects(s["podSelector"], pod)]
    side = {"Ingress": "from", "Egress": "to"}[direction]
    rules = [rule for spec in specs for rule in spec.get(direction.lower(), [])]
    named = [
        each["podSelector"] for r in rules for each in r.get(side, []) if "podSelector" in each
    ]
    is_named = is_beside(pod, peer) and any(selects(each, peer) for each in named)
    return not specs or is_named or any(side not in rule for rule in rules)


class Enforcer:
    """`directions` are those that it enforces, or "Everything" for no traffic at all.

    `verdict` is "reject", as k3s does, or "drop"."""

    PATHS = ("/api/v1/pods", "/apis/networking.k8s.io/v1/networkpolicies")

    def __init__(self, cluster):
        self.cluster = cluster
        self.directions, self.verdict = ("Ingress", "Egress"), "reject"
        self.lock = threading.Lock()
        self.rules = None
        self.is_over = False

    def __enter__(self):
        for path in self.PATHS:
            threading.Thread(target=self.watch, args=[path], daemon=True).start()
        return self

    def __exit__(self, *_):
        with self.lock:
            self.is_over = True

    def watch(self, path):
        while not self.is_over:
            try:
                with self.cluster.request("GET", f"{path}?watch=1") as changes:
                    while changes.read1(1 << 20):
                        self.apply()
            except Exception:
                if not self.is_over:
                    raise

    def is_blocked(self, policies, source, target):
        ends = {"Egress": (source, target), "Ingress": (target, source)}
        return "Everything" in self.directions or not all(
            allows(policies, each, *ends[each]) for each in self.directions
        )

    def apply(self):
        with self.lock:
            if self.is_over:
                return
            pods, policies = map(self.cluster.items, self.PATHS)
            pods = [p for p in pods if p["status"]["phase"] == "Running" and "podIP" in p["status"]]
            pairs = {
                f"{source['status']['podIP']} . {target['status']['podIP']}"
                for source in pods
                for target in pods
                if not self.is_blocked(policies, source, target)
            }
            # A pod is closed until it is known.
            rules = "flush ruleset\ntable ip enforcer {\nchain forward {\n"
            rules += "type filter hook forward priority 0;\nct state established,related accept\n"
            if pairs:
                rules += f"ip saddr . ip daddr {{ {', '.join(sorted(pairs))} }} accept\n"
            if self.directions:
                how = "reject with tcp reset" if self.verdict == "reject" else "drop"
                rules += f"ip saddr {PODS} ip protocol tcp {how}\nip saddr {PODS} drop\n"
            rules += "}\n}\n"
            if rules != self.rules:
                argv = ["nsenter", f"--target={self.cluster.enclosure.pid}", "--net", "nft", "-f-"]
                subprocess.run(argv, input=rules, text=True, check=True)
                self.rules = rules
