"""The manual's snippets for a team and its server, and the example for curl."""

import json
import os
import re
import signal
import socket
import threading
from urllib.parse import urlsplit

import pytest

from driver import KEY, PATIENCE, read_until, until
from example_project import FIX, FIXING, write_project
from git_server import TOKEN
from manual import LINK, TOP, Shell, block, settle
from previews import SOURCE as APP
from scripted_model import Reply
from server import Client, Server, converse

pytest_plugins = ["git_fixtures", "manual_fixtures", "remote_fixtures"]
pytestmark = pytest.mark.only(identity="rootless", files="layers", streams="pass")

PROXY_ADDRESS = "127.0.2.1"  # Of paddock.example, in tests/hosts.
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr notice;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path unused; uwsgi_temp_path unused; scgi_temp_path unused;
    server {{
        listen {address}:443 ssl;
        ssl_certificate fullchain.pem; ssl_certificate_key privkey.pem;
        {location}
    }}
}}
"""


def roles(user, *options):
    return {each["user"]: each["role"] for each in user.json("user", "ls", *options)}


def reach(user, url, token, authority=None):
    """A client of a server that a snippet has started."""
    server = Server(user, authority=authority)
    server.url, server.port = url, urlsplit(url).port or 443
    return Client(server, token)


def test_a_team_begins(user, durations, ports, shell):
    page = block("README.md", "paddock serve")
    serve, balance, invite, _ = page.commands()
    assert "http://127.0.0.1:8000" in shell.start(serve, "serving")
    shell.type(balance)
    [link] = re.findall(LINK, shell.type(invite))
    login = page.commands({"LINK": link})[-1]
    shell.type(login)
    assert user.json("user")["user"] == "dev" and user.json("credits")["balance"] == 50
    user.paddock("agent", "Fix the failing test", env={"ANTHROPIC_API_KEY": None})
    assert FIX in user.paddock("diff").stdout
    user.paddock("logout")
    shell.type(login, status=1)


def test_a_server_begins_and_has_metrics(user, fixer, ports, shell):
    shell.type("unset ANTHROPIC_API_KEY")
    *_, listed, invited = shell.run(block("docs/server.md", "token=$("), {"...": KEY})
    assert json.loads(listed.splitlines()[-1]) == []
    assert "http://127.0.0.1:8000/signin/" in invited
    url = "http://127.0.0.1:8000"
    reach(user, url, shell.type("echo $token").strip()).stream(
        "POST", "/v1/tasks", {"prompt": "Hi", "empty": True}
    )
    assert fixer.requests[0].headers["x-api-key"] == KEY

    [printed] = shell.run(block("docs/server.md", "prometheus"))
    metrics = reach(user, url, printed.split()[-1]).send("GET", "/metrics")
    assert "\npaddock_model_calls_total 1\n" in metrics.body.decode()

    as_the_operator = {"sudo -u paddock ": "", "/var/lib/paddock": user.state}
    shell.type("unset PADDOCK_HOME")
    shell.run(block("docs/server.md", "sudo -u"), as_the_operator)
    assert roles(user) == {
        "local": "operator",
        "dev": "member",
        "prometheus": "viewer",
        "lead": "owner",
    }


def test_teams_with_their_credits_hosts_and_keys(user, published, fixer, host, site, shell):
    invited, _, leading = shell.run(block("docs/teams.md", "team add"))
    assert "/signin/" in invited and "/signin/" in leading
    assert roles(user) == {"local": "operator", "dev": "member"}
    assert roles(user, "--team", "research") == {"lead": "owner"}

    shell.run(block("docs/credits.md", "--team research"))
    theirs = user.json("credits", "--team", "research")
    assert (theirs["balance"], theirs["capped"]) == (200, True)

    user.configure(network={"presets": "none"})
    user.new("--name", "ws", "--empty")
    user.inside("ws", f"curl -s https://{site.name}", status=6)
    shell.run(block("docs/teams.md", "host add"), {"docs.example.com": site.name})
    assert user.inside("ws", f"curl -s https://{site.name}") == "hello\n"

    page = block("docs/teams.md", "key set")
    own, shared, git, listing, remove = page.commands(
        {"https://example.com/acme/app.git": published.url}
    )
    host.token = TOKEN
    del user.env["ANTHROPIC_API_KEY"], user.env["PADDOCK_GIT_TOKEN"]
    user.write("token.txt", f"{TOKEN}\n")
    shell.type(own, input=KEY)
    shell.type(shared, input="sk-made-up-for-the-team")
    shell.type(git)
    listed = shell.type(listing)
    assert all(word in listed for word in ("anthropic", "openai", host.authority))
    assert KEY not in listed and TOKEN not in listed
    user.paddock("agent", "--name", "keyed", "--repo", published.url, "Fix the failing test")
    assert user.draft("keyed") == {"durations.py": "modified"}
    shell.type(remove)
    left = {each["kind"]: each["shared"] for each in user.json("key", "ls")}
    assert left == {"openai": True, "git": False}


def test_the_api_with_curl_and_a_websocket(user, published, server, shell):
    dev = server.person("dev")
    shell.type(f"PADDOCK_URL={server.url} PADDOCK_TOKEN={dev.token}")
    page = block("docs/api.md", "api()")
    _, made, turn, tested, patch = shell.run(page, {"https://example.com/app.git": published.url})
    assert json.loads(made)["state"] == "starting"
    assert '"item.delta"' in turn and turn.endswith("data: [DONE]\n\n")
    assert json.loads(tested)["exit_status"] == 0 and "Ran 3 tests" in json.loads(tested)["stderr"]
    assert FIX in patch

    shell.run(block("docs/remote.md", "/uploads"))
    assert dev.inside("demo", "./hi.sh") == "hi\n"

    address = urlsplit(block("docs/api.md", "ws://").text.strip())
    with dev.websocket(
        address.path, **dict(pair.split("=") for pair in address.query.split("&"))
    ) as terminal:
        terminal.send_binary(b"echo $TERM $(stty size); exit 7\n")
        last, outputs = converse(terminal)
    assert b"xterm-256color 24 80" in outputs[1] and last["result"]["exit_status"] == 7


def test_room_and_the_queue(user, server):
    settle(user, block("docs/room.md", "[room]"))
    [work] = [
        each for each in server.person("dev").get("/v1/queue")["rooms"] if each["room"] == "work"
    ]
    assert (work["person"], work["team"]) == (1, 2)

    [(command, sample)] = block("docs/room.md", "in the queue").transcript({"holds 8": "holds 2"})
    user.configure(room={"sandboxes": 2, "grace": 0})
    user.write("Makefile", "test:\n\t@echo tested\n")
    user.new("--name", "trial")
    others = [user.start("paddock", "run", "--empty", "--", "sleep", "500") for _ in range(3)]

    def queue():
        now = user.json("queue")
        return [each["workspace_id"] for each in now["places"]], len(now["waiting"])

    until(lambda: queue() == ([None, None], 1), "two to take the places, and one to wait")
    waiting = user.start("sh", "-c", f"exec {command}")
    assert read_until(waiting.stderr.fileno(), b"\n").decode() == sample
    for each in others:
        each.terminate()
    assert waiting.communicate(timeout=PATIENCE)[0] == b"tested\n"


@pytest.fixture
def certificate(user):
    """For the manual's own names, in its own files, and trusted by the user."""
    user.sh("""
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN=paddock.example -keyout privkey.pem -out fullchain.pem \
            -addext 'subjectAltName=DNS:paddock.example,DNS:*.paddock-previews.example'
    """)
    user.env["SSL_CERT_FILE"] = str(user.cwd / "fullchain.pem")
    return user.cwd / "fullchain.pem"


