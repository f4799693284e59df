"""What a sandbox can reach. Every server is the tests' own, on loopback."""

import hashlib
import json
import random
import socket

import pytest

from driver import read_until
from scripted_model import Reply, bash
from sites import Web

TALK = """python3 -c '
import socket, sys
with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as peer:
    lines = peer.makefile()
    print(greeting := lines.readline(), end="")
    assert greeting  # Through a relay, a reset arrives as a plain close.
    peer.sendall(b"hi\\n")
    peer.shutdown(socket.SHUT_WR)
    print(lines.read(), end="")
'"""


def refusals(user, workspace="ws"):
    return [(e["host"], e["port"], e["reason"]) for e in user.notes(workspace, "network.refused")]


def fails(user, script, workspace="ws"):
    """What Paddock says beside a script that must fail."""
    return user.paddock(
        "exec", workspace, "--", "bash", "-c", f"! ({script}) >/dev/null 2>&1"
    ).stderr


@pytest.mark.also_root
@pytest.mark.parametrize("divert", ["auto", "off"])
def test_any_tcp_reaches_an_allowed_name_with_no_proxy_variable(user, site, divert):
    user.configure(network={"divert": divert})
    port = site.greeter()
    script = f"""
        env | grep -i proxy && exit 1
        getent ahostsv4 {site.name} | grep -c '^198\\.18\\.'
        curl -sS http://{site.name}/ https://{site.name}/ https://www.{site.name}/
        {TALK} {site.other} {port}
    """
    allowed = ["--allow", site.name, "--allow", f"*.{site.name}", "--allow", f"{site.other}:{port}"]
    assert user.throwaway(script, "--empty", *allowed) == "3\n" + "hello\n" * 3 + "greetings\nHI\n"


def test_the_servers_own_certificate_arrives(user, site):
    script = f"python3 -c 'import ssl; print(ssl.get_server_certificate((\"{site.name}\", 443)))'"
    seen = user.throwaway(script, "--empty", "--allow", site.name)
    assert seen.strip() == site.authority.server.read_text().strip()


@pytest.mark.also_copied
def test_large_and_many_transfers_arrive_whole(user, site):
    data = random.Random(1).randbytes(8 << 20)
    site.pages["/big"] = (200, data)
    script = f"""
        for scheme in http https; do
            curl -sS $scheme://{site.name}/big | tee big | sha256sum | cut -c-64
            curl -sS --data-binary @big $scheme://{site.name}/digest; echo
        done
        curl -sS -Z --parallel-max 100 --parallel-immediate 'http://{site.name}/?[1-300]' 2>/dev/null | grep -c hello
    """
    seen = user.throwaway(script, "--empty", "--allow", site.name).split()
    assert seen == [hashlib.sha256(data).hexdigest()] * 4 + ["300"]


@pytest.mark.also_root
def test_a_refusal_names_the_command_that_cures_it_at_once(user, site):
    site.pages["/moved"] = (302, b"", {"Location": f"https://cdn.{site.name}/"})
    user.new("--empty", "--name", "ws", "--allow", site.name)
    fetch = f"curl -sSL https://{site.name}/moved"
    cure = f"paddock allow ws cdn.{site.name}"
    assert fails(user, fetch).endswith(f"To allow it: {cure}\n")
    assert [e["allow"] for e in user.notes("ws", "network.refused")] == [cure]

    user.inside("ws", "sleep 300 >/dev/null 2>&1 &")
    user.sh(cure)
    assert user.inside("ws", f"{fetch}; pgrep -c sleep") == "hello\n1\n"
    user.paddock("engine", "stop")
    assert user.inside("ws", fetch) == "hello\n"
    assert user.json("status", "ws")["network"]["allow"] == [site.name, f"cdn.{site.name}"]


def test_run_and_agent_name_their_cures_too(user, site, model):
    done = user.paddock("run", "--empty", "--", "curl", "-s", f"http://{site.name}/", status=6)
    assert done.stdout == "" and done.stderr.endswith(f"run again with --allow {site.name}\n")
    model.script["Fetch"] = [bash(f"curl {site.name}; curl {site.name}"), Reply("No luck.")]
    said = user.paddock("agent", "--empty", "--name", "ws", "Fetch").stdout
    assert said.count(f"paddock allow ws {site.name}\n") == 1


@pytest.mark.also_root
def test_everything_else_is_refused_before_it_is_dialled(user, site):
    port = site.greeter()
    user.new("--empty", "--name", "ws", "--allow", site.name, "--allow", "*.com")
    assert f"paddock allow ws {site.name}:{port}" in fails(user, f"{TALK} {site.name} {port}")
    for script in [
        f"getent hosts {site.other}",
        f"getent hosts www.{site.name}",
        f"curl http://{site.address}/",
        "getent hosts api.anthropic.com",
        f"curl --connect-to {site.other}:443:{site.name}:443 https://{site.other}/",
        f"curl -H 'Host: {site.other}' http://{site.name}/",
        f"curl http://{site.name}:443/",
    ]:
        assert "Refused" in fails(user, script)
    assert refusals(user) == [
        (site.name, port, "port_not_listed"),
        (site.other, None, "not_listed"),
        (f"www.{site.name}", None, "not_listed"),
        (site.address, 80, "bare_address"),
        ("api.anthropic.com", None, "model_provider"),
        (site.name, 443, "other_name"),
        (site.name, 80, "other_name"),
        (site.name, 443, "other_name"),
    ]
    assert site.connections == []


