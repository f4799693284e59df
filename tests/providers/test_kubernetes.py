"""Sandboxes as pods of a real cluster."""

import json
import os
import re
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

import image
from conformance import Conformance
from driver import KEY, read_until, until
from kubernetes_cluster import IMAGE, SERVER_NAME, URL, encoded
from kubernetes_front import Front, answer, refusal
from kubernetes_rig import NAMESPACE, PODS, KubernetesRig
from manual import TOP, block

POLICIES = f"/apis/networking.k8s.io/v1/namespaces/{NAMESPACE}/networkpolicies"
CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
ACCOUNT = "system:serviceaccount:paddock:paddock"
PLUGIN_API = "client.authentication.k8s.io"
RUN = ("run", "--empty", "--", "true")


@pytest.fixture(scope="module")
def rig(installation):
    with KubernetesRig(installation) as rig:
        yield rig


@pytest.fixture(autouse=True)
def empty_cluster(rig):
    """So that what a failed test has left fails no other."""
    if rig.pods():
        rig.cluster.kubectl("delete", "pods", "-A", "-l", "paddock.name", "--wait=false")


@pytest.fixture
def untried(user):
    """For tests of other things than the network, which need not wait for its trial."""
    user.configure(sandbox={"egress": "unenforced"})
    return user


@pytest.fixture
def front(rig, user):
    with Front(rig.cluster) as front:
        rig.sign_in(user, server=front.url)
        yield front
        user.paddock("engine", "stop")


@pytest.fixture
def spare_namespace(rig):
    """One that no manifest has prepared."""
    name = f"spare-{os.urandom(4).hex()}"
    rig.cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    rig.await_namespace(name)
    return name


def failure(user, *options):
    """The last line of a start that fails. Those before it tell of progress."""
    said = user.paddock("run", "--empty", *options, "--", "true", status=125).stderr
    return said.splitlines()[-1]


def answer_to(user):
    """What comes of asking for a pod that the cluster would refuse last of all, which is quick."""
    user.configure(kubernetes={"runtime_class": "absent"})
    said = failure(user)
    return "admitted" if 'RuntimeClass "absent" not found' in said else said


def only_pod(rig):
    [pod] = rig.pods()
    return pod


class TestConformance(Conformance):
    pass


