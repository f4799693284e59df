"""What a sandbox's token may spend."""

import json
import shlex
import threading

import pytest

from driver import read_until, until
from previews import APP, SOURCE
from scripted_model import INPUT_TOKENS, Reply, bash
from test_gateway import curl

pytestmark = pytest.mark.only(files="layers", streams="pass")

HAIKU = "claude-haiku-4-5"
HELLO = [{"role": "user", "content": "Hello"}]

# Makes that many calls at once, and prints each one's status and answer.
CALLERS = """
import concurrent.futures, http.client, json, os, sys
def call(_):
    connection = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    connection.request("POST", sys.argv[2], sys.argv[3], {"x-api-key": os.environ["ANTHROPIC_API_KEY"]})
    answer = connection.getresponse()
    return answer.status, answer.read().decode()
with concurrent.futures.ThreadPoolExecutor(int(sys.argv[1])) as pool:
    print(json.dumps(list(pool.map(call, range(int(sys.argv[1]))))))
"""


def callers(count, path="/v1/messages", **fields):
    body = {"model": HAIKU, "max_tokens": 1000, "messages": HELLO} | fields
    given = {name: value for name, value in body.items() if value is not None}
    return ["python3", "-c", CALLERS, str(count), path, json.dumps(given)]


def call(user, count=1, **fields):
    return json.loads(user.paddock("exec", "ws", "--", *callers(count, **fields)).stdout)


def statuses(answers):
    return sorted(status for status, _ in answers)


SDKS = {
    "@anthropic-ai/sdk": """
        const body = {model: "claude-haiku-4-5", max_tokens: 100, messages};
        const ways = [
            async () => (await client.messages.create(body)).content[0].text,
            () => client.messages.stream(body).finalText(),
        ];
    """,
    "openai": """
        const body = {model: "gpt-5-mini", messages};
        const ways = [
            async () => (await client.chat.completions.create(body)).choices[0].message.content,
            async () => (await client.responses.create({model: body.model, input: messages})).output_text,
            async () => {
                let text = "";
                for await (const chunk of await client.chat.completions.create({...body, stream: true}))
                    text += chunk.choices[0].delta.content ?? "";
                return text;
            },
        ];
    """,
}
SDK_SCRIPT = """
    let sent = 0;
    const usual = fetch;
    globalThis.fetch = (...given) => (sent++, usual(...given));
    const client = new (require("/sdks/PACKAGE").default)();
    const messages = [{role: "user", content: "Hello"}];
    WAYS
    (async () => {
        const texts = [];
        try {
            while (texts.length < 40) texts.push(await ways[texts.length % ways.length]());
        } catch (error) {
            console.log(JSON.stringify({texts, sent, status: error.status, error: error.error}));
        }
    })();
"""


@pytest.mark.parametrize("package", SDKS)
def test_the_vendors_sdk_makes_thirty_calls_and_is_refused_the_next(
    user, model, both_keys, package
):
    model.script["Hello"] = [Reply("Hi there.")]
    user.new("--name", "ws", "--empty", "--mount", f"{user.installation.modules}:/sdks")
    script = SDK_SCRIPT.replace("PACKAGE", package).replace("WAYS", SDKS[package])
    seen = json.loads(user.paddock("exec", "ws", "--", "node", "-e", script).stdout)
    assert (seen["texts"], seen["status"], seen["sent"]) == (["Hi there."] * 30, 402, 31)
    error = seen["error"].get("error", seen["error"])
    assert error["type"] == ("insufficient_quota" if package == "openai" else "billing_error")
    assert "allowance of 30 calls is spent" in error["message"]
    usage = user.json("status", "ws")["usage"]
    assert (len(model.requests), usage["calls"], usage["estimated"]) == (30, 30, False)


@pytest.mark.parametrize("limit", ["calls", "tokens", "budget", "credits"])
@pytest.mark.concurrent
def test_fifty_callers_at_once_never_pass_a_limit(user, model, limit):
    """Each answer takes all that its cap lets it. A token costs a hundredth of a cent."""
    model.output_tokens = 10**6
    user.configure(
        prices={HAIKU: "100 100"},
        allowance={"at_once": 50} | ({"tokens": 10500} if limit == "tokens" else {}),
        credits={"sandbox_hour": 0, "hold_tokens": 2},
    )
    if limit == "credits":
        user.paddock("credits", "set", "1.05")
    user.new("--name", "ws", "--empty", *(["--budget", "1.05"] if limit == "budget" else []))
    answers = call(user, 50)
    passed = 30 if limit == "calls" else 10
    assert statuses(answers) == [200] * passed + [402] * (50 - passed)
    assert all(limit in text for status, text in answers if status == 402)
    used = sum(INPUT_TOKENS + request.cap for request in model.requests)
    assert user.json("status", "ws")["total_cost_usd"] == pytest.approx(used / 10**4)
    assert used in ([30 * 1100] if limit == "calls" else range(10000, 10501))


@pytest.mark.concurrent
def test_a_fifth_call_waits_its_turn_and_one_that_gives_up_costs_nothing(user, model):
    hold = threading.Event()
    model.script["Hello"] = [Reply("Hi.", hold=hold)]
    user.new("--name", "ws", "--empty")
    six = user.start("paddock", "exec", "ws", "--", *callers(6, stream=True))
    until(lambda: len(model.requests) == 4, "four calls")
    user.inside("ws", f"{curl()} --max-time 1", status=28)
    assert len(model.requests) == 4
    hold.set()
    assert statuses(json.load(six.stdout)) == [200] * 6
    assert user.json("status", "ws")["usage"]["calls"] == len(model.requests) == 6


