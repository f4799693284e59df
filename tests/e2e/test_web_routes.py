"""What the server has for the web app, and for any client like it. None of this needs a browser."""

import base64
import gzip
import re
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from driver import TOP, read_until, until
from scripted_model import Reply
from server import Server, frames

pytestmark = pytest.mark.only(files="layers", streams="pass")
W = "/v1/workspaces/ws"


def test_the_first_load_is_small_and_from_here_alone(server):
    browser = server.browser(server.person("dev"))
    assert server.stranger.send("GET", "/w/ws/changes").status == 401
    sizes, wanted = {}, ["/w/ws/changes"]
    for path in wanted:
        answer = browser.send("GET", path, headers={"Accept-Encoding": "gzip, br"})
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy and "http" not in policy
        sizes[path], text = len(answer.body), gzip.decompress(answer.body)
        assert text == browser.send("GET", path).body
        names = re.findall(r'"(?:/app|\.)/([\w-]+\.(?:js|css))"', text.decode())
        wanted += {f"/app/{name}" for name in names} - set(wanted)
    # Even with the terminal and the grammars, which come only when they are needed.
    assert len(sizes) >= 5 and sum(sizes.values()) < 300_000, sizes
    for path in "/app/index.html", "/app/..%2fconfig.ini":
        browser.get(path, status=404)


def test_without_node_the_table_of_files_is_empty(tmp_path):
    (tmp_path / "tools").mkdir()
    script = shutil.copy(TOP / "tools/embed-web", tmp_path / "tools")
    subprocess.run([script, tmp_path / "out.c"], check=True)
    assert (tmp_path / "out.c").read_text().endswith("web_assets[] = {\n    {0},\n};\n")


def test_only_a_persons_own_visit_spends_a_link_unasked(server):
    dev, other = server.person("dev"), server.browser(server.person("other"))
    path = dev.post("/v1/links")["link"].removeprefix(server.url)
    own = {"Sec-Fetch-Site": "none"}
    for client, method, query, headers in [
        (server.stranger, "GET", "?open=/", {}),
        (server.stranger, "GET", "?open=/", {"Sec-Fetch-Site": "cross-site"}),
        (server.stranger, "HEAD", "?open=/", own),
        (server.stranger, "GET", "", own),
        (server.stranger, "GET", "?open=//elsewhere.test", own),
        (other, "GET", "?open=/", own),
    ]:
        assert client.send(method, path + query, headers=headers).status == 200
    answer = server.stranger.send("GET", path + "?open=/w/ws", headers=own)
    assert (answer.status, answer.headers["location"]) == (303, "/w/ws")


def test_open_finds_a_port_and_follows_a_login(user):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        user.configure(server={"port": port})
        assert "in use" in user.refused("open", "--port", str(port))
        link = read_until(user.start("paddock", "open").stdout.fileno(), b"\n").decode()
    url = link.split("/signin/")[0]
    assert url == user.json("engine", "status")["url"] and not url.endswith(f":{port}")
    user.paddock("user", "add", "dev")
    token = user.paddock("token", "create", "--user", "dev").stdout.strip()
    theirs = user.paddock("open", env={"PADDOCK_URL": url, "PADDOCK_TOKEN": token})
    assert "for dev" in user.run("curl", "-s", theirs.stdout.strip()).stdout


def test_the_board_tells_of_each_change_in_ones_own_team(model, server):
    hold = threading.Event()
    model.script["Work"] = [Reply("Working.", hold=hold)]
    dev, stranger = server.person("dev", team="acme"), server.person("dev", team="other")
    first = dev.new("first")
    with dev.open("GET", "/v1/board") as response, ThreadPoolExecutor() as pool:
        told = (frame["data"]["message"]["metadata"] for frame in frames(response))

        def await_change(**wanted):
            for each in (summary for frame in told for summary in frame["changed"]):
                assert each["workspace_name"] != "theirs"
                if wanted.items() <= each.items():
                    return

        whole = next(told)
        assert whole["is_whole"] and [each["workspace_id"] for each in whole["changed"]] == [first]
        stranger.new("theirs")
        dev.new("ws")
        await_change(workspace_name="ws", state="active", created_by="dev", agent=None)
        pool.submit(dev.stream, "POST", f"{W}/prompt", {"prompt": "Work", "harness": "builtin"})
        await_change(working=True, title="Work", agent="builtin")
        hold.set()
        await_change(working=False)
        dev.call("PUT", f"{W}/environment", {"check": ["true"]})
        await_change(awaits_approval=True)
        dev.call("DELETE", "/v1/workspaces/first")
        assert next(frame["removed"] for frame in told if frame["removed"]) == [first]