class TestPod:
    def test_it_asks_for_limits_and_for_no_more_rights_than_it_needs(self, rig, untried):
        untried.configure(
            sandbox={"longest": 3600},
            kubernetes={
                "reserve": "",
                "runtime_class": "plain",
                "pull_secret": "registry",
                "node_selector": "kubernetes.io/hostname = node",
            },
        )
        with rig.having(CLASSES, "plain", handler="runc"):
            workspace = untried.new("--empty", "--cpus", "0.4", "--memory", "256M", "--disk", "4G")
        pod = only_pod(rig)
        spec, [container] = pod["spec"], pod["spec"]["containers"]
        assert container["resources"] == {
            "limits": {"cpu": "400m", "memory": "384Mi", "ephemeral-storage": "6Gi"},
            "requests": {"cpu": "100m", "memory": "256Mi", "ephemeral-storage": "1Gi"},
        }
        assert container["securityContext"]["capabilities"] == {
            "drop": ["ALL"],
            "add": ["NET_ADMIN", "SETUID", "SETGID", "CHOWN"],
        }
        assert (spec["activeDeadlineSeconds"], spec["restartPolicy"]) == (3600, "Never")
        assert (spec["runtimeClassName"], spec["imagePullSecrets"]) == (
            "plain",
            [{"name": "registry"}],
        )
        assert spec["nodeSelector"]["kubernetes.io/hostname"] == "node"
        assert "volumes" not in spec and rig.token not in json.dumps(pod)
        seen = untried.inside(
            workspace, "env; ls -R /run; grep -E '^(CapEff|NoNewPrivs)' /proc/self/status"
        )
        assert "CapEff:\t0000000000000000\nNoNewPrivs:\t1" in seen
        assert "KUBERNETES_" not in seen and "secrets" not in seen and rig.token not in seen

    @pytest.mark.only_full
    def test_a_process_that_takes_too_much_memory_ends_alone(self, rig, untried):
        workspace = untried.new("--empty", "--memory", "64M")
        hog = "touch unkept; exec dd if=/dev/zero of=/dev/null bs=90M"
        done = untried.paddock("exec", workspace, "--", "sh", "-c", hog, status=137)
        assert "Out of memory" in done.stderr
        assert untried.inside(workspace, "ls") == "unkept\n"

    @pytest.mark.only_full
    def test_one_that_fits_nowhere_says_why_and_starts_when_a_node_comes(self, rig, untried):
        untried.configure(kubernetes={"node_selector": "pool=later"})
        process = untried.start("paddock", "run", "--empty", "--", "echo", "placed")
        read_until(process.stderr.fileno(), b"didn't match Pod's node affinity/selector")
        rig.cluster.call("PATCH", "/api/v1/nodes/node", {"metadata": {"labels": {"pool": "later"}}})
        assert (process.stdout.read(), process.wait()) == (b"placed\n", 0)

    def test_one_that_never_fits_fails_with_the_reason(self, user):
        user.configure(sandbox={"start": 2})
        said = failure(user, "--memory", "4000G")
        assert "did not start in time" in said and "Insufficient memory" in said
        assert "--memory" in said

    @pytest.mark.only_full
    def test_giving_up_on_one_removes_it(self, rig, user):
        process = user.start("paddock", "run", "--empty", "--memory", "4000G", "--", "true")
        read_until(process.stderr.fileno(), b"Insufficient memory")
        assert rig.machines()
        process.send_signal(2)
        until(lambda: not rig.machines(), "the pod to go")

    def test_a_failed_pull_says_why(self, rig, user):
        (rig.cluster.folder / "registry").mkdir()
        serve = ["httpd", "-f", "-p", "127.0.0.1:5000", "-h", rig.cluster.folder / "registry"]
        rig.cluster.enclosure.start("registry", "busybox", *serve)
        user.configure(kubernetes={"image": "localhost:5000/absent:1"})
        said = failure(user)
        assert "cannot be pulled" in said and "not found" in said and "pull_secret" in said
        user.configure(kubernetes={"image": "localhost/Capitals:1"})
        assert "must be lowercase" in failure(user)

    @pytest.mark.only_full
    def test_a_registry_that_is_down_is_tried_again_for_a_while(self, user):
        user.configure(kubernetes={"image": "localhost:5001/any:1"})
        told, *_, said = user.paddock(*RUN, status=125).stderr.splitlines()
        assert "Waiting for the pod" in told and "connection refused" in told
        assert "cannot start" in said and "connection refused" in said

    @pytest.mark.only_full
    def test_a_node_that_cannot_set_it_up_says_why(self, rig, user):
        user.configure(sandbox={"start": 9}, kubernetes={"runtime_class": "gvisor"})
        with rig.having(CLASSES, "gvisor", handler="runsc"):
            assert 'no runtime for "runsc" is configured' in failure(user)

    @pytest.mark.only_full
    def test_an_image_without_a_shell_says_so(self, rig, user):
        with tarfile.open(rig.cluster.folder / "bare.tar", "w") as layer:
            layer.addfile(tarfile.TarInfo("usr/bin/.wh.sh"))
        rig.cluster.add_image("localhost/bare:1", rig.cluster.folder / "bare.tar")
        user.configure(kubernetes={"image": "localhost/bare:1"})
        said = failure(user)
        assert "no such file" in said and "needs /bin/sh" in said

    def test_refusals_name_the_cure(self, rig, user, spare_namespace):
        own = f"/api/v1/namespaces/{spare_namespace}"
        user.configure(kubernetes={"namespace": spare_namespace})
        said = failure(user)
        assert f'"{ACCOUNT}" cannot list' in said and "the Role in packaging/kubernetes" in said

        rig.sign_in(user, {"token": rig.cluster.admin_token})
        with rig.having(f"{own}/resourcequotas", "none", spec={"hard": {"pods": "0"}}):
            until(lambda: rig.cluster.call("GET", f"{own}/resourcequotas/none")["status"])
            said = failure(user)
            assert "exceeded quota: none" in said and "raise the quota" in said
        level = {"pod-security.kubernetes.io/enforce": "baseline"}
        rig.cluster.call("PATCH", own, {"metadata": {"labels": level}})
        said = failure(user)
        assert "violates PodSecurity" in said and "NET_ADMIN" in said and "Use a namespace" in said
        user.configure(kubernetes={"namespace": "absent"})
        assert 'namespaces "absent" not found. Create it' in failure(user)

    @pytest.mark.parametrize(
        "how", ["evicted", pytest.param("past its deadline", marks=pytest.mark.only_full)]
    )
    def test_one_that_is_lost_comes_back_from_the_draft(self, rig, untried, how):
        untried.sh("git init -q && git commit -q --allow-empty -m first")
        workspace = untried.new()
        untried.inside(workspace, "echo kept > kept.txt", "--keep")
        name = only_pod(rig)["metadata"]["name"]
        if how == "evicted":
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            rig.cluster.call("POST", f"{PODS}/{name}/eviction", eviction)
        else:
            rig.cluster.call("PATCH", f"{PODS}/{name}", {"spec": {"activeDeadlineSeconds": 1}})
        until(lambda: untried.json("status", workspace)["state"] == "paused", "the loss to show")
        assert untried.inside(workspace, "cat kept.txt") == "kept\n"
        until(lambda: name not in rig.machines(), "the old pod to be cleared away")

    @pytest.mark.timeout(400)
    def test_twenty_work_at_once_and_killing_one_loses_no_kept_work(self, rig, user):
        earlier = rig.scheduled()
        user.configure(room={"sandboxes": 20})
        user.sh("git init -q && git commit -q --allow-empty -m first")
        names = [f"w{number}" for number in range(20)]

        def begin(name):
            user.new("--name", name, "--cpus", "0.5", "--memory", "128M", "--disk", "1G")
            return user.inside(name, f"echo {name} > own.txt; uname -n", "--keep").strip()

        with ThreadPoolExecutor(len(names)) as pool:
            pods = list(pool.map(begin, names))
        assert sorted(pods) == sorted(rig.machines())
        assert {pod["metadata"]["labels"]["paddock.network"] for pod in rig.pods()} == {"closed"}
        assert len(rig.scheduled() - earlier) == len(names) + 1, "one witness serves all"

        script = "echo working; read -r word; echo $word $(cat own.txt)"
        busy = [
            user.start("paddock", "exec", name, "--", "sh", "-c", script, stdin=-1)
            for name in names
        ]
        for process in busy:
            read_until(process.stdout.fileno(), b"working\n")
        rig.destroy(pods[0])
        assert busy[0].wait(60) != 0
        for name, process in zip(names[1:], busy[1:], strict=True):
            assert process.communicate(b"still\n", 60)[0] == f"still {name}\n".encode()
        assert user.inside("w0", "cat own.txt") == "w0\n"
        assert user.draft("w0").keys() == {"own.txt"}