def test_a_later_request_on_a_connection_is_checked_too(user, site):
    user.new("--empty", "--name", "ws", "--allow", site.name)
    program = f"""
import http.client
peer = http.client.HTTPConnection("{site.name}")
for host in "{site.name}", "{site.other}":
    peer.request("GET", "/", headers={{"Host": host}})
    peer.getresponse().read()
"""
    fails(user, f"python3 -c '{program}'")
    assert [host for _, host, *_ in site.requests] == [site.name]


def test_udp_goes_nowhere_and_any_resolver_is_the_stub(user, site):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind((site.address, 0))
        program = f"""
import socket
def ask(port, data):
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.connect(("{site.address}", port))
        peer.send(data)
        return peer.recv(512)
print(ask(53, bytes([0, 1, 0, 0, 0, 1] + [0] * 6) + b"\\6secret\\4test\\0\\0\\x10\\0\\1")[3] & 15)
try: ask({listener.getsockname()[1]}, b"x")
except ConnectionRefusedError: print("refused")
"""
        done = user.paddock("run", "--empty", "--allow", site.name, "--", "python3", "-c", program)
        assert done.stdout == "3\nrefused\n" and "Refused secret.test" in done.stderr
        with pytest.raises(BlockingIOError):
            listener.recv(1, socket.MSG_DONTWAIT)


def test_only_an_internal_host_may_be_private(user, site):
    user.new("--empty", "--name", "ws", "--allow", site.intranet)
    assert "add it to `internal`" in fails(user, f"curl https://{site.intranet}/")
    assert site.connections == [] and refusals(user) == [(site.intranet, 443, "private_address")]
    user.configure(network={"internal": f"a.example, {site.intranet}", "allow": site.intranet})
    assert user.throwaway(f"curl -sS https://{site.intranet}/", "--empty") == "hello\n"


def test_a_host_that_is_down_is_told_from_one_that_is_refused(user, site):
    user.new("--empty", "--name", "ws", "--allow", f"{site.name}:9", "--allow", "nowhere.test")
    assert f"Cannot reach {site.name}:9" in fails(user, f"curl http://{site.name}:9/")
    assert "Cannot reach nowhere.test:80" in fails(user, "curl http://nowhere.test/")
    assert refusals(user) == []


@pytest.mark.also_root
def test_an_app_inside_can_listen_on_any_port(user, site):
    script = f"""
        echo inside > index.html
        for port in 53 80 443; do python3 -m http.server $port >/dev/null 2>&1 & done
        for url in localhost:53 localhost:80 127.0.0.1:443 198.18.0.1:80; do
            curl -s --retry 100 --retry-connrefused --retry-delay 1 $url
        done
        python3 -c 'import socket; socket.socket(type=socket.SOCK_DGRAM).bind(("", 53))'
        curl -sS http://{site.name}/ https://{site.name}/
    """
    assert user.throwaway(script, "--empty", "--allow", site.name) == "inside\n" * 4 + "hello\n" * 2


@pytest.mark.also_root
def test_a_service_is_one_port_of_the_host(user, site):
    granted, other = site.greeter("127.0.0.1"), site.greeter("127.0.0.1")
    services = ["--service", f"db:5432={granted}", "--service", f"localhost:6000={granted}"]
    user.new("--empty", "--name", "ws", "--no-network", *services)
    script = f"{TALK} db 5432; {TALK} 127.0.0.1 6000; {TALK} ::1 6000"
    assert user.inside("ws", script) == "greetings\nHI\n" * 3
    for goal in f"db {other}", f"db {granted}", f"localhost {other}", f"localhost {granted}":
        fails(user, f"{TALK} {goal} | grep greetings")
    assert site.connections == [("127.0.0.1", granted)] * 3


@pytest.mark.only(identity="rootless", files="layers", streams="pass")
def test_the_presets_are_open_until_they_are_taken_away(user, site):
    site.serve(Web, "198.51.100.100", 80)
    assert user.throwaway("curl -sS http://pypi.org/", "--empty") == "hello\n"
    own = [user.sh(f"{tool} config get registry").strip().split("/")[2] for tool in ("npm", "yarn")]
    own += user.sh(
        "apt-get indextargets --no-release-info --format '$(REPO_URI)' | cut -d/ -f3 | sort -u"
    ).split()
    hosts = ["pypi.org", "repo.maven.apache.org", "static.crates.io", *filter(None, own)]
    count = f"for host in {' '.join(hosts)}; do getent hosts $host || true; done | wc -l"
    assert int(user.throwaway(count, "--empty")) == len(hosts)
    assert int(user.throwaway(count, "--empty", "--no-network")) == 0
    user.configure(network={"presets": "PyPI, maven"})
    assert int(user.throwaway(count, "--empty")) == 2
    user.configure(network={"presets": "pypy"})
    assert 'no preset called "pypy"' in user.refused("new", "--empty")