def test_a_message_with_an_id_runs_once(user, model, server):
    hold = threading.Event()
    model.script["Once"] = [Reply("Only once.", hold=hold)]
    dev = server.person("dev")
    dev.new("ws", harness="builtin")
    message = {"prompt": "Once", "message_id": "the-first"}
    with ThreadPoolExecutor() as pool:
        sent = [pool.submit(dev.send, "POST", f"{W}/prompt", message) for _ in range(5)]
        until(lambda: model.requests)
        hold.set()
    assert {each.result().status for each in sent} <= {200, 409}
    assert dev.post(f"{W}/prompt", message, status=409)["field"] == "message_id"
    assert (
        dev.post(f"{W}/prompt", message | {"message_id": "a b"}, status=400)["field"]
        == "message_id"
    )
    (prompt,) = (e["message"]["metadata"] for e in user.events("ws") if e["type"] == "user.prompt")
    assert (prompt["user"], prompt["message_id"], len(model.requests)) == ("dev", "the-first", 1)


def test_a_teams_hosts_hold_at_once_and_for_it_alone(user, site):
    user.configure(network={"internal": site.intranet})
    fetch = f"curl -s https://{site.name}/ || echo refused"
    with Server(user) as server:
        lead, rival = server.person("lead", "admin"), server.person("lead", "admin", team="other")
        lead.new("ws")
        lead.new("sealed", no_network=True)
        rival.new("ws")
        user.new("--empty", "--name", "own")
        assert lead.inside("ws", fetch) == "refused\n"

        lead.post("/v1/hosts", {"host": site.name.upper()})
        lead.post("/v1/hosts", {"host": site.name})
        assert [each["host"] for each in user.json("host", "ls")["hosts"]] == [site.name]
        assert lead.inside("ws", fetch) == "hello\n"
        assert lead.inside("sealed", fetch) == rival.inside("ws", fetch) == "refused\n"
        assert user.inside("own", fetch) == "refused\n"
        lead.post("/v1/hosts", {"host": site.intranet}, status=403)

        user.paddock("host", "rm", site.name)
        assert lead.inside("ws", fetch) == "refused\n"
        assert "not among" in user.refused("host", "rm", site.name)
        user.paddock("host", "add", site.name)
        assert user.inside("own", fetch) == "hello\n"


def test_an_uploaded_project_keeps_its_files_until_it_is_removed(user, server):
    dev, rival = server.person("dev", team="acme"), server.person("dev", team="other")

    def upload(text):
        files = [{"path": "file", "data_b64": base64.b64encode(text).decode()}]
        return dev.post("/v1/uploads", {"folder": "shop", "files": files})

    first = upload(b"first")
    rival.post("/v1/projects", {"name": "stolen", "upload": first}, status=404)
    assert dev.post("/v1/projects", {"name": "neither"}, status=422)["field"] == "remote"
    project = dev.post("/v1/projects", {"name": "shop", "upload": first})
    assert (project["remote"], project["upload_tree"]) == ("", first["tree"])
    rival.try_origin(404, upload={"project": project["project_id"]})
    dev.call("PATCH", "/v1/projects/shop", {"upload": upload(b"second")})
    user.paddock("gc")
    dev.try_origin(404, upload=first)
    dev.new("ws", project_id="shop")
    assert dev.inside("ws", "cat file") == "second"
    dev.call("DELETE", W)
    user.paddock("gc")
    assert dev.try_origin(upload={"project": "shop"})["exit_status"] == 0
    dev.call("DELETE", "/v1/projects/shop")
    user.paddock("gc")
    assert user.sh("ls $PADDOCK_HOME/repos") == ""


def test_a_command_that_the_engine_did_not_outlive_has_an_end(user):
    user.new("--empty", "--name", "ws")
    user.inside("ws", "true")
    running = user.start("paddock", "exec", "ws", "--", "sh", "-c", "echo begun; sleep 600")
    read_until(running.stdout.fileno(), b"begun")
    user.kill_engine()
    assert [each["exit_status"] for each in user.notes("ws", "command.ended")] == [0, None]