class TestNetwork:
    @pytest.mark.only_full
    def test_one_trial_serves_the_engine_and_later_pods_are_born_closed(self, rig, user, front):
        with rig.enforcing("Ingress", "Egress", verdict="drop"):
            user.new("--name", "first", "--empty")
            user.new("--name", "second", "--empty")
        born = [json.loads(each.body)["metadata"]["labels"] for each in front.seen("^POST")]
        assert [labels["paddock.network"] for labels in born] == ["trial", "trial", "closed"]
        assert [pod["metadata"]["labels"]["paddock.network"] for pod in rig.pods()] == [
            "closed"
        ] * 2
        user.kill_engine()
        assert user.inside("first", "echo taken over") == "taken over\n"
        assert "unenforced" not in user.paddock("status", "first").stdout
        assert len(front.seen("^PATCH")) == 1
        until(lambda: len(list(user.state.glob("machines/*"))) == 1, "the other to be cleared")

    @pytest.mark.parametrize(
        "enforced", [(), pytest.param(("Ingress",), marks=pytest.mark.only_full)]
    )
    def test_a_cluster_that_lets_pods_out_is_refused_unless_declared(self, rig, user, enforced):
        with rig.enforcing(*enforced):
            said = failure(user)
            assert "does not enforce NetworkPolicy" in said and "`egress = unenforced`" in said
            until(lambda: not rig.machines(), "the pod and its witness to go")
            user.configure(sandbox={"egress": "unenforced"})
            workspace = user.new("--empty")
            assert user.inside(workspace, "echo works") == "works\n"
            assert "unenforced" in user.paddock("status", workspace).stdout

    @pytest.mark.only_full
    def test_a_trial_without_a_control_proves_nothing(self, rig, user):
        with rig.enforcing("Everything"):
            assert "cannot be tried" in failure(user)

    @pytest.mark.only_full
    def test_missing_policies_are_made_as_shipped_even_where_all_is_denied(
        self, rig, user, spare_namespace
    ):
        policies = POLICIES.replace(NAMESPACE, spare_namespace)
        rig.sign_in(user, {"token": rig.cluster.admin_token}, spare_namespace)
        with rig.having(policies, "deny", spec={"policyTypes": ["Ingress", "Egress"]}):
            user.paddock(*RUN)
        made, shipped = (
            {p["metadata"]["name"]: p["spec"] for p in rig.cluster.items(path)}
            for path in (policies, POLICIES)
        )
        assert made == shipped

    def test_a_policy_that_would_let_pods_out_is_refused(self, rig, user, spare_namespace):
        policies = POLICIES.replace(NAMESPACE, spare_namespace)
        rig.sign_in(user, {"token": rig.cluster.admin_token}, spare_namespace)
        dns = {"policyTypes": ["Egress"], "egress": [{"ports": [{"port": 53}]}]}
        with rig.having(policies, "dns", spec=dns):
            assert "NetworkPolicy dns lets Paddock's pods out" in answer_to(user)
        with rig.having(policies, "paddock-closed", spec={"policyTypes": ["Ingress"]}):
            assert "paddock-closed is not as Paddock needs it" in answer_to(user)
        with rig.having(
            policies, "dns", spec=dns | {"podSelector": {"matchLabels": {"app": "web"}}}
        ):
            assert answer_to(user) == "admitted"

    def test_a_policy_that_may_not_be_made_is_asked_for(self, user, front):
        front.spoil("^GET .*/networkpolicies", answer(200, {"kind": "NetworkPolicyList"}))
        assert "lacks the NetworkPolicy paddock-closed" in failure(user)

    @pytest.mark.only_full
    def test_a_crash_during_the_trial_leaves_no_witness(self, rig, user):
        with rig.enforcing():
            user.start("paddock", *RUN)
            until(lambda: len(rig.pods()) == 2, "the witness")
            user.kill_engine()
        assert answer_to(user) == "admitted"
        user.paddock("gc")
        until(lambda: not rig.pods(), "both to go")