def start_nginx(user):
    location = block("docs/server.md", "proxy_pass").text
    user.write("nginx.conf", NGINX.format(address=PROXY_ADDRESS, location=location))
    program = user.installation.stage / "servers/usr/sbin/nginx"
    nginx = user.start(program, "-e", "stderr", "-p", user.cwd, "-c", "nginx.conf")

    def listens():
        assert nginx.poll() is None, nginx.stderr.read()
        with socket.socket() as probe:
            return probe.connect_ex((PROXY_ADDRESS, 443)) == 0

    until(listens, "nginx")
    return nginx


@pytest.mark.only_full
def test_tls_of_its_own_and_behind_nginx(user, fixer, visitor, certificate, ports, shell):
    own, proxied = block("docs/server.md", "--certificate").commands()
    token = user.paddock("token", "create").stdout.strip()
    shell.start(own, "serving")
    assert (
        reach(user, "https://paddock.example:8443", token, certificate).get("/v1/me")["user"]
        == "local"
    )
    shell.end_jobs()

    settle(user, block("docs/previews.md", "preview_domain"))
    shell.start(proxied, "serving")
    nginx = start_nginx(user)
    [link] = re.findall(LINK, user.paddock("user", "add", "dev").stdout)

    # The command line's calls are WebSockets.
    visitor.env["SSL_CERT_FILE"] = str(certificate)
    visitor.sh("mkdir ../my-project")
    visitor.cwd = visitor.home / "my-project"
    write_project(visitor)
    visitor.cwd = visitor.home
    with Shell(visitor) as theirs:
        theirs.run(block("docs/remote.md", "paddock login"), {"...": link.rpartition("/")[2]})
        assert FIX in theirs.type("git diff")

    operator = reach(user, "https://paddock.example", token, certificate)
    operator.new("ws")
    operator.post("/v1/workspaces/ws/files", {"path": "large", "content": "x" * (15 << 20)})
    hold = threading.Event()
    fixer.script["Wait"] = [Reply("Unbuffered", hold=hold)]
    with operator.open("POST", "/v1/workspaces/ws/prompt", {"prompt": "Wait"}) as response:
        assert any(b"Unbuffered" in line for line in response)
        hold.set()
        assert response.read().endswith(b"data: [DONE]\n\n")

    user.sh(
        "curl -fsS --interface 127.0.2.9 -H 'X-Forwarded-For: 203.0.113.1' https://paddock.example/healthz"
    )
    until(lambda: '"address":"127.0.2.9"' in shell.screen(), "the client's address in the log")

    operator.post("/v1/workspaces/ws/files", {"path": "app.py", "content": APP, "keep": True})
    link = operator.post("/v1/workspaces/ws/preview", {"argv": ["python3", "app.py"]})["link"]
    visit = [
        "curl",
        "-fsSL",
        "-b",
        "/dev/null",
        "--connect-to",
        "::paddock.example:",
        "-w",
        " %{url_effective}",
    ]
    page = user.run(*visit, "-H", f"Authorization: Bearer {token}", link).stdout
    assert re.fullmatch(r"<h1>the app</h1> https://\w+\.paddock-previews\.example/", page)
    nginx.terminate()
    nginx.wait()