def test_a_cap_that_does_not_fit_is_lowered_with_its_thinking(user, model, both_keys):
    user.configure(allowance={"tokens": 9000})
    user.new("--name", "ws", "--empty")
    thinking = {"type": "enabled", "budget_tokens": 30000}
    assert statuses(call(user, max_tokens=32000, thinking=thinking, seed=2**63 + 1)) == [200]
    assert statuses(call(user, path="/v1/responses", model="o3", max_tokens=None, input=HELLO)) == [
        200
    ]
    assert statuses(call(user)) == [200]
    lowered, uncapped, fitting = (request.body for request in model.requests)
    assert 8000 < lowered["max_tokens"] < 9000 and lowered["thinking"]["budget_tokens"] > 6000
    assert (lowered["model"], lowered["seed"]) == (HAIKU, 2**63 + 1)
    assert uncapped["max_output_tokens"] < 9000
    assert fitting == {"model": HAIKU, "max_tokens": 1000, "messages": HELLO}


@pytest.mark.concurrent
def test_a_failed_call_is_free_and_a_cut_stream_pays_its_estimate(user, model):
    user.configure(allowance={"calls": 1})
    model.script["Hello"] = [Reply("one two three four", hold=threading.Event())]
    model.failures = [529]
    user.new("--name", "ws", "--empty")
    assert statuses(call(user)) == [529]
    command = user.start("paddock", "exec", "ws", "--", "sh", "-c", f"exec {curl(stream=True)}")
    read_until(command.stdout.fileno(), b"four")
    command.terminate()
    assert statuses(call(user)) == [402]
    usage = until(lambda: (usage := user.json("status", "ws")["usage"])["calls"] and usage)
    assert (usage["input_tokens"], usage["output_tokens"]) == (INPUT_TOKENS, 4)
    assert usage["estimated"]


def test_only_offered_models_pass(user, model, both_keys):
    user.new("--name", "ws", "--empty")
    ((status, text),) = call(user, model="llama3")
    assert status == 403 and "`models` under [allowance]" in json.loads(text)["error"]["message"]
    assert statuses(call(user, tools=[{"type": "advisor_1", "model": "llama3"}])) == [403]
    assert statuses(call(user, model=None)) == [400]
    assert statuses(call(user, path="/v1/chat/completions", model="gpt-5-search-api")) == [400]
    assert model.requests == []
    user.configure(allowance={"models": "llama*"})
    assert statuses(call(user, model="llama3") + call(user)) == [200, 403]


@pytest.mark.parametrize("harness", ["builtin", "claude-code"])
def test_a_members_agent_is_refused_a_model_and_gets_no_other(user, model, server, harness):
    user.configure(allowance={"models": "claude-sonnet-* claude-haiku-* claude-opus-4*"})
    member = server.person("dev")
    member.new("ws")
    message = {"prompt": "Hello", "harness": harness, "model": "claude-opus-5"}
    done = member.post("/v1/workspaces/ws/prompt", message, headers={"Accept": "application/json"})
    assert '"claude-opus-5" is not offered' in done["error"] and model.requests == []


def test_the_agent_has_an_allowance_apart_from_its_projects(user, model):
    user.configure(allowance={"calls": 1})
    model.script["Go"] = [bash(curl()), bash(curl())]
    user.paddock("agent", "--name", "ws", "--empty", "--harness", "builtin", "Go")
    assert "allowance of 1 calls is spent" in json.dumps(model.requests[-1].body)
    assert len(model.requests) == 3 + 1


def test_an_allowance_that_was_nearly_spent_grows_to_four_times(user, model):
    user.configure(allowance={"calls": 5}, credits={"sandbox_hour": 0})
    user.new("--name", "ws", "--empty")
    call(user, 3)
    assert user.notes("ws", "allowance.grown") == []
    assert statuses(call(user, 3)) == [200, 200, 402]
    for growth in 2, 4, 4:
        user.kill_engine()
        assert statuses(call(user, 21)).count(200) == 5 * growth
        assert user.json("credits")["held"] == pytest.approx(2 * growth, abs=0.01)
    assert [note["growth"] for note in user.notes("ws", "allowance.grown")] == [2, 4]
    assert "later sandboxes get 2 times the usual" in user.paddock("events", "ws").stdout


def test_a_check_has_an_allowance_of_its_own(user, repo, model):
    user.configure(allowance={"calls": 1})
    user.new("--name", "ws", "--check", f"{curl()} | grep -x 200 && {curl()} | grep -x 402")
    user.verify("ws")
    assert statuses(call(user, 2)) == [200, 402]


def test_a_preview_has_sixty_calls(user, model):
    model.script["Hello"] = [Reply("Hi.")]
    user.write("app.py", SOURCE)
    user.new("--name", "ws")
    count = "python3 -c 'import json; print(*sorted(s for s, _ in json.loads(input())))'"
    calls = shlex.join(callers(61, max_tokens=100))
    user.paddock("preview", "--", "sh", "-c", f"{calls} | {count}; exec {shlex.join(APP)}")
    assert "200 " * 60 + "402\n" in user.paddock("preview", "--output").stdout
    assert len(model.requests) == 60