class TestApi:
    def test_busy_and_failing_servers_and_lost_answers_make_one_pod(self, rig, untried, front):
        slow_down = refusal(429, "TooManyRequests", headers="Retry-After: 1\r\n")
        race = refusal(409, "Conflict", "Operation cannot be fulfilled on resourcequotas")
        front.spoil("^POST", slow_down, race, front.LOSE_ANSWER)
        front.spoil(r"^GET .*/pods/[^/]*$", refusal(500, "InternalError"), front.LOSE_ANSWER)
        front.spoil("/exec", refusal(503, "ServiceUnavailable"))
        front.spoil("^DELETE", front.LOSE_ANSWER)
        workspace = untried.new("--empty")
        assert len(rig.pods()) == 1
        first, second, _, _ = front.seen("^POST")
        assert second.at - first.at >= 1
        front.cut_streams()
        assert untried.inside(workspace, "echo joined") == "joined\n"
        untried.paddock("rm", "--force", workspace)
        until(lambda: len(front.seen("^DELETE")) == 2 and not rig.pods())

    @pytest.mark.only_full
    def test_a_failure_half_way_leaves_no_pod(self, rig, user, front):
        front.spoil("^PATCH", refusal(422, "Invalid", "a webhook objects"))
        assert "a webhook objects" in failure(user)
        until(lambda: not rig.pods(), "the pod and its witness to go")

    @pytest.mark.only_full
    def test_orphans_on_every_page_are_removed_and_other_pods_are_not(self, rig, untried, front):
        untried.new("--name", "first", "--empty")
        pod = only_pod(rig)
        untried.paddock("engine", "stop")
        owner = pod["metadata"]["labels"]["paddock.owner"]
        # With a gate, no scheduler or node spends time on them.
        spec = pod["spec"] | {"nodeName": "", "schedulingGates": [{"name": "test/never"}]}
        for number, whose in enumerate([owner] * 4 + ["another"]):
            labels = {"paddock.owner": whose, "paddock.name": f"paddock-{number:020}"}
            metadata = {"name": labels["paddock.name"], "labels": labels}
            rig.cluster.call("POST", PODS, {"metadata": metadata, "spec": spec})
        front.spoil("continue=", refusal(410, "Expired"))
        untried.paddock(*RUN)
        until(lambda: list(rig.machines()) == [metadata["name"]], "the orphans to go")
        assert len(front.seen("continue=")) >= 3
        rig.destroy(metadata["name"])

    @pytest.mark.only_full
    def test_a_server_with_a_path_is_reached_through_its_proxy(self, rig, untried):
        with Front(rig.cluster, "/k8s/clusters/c-1") as front:
            server = f"https://{SERVER_NAME}/k8s/clusters/c-1/"
            rig.sign_in(untried, server=server, **{"proxy-url": f"http://127.0.0.1:{front.port}"})
            untried.paddock(*RUN)
            untried.paddock("engine", "stop")
            assert set(front.tunnels) == {f"{SERVER_NAME}:443"}
            protocols = front.seen("/exec")[0].header("sec-websocket-protocol")
            assert protocols == "v5.channel.k8s.io, v4.channel.k8s.io"
            rig.sign_in(untried, server=f"https://127.0.0.1:{front.port}/wrong")
            assert "Check the kubeconfig's server" in failure(untried)


