"""The model gateway, as a program inside meets it."""

import http.server
import json
import threading

import pytest

from driver import KEY, read_until
from scripted_model import INPUT_TOKENS, OUTPUT_TOKENS, Reply

TOKEN = '-H "x-api-key: $ANTHROPIC_API_KEY"'


def curl(path="/v1/messages", flags=TOKEN, text="Hello", stream=False):
    messages = [{"role": "user", "content": text}]
    body = {"model": "claude-haiku-4-5", "stream": stream, "messages": messages}
    address = f"\"$ANTHROPIC_BASE_URL\"'{path}'"
    return f"curl -sSN --path-as-is -w '\\n%{{http_code}}\\n' -d '{json.dumps(body)}' {flags} {address}"


@pytest.mark.also_root
def test_swaps_the_token_for_the_key_and_passes_only_listed_headers(user, model):
    model.script["Hello"] = [Reply("Hi.")]
    flags = (
        '-H "authorization: Bearer $ANTHROPIC_API_KEY" -H "anthropic-version: 2023-06-01" '
        '-H "cookie: a=b" -H "host: elsewhere.invalid" -H "accept-encoding: gzip"'
    )
    body, status = user.throwaway(curl(flags=flags), "--empty").splitlines()
    assert (json.loads(body)["content"][0]["text"], status) == ("Hi.", "200")
    (request,) = model.requests
    assert (request.headers["x-api-key"], request.headers["anthropic-version"]) == (
        KEY,
        "2023-06-01",
    )
    assert request.headers["host"].startswith("127.0.0.1:")
    assert not {"authorization", "cookie", "accept-encoding"} & set(request.headers)


def test_forwards_only_listed_paths(user, model):
    paths = [
        "/v1/files",
        "/v1/messages/batches",
        "/v1/messages/../files",
        "/v1/messages%2f..%2ffiles",
        "/v1/messages%00",
        "/v1/messages?x=/v1/files",
        "//elsewhere.invalid/v1/messages",
    ]
    calls = [curl(path) for path in paths] + [
        curl(flags=f"{TOKEN} -X DELETE"),
        curl(flags=f"{TOKEN} --request-target http://elsewhere.invalid/v1/messages"),
    ]
    assert user.throwaway("\n".join(calls), "--empty").splitlines()[1::2] == ["404"] * len(calls)
    assert model.requests == []
    assert user.throwaway(curl("/v1/messages/count_tokens?beta=true"), "--empty").endswith("200\n")


def test_a_token_is_good_only_in_its_own_sandbox(user, model):
    first, second = user.new("--empty"), user.new("--empty")
    token = user.inside(first, "printf %s $ANTHROPIC_API_KEY")
    with_token = curl(flags=f"-H 'x-api-key: {token}'")
    assert user.inside(first, with_token).endswith("200\n")
    assert user.inside(second, with_token).endswith("401\n")
    assert user.inside(second, curl(flags="")).endswith("401\n")
    user.paddock("engine", "stop")
    assert user.inside(first, with_token).endswith("401\n")
    assert len(model.requests) == 1


@pytest.mark.concurrent
def test_streams_without_buffering(user, model):
    hold = threading.Event()
    model.script["Hello"] = [Reply("early", hold=hold)]
    command = user.start("paddock", "run", "--empty", "--", "sh", "-c", curl(stream=True))
    assert b"message_stop" not in read_until(command.stdout.fileno(), b"early")
    hold.set()
    assert b"message_stop" in command.stdout.read()


def test_records_usage_and_nothing_that_was_said(user, model):
    model.script["question-quince"] = [Reply("answer-medlar")]
    workspace = user.new("--empty")
    # By stdin and to /dev/null, since commands and their output are logged.
    calls = [curl(text="question-quince", stream=stream) for stream in (False, True)]
    calls.append(curl("/v1/messages/count_tokens"))
    user.inside(workspace, "sh > /dev/null", input="\n".join(calls).encode())
    usage = user.json("status", workspace)["usage"]
    assert (usage["calls"], usage["input_tokens"], usage["output_tokens"]) == (
        2,
        2 * INPUT_TOKENS,
        2 * OUTPUT_TOKENS,
    )
    assert user.sh(f"grep -rlsE 'quince|medlar' {user.state} || true") == ""


def test_uses_the_key_of_the_latest_caller_and_forgets_it_on_restart(user, model):
    keyless = {"env": {"ANTHROPIC_API_KEY": None}}
    workspace = user.new("--empty", **keyless)
    assert "no model key" in user.inside(workspace, curl(), **keyless)
    assert user.inside(workspace, curl()).endswith("200\n")
    assert user.inside(workspace, curl(), **keyless).endswith("200\n")
    user.paddock("engine", "stop")
    assert "no model key" in user.inside(workspace, curl(), **keyless)