@pytest.mark.also_root
def test_a_companys_proxy_sees_what_is_allowed_and_nothing_else(user, site):
    proxy = site.proxy()
    user.env.update(HTTPS_PROXY=proxy, http_proxy=proxy, NO_PROXY=f"localhost,.{site.other}")
    hosts = [site.name, site.other, site.intranet, "only-the-proxy-knows.test"]
    user.new("--empty", "--name", "ws", *(f"--allow={host}" for host in hosts))
    urls = f"https://{site.name}/ http://{site.name}/ https://{site.other}/ https://only-the-proxy-knows.test/"
    assert user.inside("ws", f"curl -sS {urls}; ! env | grep -i proxy") == "hello\n" * 4
    fails(user, f"curl https://www.{site.name}/")
    fails(user, f"curl https://{site.intranet}/")
    assert site.proxied == [
        f"CONNECT {site.name}:443",
        f"GET http://{site.name}/",
        "CONNECT only-the-proxy-knows.test:443",
    ]
    user.env["HTTPS_PROXY"] = proxy.replace("proxy-secret", "wrong-secret")
    said = fails(user, f"curl https://{site.name}/")
    assert "through your proxy" in said and "407" in said and "secret" not in said


def test_a_socks_proxy_is_told_the_name(user, site):
    user.env["ALL_PROXY"] = site.socks_proxy()
    assert (
        user.throwaway(f"curl -sS https://{site.name}/", "--empty", "--allow", site.name)
        == "hello\n"
    )
    assert site.proxied == [f"SOCKS {site.name}:443"]


def test_the_model_is_reached_through_the_proxy_and_trusted_by_the_variables(user, site):
    site.pages["/v1/messages"] = (200, b'{"type": "message"}')
    user.env.update(
        HTTPS_PROXY=site.proxy(),
        ANTHROPIC_API_KEY="sk-made-up-key",
        ANTHROPIC_BASE_URL=f"https://{site.name}",
    )
    body = json.dumps({"model": "claude-haiku-4-5", "max_tokens": 9, "messages": []})
    call = f"""curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" -d '{body}' $ANTHROPIC_BASE_URL/v1/messages"""
    assert json.loads(user.throwaway(call, "--empty")) == {"type": "message"}
    assert site.proxied == [f"CONNECT {site.name}:443"]
    assert "certificate" in user.throwaway(call, "--empty", env={"SSL_CERT_FILE": None})


def test_a_ca_variable_brings_certificates_in_and_no_key(user, site):
    key = site.authority.key.read_text()
    user.write(user.home / "company.pem", key + site.authority.certificate.read_text())
    company = {"SSL_CERT_FILE": None, "NODE_EXTRA_CA_CERTS": str(user.home / "company.pem")}
    script = f"curl -sS https://{site.name}/; cat $SSL_CERT_FILE"
    seen = user.throwaway(script, "--empty", "--allow", site.name, env=company)
    assert seen.startswith("hello\n") and "PRIVATE" not in seen and key.split()[3] not in seen
    user.throwaway(script, "--empty", "--allow", site.name, env={"SSL_CERT_FILE": None}, status=60)


def test_a_flood_of_refusals_is_bounded_and_connections_end_with_the_sandbox(user, site):
    port = site.greeter()
    user.new("--empty", "--name", "ws", "--allow", f"{site.name}:{port}")
    said = fails(user, "for i in $(seq 80); do getent hosts again.test; done")
    assert said.count("\n") == 1 and len(refusals(user)) == 50
    assert len(user.notes("ws", "notice")) == 1
    holder = user.start(
        "paddock", "exec", "ws", "--", "bash", "-c", f"cat </dev/tcp/{site.name}/{port}"
    )
    read_until(holder.stdout.fileno(), b"greetings")
    user.paddock("rm", "ws", "--force")
    assert holder.wait() == 125


@pytest.mark.parametrize(
    "flag, value, said",
    [
        ("--allow", "*", "is not a host"),
        ("--allow", "10.0.0.5:5432", "only names can be allowed"),
        ("--allow", "localhost:3000", "--service localhost:3000=3000"),
        ("--allow", "api.anthropic.com", "only through the gateway"),
        ("--service", "db=5432", "NAME:PORT=HOSTPORT"),
    ],
)
def test_a_rule_that_cannot_work_says_why(user, flag, value, said):
    assert said in user.refused("new", "--empty", flag, value, status=2)
    assert user.json("ls") == []


def test_the_guest_sets_its_network_up_without_the_jail(user):
    script = """
        mkfifo link
        paddock-guest serve relay <link | { exec 3>link; head -c 24 | od -An -tu4 -j16; ip -4 -br address; }
    """
    done = user.run("unshare", "--map-root-user", "--net", "bash", "-c", script)
    assert done.stdout.split()[1] == "1" and "198.18.0.1/15" in done.stdout