class TestCredentials:
    def plugin(self, user, statuses, version="v1", **more):
        """One that gives each status in turn, and then the last. Returns the exec section."""
        for number, status in enumerate(statuses):
            answer = {"apiVersion": f"{PLUGIN_API}/{version}", "kind": "ExecCredential"}
            user.write(user.home / f"answers/{number}", json.dumps(answer | {"status": status}))
        script = f"""#!/bin/sh
            cd; touch runs; n=$(wc -l <runs); [ -e answers/$n ] || n={len(statuses) - 1}
            echo "$*|$FLAVOUR|$KUBERNETES_EXEC_INFO" >>runs; cat answers/$n"""
        user.write(user.home / ".kube/bin/plugin", script, "755")
        section = {"apiVersion": f"{PLUGIN_API}/{version}", "command": "bin/plugin"}
        return {"exec": section | {"interactiveMode": "IfAvailable"} | more}

    def runs(self, user):
        return (user.home / "runs").read_text().splitlines()

    def certificate(self, rig):
        return rig.cluster.certify("client", f"/CN={ACCOUNT}")

    @pytest.mark.only_full
    def test_a_client_certificate_in_files_or_inline(self, rig, untried):
        certificate, key = self.certificate(rig)
        for name, path in {"c.crt": certificate, "c.key": key, "ca": rig.cluster.authority}.items():
            saved = "\ufeff" + path.read_text().replace("\n", "\r\n")
            untried.write(untried.home / "keys" / name, saved)
        files = {"client-certificate": "../keys/c.crt", "client-key": "../keys/c.key"}
        authority = {"certificate-authority-data": None, "certificate-authority": "../keys/ca"}
        rig.sign_in(untried, files, **authority)
        untried.paddock(*RUN)
        inline = {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
        rig.sign_in(untried, inline)
        assert answer_to(untried) == "admitted"

    def test_files_are_merged_as_kubectl_merges_them(self, rig, user):
        user.write("conf/token", f"{rig.token}\r\n")
        first = """\ufeff# Written on Windows.
current-context: "staging"
users:
- name: 'arn:aws:eks:eu-west-1:000000000000:cluster/x'
  user: {tokenFile: token}   # beside this file
""".replace("\n", "\r\n")
        second = f"""---
apiVersion: v1
kind: Config
preferences: {{}}
current-context: other
clusters:
- cluster:
    certificate-authority-data: {encoded(rig.cluster.authority)}
    server: {URL}/
  name: x
contexts:
- context: &usual
    cluster: x
    user: arn:aws:eks:eu-west-1:000000000000:cluster/x
    namespace: {NAMESPACE}
  name: staging
- name: other
  context:
    <<: *usual
    namespace: elsewhere
users:
- name: arn:aws:eks:eu-west-1:000000000000:cluster/x
  user:
    token: outvoted
"""
        user.write("conf/first", first)
        user.write("second.yaml", second)
        user.env["KUBECONFIG"] = "absent:conf/first::second.yaml"
        kubectl = user.installation.stage / "kubernetes-client/bin/kubectl"
        assert "paddock-closed" in user.run(kubectl, "get", "networkpolicies").stdout
        assert answer_to(user) == "admitted"
        user.configure(kubernetes={"context": "other"})
        assert 'in the namespace "elsewhere"' in answer_to(user)
        user.configure(kubernetes={"namespace": NAMESPACE})
        assert answer_to(user) == "admitted"

    @pytest.mark.only_full
    def test_a_plugin_is_asked_once_and_told_of_the_cluster(self, rig, untried):
        status = {"token": rig.token, "expirationTimestamp": "2999-01-01T00:00:00Z"}
        more = {"args": ["get-token", "a b"], "env": [{"name": "FLAVOUR", "value": "mint"}]}
        extensions = [{"name": f"{PLUGIN_API}/exec", "extension": {"audience": "x", "n": 1}}]
        credentials = self.plugin(untried, [status], provideClusterInfo=True, **more)
        rig.sign_in(untried, credentials, extensions=extensions)
        untried.paddock(*RUN)
        assert answer_to(untried) == "admitted"
        assert len(self.runs(untried)) == 1
        untried.run(untried.installation.stage / "kubernetes-client/bin/kubectl", "get", "pods")
        ours, kubectls = (line.split("|") for line in self.runs(untried)[:2])
        assert ours[:2] == kubectls[:2] == ["get-token a b", "mint"]
        assert json.loads(ours[2]) == json.loads(kubectls[2])

    def test_a_plugin_is_asked_again_on_expiry_or_refusal(self, rig, user):
        certificate, key = (path.read_text() for path in self.certificate(rig))
        statuses = [
            {"token": rig.token, "expirationTimestamp": "2001-01-01T00:00:00Z"},
            {"token": "revoked"},
            {"clientCertificateData": certificate, "clientKeyData": key},
        ]
        credentials = self.plugin(user, statuses, "v1beta1", command="plugin", env=None)
        user.env["PATH"] += f":{user.home}/.kube/bin"
        rig.sign_in(user, credentials)
        assert answer_to(user) == "admitted"
        assert len(self.runs(user)) == 3

    @pytest.mark.parametrize("where", ["token", "tokenFile"])
    @pytest.mark.only_full
    def test_a_running_sandbox_takes_up_a_new_token(self, rig, untried, front, where):
        def renew():
            token = rig.new_token()
            untried.write(untried.home / ".kube/token", token)
            rig.sign_in(untried, {where: token if where == "token" else "token"}, server=front.url)
            return token

        renew()
        workspace = untried.new("--empty")
        token = renew()
        front.cut_streams()
        untried.inside(workspace, "true")
        assert front.seen("/exec")[-1].header("authorization") == f"Bearer {token}"

    def test_only_the_clusters_own_authority_and_name_are_trusted(self, rig, user, front):
        stranger = encoded(rig.cluster.certify("stranger", "/CN=stranger")[0])
        user.write(user.home / "trusted.pem", rig.cluster.authority.read_text())
        user.env["SSL_CERT_FILE"] = str(user.home / "trusted.pem")
        for cluster in (
            {"certificate-authority-data": stranger},
            {"tls-server-name": "other.test"},
        ):
            rig.sign_in(user, server=front.url, **cluster)
            assert "certificate" in answer_to(user)
        assert not front.requests
        rig.sign_in(user, server=front.url, **{"tls-server-name": SERVER_NAME})
        assert answer_to(user) == "admitted"
        assert front.requests[-1].server_name == SERVER_NAME
        del user.env["SSL_CERT_FILE"]
        rig.sign_in(user, **{"certificate-authority-data": None, "insecure-skip-tls-verify": True})
        assert answer_to(user) == "admitted"

    def test_impersonation_is_not_dropped(self, rig, user):
        rig.sign_in(user, {"token": rig.cluster.admin_token, "as": "nobody"})
        assert 'User "nobody" cannot' in answer_to(user)

    def test_what_is_wrong_is_named_and_no_secret_is(self, rig, user):
        secret = "hunter2"
        good = self.plugin(user, [{"secret": secret}])["exec"]
        complaining = {"command": "sh", "args": ["-c", "echo 'SSO session\nexpired' >&2; exit 3"]}
        for credentials, words in [
            ({"token": secret}, "401: Unauthorized. Renew"),
            ({"token": [secret]}, 'the user "rig": token must be text'),
            ({"tokenFile": "absent"}, ".kube/absent"),
            ({"username": "u", "password": secret}, "`username`, which Paddock does not take"),
            ({"auth-provider": {"name": "gcp", "config": {"t": secret}}}, "an exec plugin such as"),
            ({"token": rig.token, "as-groups": ["g"]}, "`as-groups`"),
            ({"client-certificate-data": secret}, "must be PEM, in base64"),
            ({"client-certificate-data": encoded(rig.cluster.authority)}, "and its key"),
            ({"exec": good}, "neither a token nor a certificate"),
            ({"exec": good | {"apiVersion": f"{PLUGIN_API}/v1beta1"}}, "printed no ExecCredential"),
            ({"exec": good | {"apiVersion": f"{PLUGIN_API}/v1alpha1"}}, "v1 or v1beta1"),
            ({"exec": good | {"args": [1]}}, "must be text"),
            ({"exec": good | {"command": "absent", "installHint": "Get\nit.\n"}}, "PATH. Get it."),
            ({"exec": good | complaining}, "status 3: SSO session expired"),
        ]:
            rig.sign_in(user, credentials)
            said = failure(user)
            assert words in said and secret not in said and rig.token not in said
        for text, words in [
            (f"users:\n- user:\n\ttoken: {secret}", ".kube/config: line 3: "),
            (secret, "is not a kubeconfig"),
            ("", "no Kubernetes cluster is set up"),
            ("contexts: [{name: a}]", "has no current context"),
            ("contexts: [{name: a}]\ncurrent-context: b", 'no context called "b"'),
            (json.dumps(rig.cluster.kubeconfig({}, server="ftp://x")), "needs a server"),
            (json.dumps(rig.cluster.kubeconfig({}, "a/b")), "cannot be a namespace"),
        ]:
            user.write(user.home / ".kube/config", text)
            said = failure(user)
            assert words in said and secret not in said
        user.sh("rm ~/.kube/config && mkfifo ~/.kube/config")
        assert "is not a plain file" in failure(user)
        user.configure(kubernetes={"node_selector": "pool"})
        assert "LABEL=VALUE" in failure(user)


class TestManifests:
    def test_the_account_cannot_reach_beyond_its_sandboxes(self, rig):
        def ask(method, path, body=None):
            path += "?dryRun=All" * bool(body)
            return rig.cluster.call(method, path, body, rig.token, may_fail=True)

        for path in (
            "/api/v1/namespaces/paddock/pods",
            PODS.replace("pods", "secrets"),
            "/api/v1/nodes",
        ):
            assert ask("GET", path)["code"] == 403
        assert ask("POST", POLICIES, {"metadata": {"name": "open"}})["code"] == 403

        def create(security=None, **more):
            usual = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
            container = {"name": "c", "image": IMAGE, "securityContext": usual | (security or {})}
            spec = {"containers": [container], "automountServiceAccountToken": False}
            spec["securityContext"] = {"seccompProfile": {"type": "RuntimeDefault"}}
            return ask("POST", PODS, {"metadata": {"name": "p"}, "spec": spec | more})

        assert create()["kind"] == "Pod"
        until(lambda: create(hostIPC=True)["kind"] == "Status", "the policy to take effect")
        for refused in [
            create(hostPID=True),
            create(hostNetwork=True),
            create(automountServiceAccountToken=True),
            create(volumes=[{"name": "v", "hostPath": {"path": "/"}}]),
            create({"privileged": True, "allowPrivilegeEscalation": True}),
            create({"capabilities": {"drop": ["ALL"], "add": ["SYS_PTRACE"]}}),
            create({"seccompProfile": {"type": "Unconfined"}}),
        ]:
            assert "denied request: a sandbox" in refused["message"]

    def server_layer(self, installation, folder):
        programs = [installation.bin / name for name in ("paddock", "paddockd", "paddock-guest")]
        tools = [shutil.which(name) for name in ("cp", "tar")]
        libraries = re.findall(r"(/\S+) \(0x", image.output("ldd", *programs[:2], *tools))
        with tarfile.open(folder / "server.tar", "w", dereference=True) as layer:
            for path in [*programs, *tools]:
                layer.add(path, f"usr/local/bin/{os.path.basename(path)}")
            for path in set(libraries):
                layer.add(path, f"usr/{path.removeprefix('/usr').lstrip('/')}")
        return folder / "server.tar"

    @pytest.mark.only_full
    @pytest.mark.timeout(400)
    def test_the_server_runs_in_the_cluster_and_keeps_work_when_replaced(self, rig, installation):
        cluster, pod = rig.cluster, "/api/v1/namespaces/paddock/pods/paddock-0"
        apply, *others = block("docs/providers/kubernetes.md", "apply").commands({"...": KEY})

        def as_administrator(command):
            login = {"KUBECONFIG": cluster.folder / "admin.json"}
            return cluster.enclosure.run(
                "env", f"--chdir={TOP}", "sh", "-c", command, env=login
            ).stdout

        assert "statefulset.apps/paddock" in as_administrator(apply)
        version = image.output(installation.bin / "paddock", "--version").split()[1]
        cluster.add_image(
            f"localhost/paddock:{version}", self.server_layer(installation, cluster.folder)
        )
        [settings] = [
            each
            for each in cluster.items("/api/v1/namespaces/paddock/configmaps")
            if "config.ini" in each["data"]
        ]
        text = f"{settings['data']['config.ini']}[kubernetes]\nimage = {IMAGE}\nreserve = 2\n"
        path = f"/api/v1/namespaces/paddock/configmaps/{quote(settings['metadata']['name'])}"
        cluster.call("PATCH", path, {"data": {"config.ini": text}})
        (cluster.folder / "state").mkdir()
        # As fsGroup leaves a real volume.
        os.chown(cluster.folder / "state", 0, 1000)
        os.chmod(cluster.folder / "state", 0o2775)
        volume = {"capacity": {"storage": "100Gi"}, "accessModes": ["ReadWriteOnce"]}
        volume["hostPath"] = {"path": str(cluster.folder / "state")}
        volume["claimRef"] = {"namespace": "paddock", "name": "state-paddock-0"}
        cluster.call(
            "POST", "/api/v1/persistentvolumes", {"metadata": {"name": "state"}, "spec": volume}
        )

        def serving(other_than=None):
            found = cluster.call("GET", pod, may_fail=True)
            states = found["status"].get("containerStatuses", []) if found["kind"] == "Pod" else []
            uid = found["metadata"].get("uid")
            return any(each["ready"] for each in states) and uid != other_than and uid

        def paddock(*arguments):
            return cluster.kubectl(
                "exec", "-n", "paddock", "paddock-0", "--", "paddock", *arguments
            )

        keyless = until(serving, "the server")
        *_, invitation = map(as_administrator, others)
        assert "https://paddock.example/signin/" in invitation
        first = serving(other_than=keyless)
        assert first and KEY in cluster.kubectl("exec", "-n", "paddock", "paddock-0", "--", "env")
        paddock("new", "--name", "trial", "--empty")
        paddock("exec", "trial", "--", "sh", "-c", "echo unkept > file")
        assert len(rig.machines()) == 1
        cluster.call("DELETE", pod)
        until(lambda: serving(other_than=first), "the next server")
        assert paddock("exec", "trial", "--", "cat", "file") == "unkept\n"
        cluster.kubectl("delete", "-n", "paddock", "statefulset", "paddock", "--cascade=foreground")
        assert not rig.machines()
        assert (cluster.folder / "state/state/engine.log").read_text() == ""