def test_takes_its_upstream_from_the_settings(user, model):
    user.configure(anthropic={"api_key": KEY, "base_url": f"{model.url}/prefix/"})
    unset = {"ANTHROPIC_API_KEY": None, "ANTHROPIC_BASE_URL": None}
    assert user.throwaway(curl(), "--empty", env=unset).endswith("200\n")
    assert model.requests[0].path == "/prefix/v1/messages"


def test_a_refused_key_is_not_echoed_inside(user, model):
    model.key = "another"
    answer = user.throwaway(curl(), "--empty")
    assert "refused the model key" in answer and KEY not in answer


def test_follows_no_redirect(user, model):
    class Redirect(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(307)
            self.send_header("Location", f"{model.url}/v1/messages")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Redirect) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        upstream = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        assert "redirects elsewhere" in user.throwaway(curl(), "--empty", env=upstream)
    assert model.requests == []


LIMITS = r"""
import os, socket
address = ("127.0.0.1", int(os.environ["ANTHROPIC_BASE_URL"].rpartition(":")[2]))
def status(connection, headers):
    head = f"POST /v1/messages HTTP/1.1\r\nHost: x\r\nx-api-key: {os.environ['ANTHROPIC_API_KEY']}\r\n"
    connection.sendall(f"{head}{headers}\r\n\r\n".encode())
    return connection.recv(100).split()[1].decode()
held = [socket.create_connection(address) for _ in range(129)]
print(held[128].recv(1) == b"")
print(status(held[0], "Content-Length: 40000000"))
print(status(held[1], "Content-Length: 2\r\nTransfer-Encoding: chunked"))
print(status(held[2], "Content-Length: 2\r\nContent-Length: 3"))
"""


@pytest.mark.concurrent
def test_refuses_too_many_connections_and_large_or_ambiguous_requests(user, model):
    answers = user.paddock("run", "--empty", "--", "python3", "-c", LIMITS).stdout.split()
    assert answers == ["True", "413", "400", "400"] and model.requests == []


HOARD = r"""
import os, select, socket
address = ("127.0.0.1", int(os.environ["ANTHROPIC_BASE_URL"].rpartition(":")[2]))
def announce(framing):
    connection = socket.create_connection(address)
    head = f"POST /v1/messages HTTP/1.1\r\nHost: x\r\nx-api-key: {os.environ['ANTHROPIC_API_KEY']}\r\n"
    connection.sendall(f"{head}Expect: 100-continue\r\n{framing}\r\n\r\n".encode())
    return connection
def status(connection):
    return connection.recv(1000).split()[1].decode()
sized, chunked = announce(f"Content-Length: {32 << 20}"), announce("Transfer-Encoding: chunked")
print(status(sized), status(chunked))
third = announce("Content-Length: 2")
print(select.select([third], [], [], 0.2)[0])
chunked.sendall(b"2\r\n{}\r\n0\r\n\r\n")
print(status(chunked), status(third))
"""


@pytest.mark.concurrent
def test_a_call_waits_unread_while_others_hold_the_sandboxs_bytes(user, model):
    answers = user.paddock("run", "--empty", "--", "python3", "-c", HOARD).stdout.split()
    assert answers == ["100", "100", "[]", "400", "100"]


def test_an_upstreams_complaint_passes_without_the_key(user, model):
    model.failures = [400]
    body, status = user.throwaway(curl(), "--empty").splitlines()
    assert (json.loads(body)["error"]["message"], status) == ("scripted failure for [key]", "400")


@pytest.mark.parametrize("stream", [True, False])
def test_openais_protocols_pass_with_their_own_key_and_are_metered(user, model, stream):
    user.new("--name", "ws", "--empty")
    hello = [{"role": "user", "content": "Hello"}]
    usual = {"model": "gpt-5", "stream": stream, "stream_options": {"include_usage": True}}

    def call(path, **body):
        flags = '-H "authorization: Bearer $OPENAI_API_KEY" -w "%{http_code}"'
        return user.inside(
            "ws", f"curl -s {flags} -d '{json.dumps(usual | body)}' $OPENAI_BASE_URL{path}"
        )

    assert "Set OPENAI_API_KEY" in call("/responses", input=hello)
    user.env.update(OPENAI_API_KEY=KEY, OPENAI_BASE_URL=f"{model.url}/proxy/v1/")
    assert call("/responses", input=hello).endswith("200")
    assert call("/chat/completions", messages=hello).endswith("200")
    assert call("/responses", input=hello, background=True).endswith("400")
    assert call("/responses", input=hello, tools=[{"type": "web_search"}]).endswith("400")
    assert call("/files").endswith("404")
    assert [(request.path, request.headers["authorization"]) for request in model.requests] == [
        (f"/proxy/v1/{path}", f"Bearer {KEY}") for path in ("responses", "chat/completions")
    ]
    usage = user.json("status", "ws")["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["estimated"]) == (200, 40, False)
    assert usage["cost_usd"] == pytest.approx(200 * 1.25e-6 + 40 * 10e-6)