def test_the_example_for_curl(user, published, fixer, server):
    user.write(user.home / "fix", (TOP / "examples/curl/fix").read_text(), "755")
    dev = server.person("dev")
    user.env |= {"PADDOCK_URL": server.url, "PADDOCK_TOKEN": dev.token}

    def left():
        return dev.get("/v1/workspaces?deleted=true")

    hold, task = threading.Event(), 'Mend "it", $(now)\\'
    fixer.script[task] = [Reply("Un\x1bder wäy", "Bash", {"command": "true"}, hold=hold), *FIXING]
    example = user.start(user.home / "fix", published.url, "make test", task)
    read_until(example.stderr.fileno(), "Under wäy".encode())
    hold.set()
    patch, told = example.communicate(timeout=PATIENCE)
    assert example.returncode == 0 and told.endswith(
        b"The units now add up.\nThe check: passed\n"
    ), told
    user.run("git", "apply", input=patch)
    assert FIX in user.sh("git diff") and left() == []

    def failure(url=published.url, task="Do nothing", status=5, **options):
        return user.run(user.home / "fix", url, "make test", task, status=status, **options).stderr

    assert failure(status=1).endswith("The check: failed\n") and left() == []
    assert "token" in failure(env={"PADDOCK_TOKEN": "wrong"})
    assert "Check the URL" in failure(f"{published.url}.absent") and left() == []
    fixer.failures = [404]
    assert "no such path or model" in failure() and left() == []

    # Ctrl-C, once the agent has made its change.
    fixer.script["Dawdle"] = [*FIXING[:2], Reply("Nearly there", hold=threading.Event())]
    example = user.start(user.home / "fix", published.url, "true", "Dawdle", start_new_session=True)
    read_until(example.stderr.fileno(), b"Nearly there")
    os.killpg(example.pid, signal.SIGINT)
    assert example.wait(PATIENCE) == -signal.SIGINT
    [kept] = left()
    assert kept["state"] == "dead" and FIX in user.paddock("diff", kept["workspace_id"]).stdout
