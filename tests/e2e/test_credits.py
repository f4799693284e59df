"""The ledger, holds, budgets that wait, and reports of use."""

import collections
import contextlib
import csv
import datetime
import io
import json
import random
import sqlite3
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families

from driver import read_until, until
from scripted_model import Reply, bash, write
from test_allowances import HAIKU, callers
from test_gateway import curl

pytestmark = pytest.mark.only(files="layers", streams="pass")

CREDIT = 10**6
W = "/v1/workspaces/ws"
AS_JSON = {"headers": {"Accept": "application/json"}}
BUILTIN = ["--harness", "builtin"]


def ledger(user):
    entries = []
    while more := user.json("credits", "ledger", "--after", str(len(entries))):
        entries += more
    return entries


def charges(user, kind):
    return [-entry["amount"] for entry in ledger(user) if entry["kind"] == kind]


def rows(user, sql):
    """From a copy of the files, so that the engine's own are opened by nobody else."""
    user.sh('rm -rf ~/copy; mkdir ~/copy; cp "$PADDOCK_HOME"/paddock.db* ~/copy')
    with contextlib.closing(sqlite3.connect(user.home / "copy/paddock.db")) as database:
        return database.execute(sql).fetchall()


def audited(user, action):
    found = rows(user, f"SELECT details FROM audit WHERE action = '{action}'")
    return [json.loads(details) for (details,) in found]


def test_work_is_metered_without_a_balance_and_a_frozen_sandbox_is_free(user, model):
    user.configure(credits={"sandbox_hour": 3600, "per_dollar": 10})
    assert "unlimited" in user.paddock("credits").stdout
    user.new("--name", "ws", "--empty")
    assert user.json("credits")["held"] == 3600 + 2
    user.inside("ws", curl())
    user.paddock("pause", "ws")
    hold, call, time = ledger(user)
    assert (hold["held"], call["amount"]) == (3602 * CREDIT, -10 * (100 * 1 + 20 * 5))
    assert time["amount"] == -1000 * time["milliseconds"] < 0
    assert user.json("credits")["held"] == hold["held"] + call["held"] + time["held"] == 0
    user.paddock("resume", "ws")
    assert user.json("credits")["held"] == pytest.approx(3602 - 0.002)
    user.throwaway("true", "--empty")
    until(lambda: len(charges(user, "sandbox")) == 2, "the throw-away's charge")


@pytest.mark.concurrent
def test_new_work_is_refused_and_running_work_finishes(user, model, server):
    hold = threading.Event()
    model.script["Go"] = [Reply("Soon.", "Bash", {"command": "true"}, hold=hold), write("a", "b")]
    member = server.person("dev")
    user.paddock("credits", "set", "10")
    user.new("--name", "ws", "--empty", "--check", "true")
    user.paddock("pause", user.new("--name", "frozen", "--empty"))
    script = f"echo ready; read line; {curl()}"
    command = user.start("paddock", "exec", "ws", "--", "sh", "-c", script, stdin=-1)
    read_until(command.stdout.fileno(), b"ready")
    turn = user.start("paddock", "agent", "-w", "ws", *BUILTIN, "Go")
    until(lambda: model.requests, "the agent's call")

    user.paddock("credits", "set", "0")
    for path, body in [
        ("/v1/workspaces/create", {"empty": True}),
        ("/v1/run", {"empty": True, "argv": ["true"]}),
        ("/v1/tasks", {"empty": True, "prompt": "Hi", "harness": "builtin"}),
        (f"{W}/exec", {"argv": ["true"]}),
        (f"{W}/prompt", {"prompt": "Hi", "harness": "builtin", "new_session": True}),
        (f"{W}/verify", {}),
        ("/v1/workspaces/frozen/resume", {}),
    ]:
        assert member.post(path, body, status=402)["code"] == "OUT_OF_CREDITS", path
    assert "credits set N" in user.refused("run", "--empty", "--", "true", status=125)
    assert len(user.json("ls")) == 2

    hold.set()
    assert command.communicate(b"\n")[0].endswith(b"200\n")
    assert turn.wait() == 3 and user.draft("ws") == {"a": "added"}
    assert user.json("status", "ws")["check"]["obstacle"]["cause"] == "credits"
    assert "+b" in user.paddock("diff", "ws").stdout
    user.paddock("credits", "set", "unlimited")
    user.verify("ws")
    assert [each["balance"] for each in audited(user, "credits.set")] == [10, 0, None]


def test_only_a_new_environment_that_builds_costs_a_credit(user, repo):
    user.configure(credits={"sandbox_hour": 0})
    user.paddock("credits", "set", "1.5")
    user.new("--name", "ws")
    user.approve("ws", "--setup", "false", "--check", "true")
    user.verify("ws", "inconclusive")
    assert user.json("credits")["balance"] == 1.5
    user.approve("ws", "--setup", "mkdir out", "--check", "true")
    assert [user.verify("ws")["prepared"]["reused"] for _ in range(2)] == [False, True]
    assert user.json("credits")["balance"] == 0.5 and charges(user, "build") == [CREDIT]
    assert "build holds 1" in user.verify("ws", "inconclusive", "--cold")["obstacle"]["text"]
    assert "out of credits" in user.refused("new", "--setup", "touch out", "--check", "true")
    assert len(user.json("ls")) == 1


def test_an_owner_sets_the_balance_unless_the_operator_has(user, server):
    owner = server.person("lead", "owner", "research")

    def put(status=200, **body):
        return owner.call("PUT", "/v1/credits", body, status)

    assert put(balance=50)["available"] == 50 and not put(unlimited=True)["limited"]
    user.paddock("credits", "set", "20", "--team", "research")
    user.kill_engine()
    assert not user.json("credits")["limited"]
    server.process.wait()
    owner.server = server.__enter__()
    assert "operator" in put(403, balance=21)["detail"] and put(403, unlimited=True)
    assert put(balance=5)["capped"] and put(403, balance=6)
    for wrong in {}, {"balance": -1}, {"balance": 1e300}, {"balance": 1, "unlimited": True}:
        assert '"balance"' in put(400, **wrong)["detail"]
    assert "a number" in user.refused("credits", "set", "lots", status=2)
    user.paddock("credits", "set", "unlimited", "--team", "research")
    assert put(balance=100)["balance"] == 100


def test_a_workspace_waits_for_an_extension_that_a_member_cannot_give(user, model, server):
    user.configure(prices={"claude-*": "0 100"}, credits={"budget": 0.2})
    model.output_tokens = 1900
    member, admin = server.person("dev"), server.person("lead", "admin")
    message = {"prompt": "Hello", "harness": "builtin"}
    member.post("/v1/workspaces/create", {"empty": True, "budget": 0.3}, status=403)
    member.new("ws")
    done = member.post(f"{W}/prompt", message, **AS_JSON)
    (request,) = done["workspace"]["waiting"]
    assert (done["error"], request["type"], request["spent_usd"]) == (None, "extension", 0.19)
    assert "credits extend ws" in user.notes("ws", "budget.waiting")[0]["text"]

    assert "credits extend ws" in member.post(f"{W}/prompt", message, status=402)["detail"]
    member.post(f"{W}/prompt", message | {"budget": 5}, status=403)
    member.post(f"{W}/extend", status=403)
    member.post(f"{W}/fork", status=402)
    admin.post(f"{W}/extend", {"usd": -1}, status=400)
    assert len(model.requests) == 1

    extended = admin.post(f"{W}/extend")
    assert (extended["budget_usd"], extended["waiting"]) == (0.4, [])
    assert member.post(f"{W}/prompt", message | {"budget": 0.39}, **AS_JSON)["error"] is None
    user.kill_engine()
    assert " waiting " in user.paddock("ls").stdout
    assert "Waiting for an extension" in user.paddock("status", "ws").stdout
    assert "budget of $1.39" in user.paddock("credits", "extend", "ws", "--usd", "1").stdout
    extensions = audited(user, "budget.extended")
    assert [(each["workspace"], each["budget_usd"]) for each in extensions] == [
        ("ws", 0.4),
        ("ws", 1.39),
    ]
    assert len(user.notes("ws", "budget.extended")) == 2


def test_a_repair_waits_for_the_extension_and_keeps_its_rounds(user, repo, model):
    user.configure(prices={"claude-*": "0 100"})
    model.output_tokens = 1000
    model.script["Go"] = [write("a", "wrong")]
    model.script["check failed"] = [write("a", "right")]
    begin = ["agent", "--name", "ws", *BUILTIN, "--budget", "0.21", "--check", "grep right a"]
    assert "too small for another round" in user.paddock(*begin, "Go", status=1).stdout
    assert "credits extend ws" in user.json("status", "ws")["check"]["repair"]["text"]
    user.paddock("credits", "extend", "ws", "--usd", "1")
    model.decide("repair")
    assert "Repair 1 of 2" in user.paddock("verify", "ws", "--repair").stdout


def test_use_is_reported_by_person_workspace_and_day(user, model, server):
    user.configure(credits={"sandbox_hour": 0})
    first, second = server.person("first"), server.person("second")
    workspace = first.new("ws")
    first.inside("ws", f"{curl()}; {curl()}")
    second.post(f"{W}/prompt", {"prompt": "Hello", "harness": "builtin", "model": HAIKU}, **AS_JSON)
    user.paddock("rm", "ws", "--force")
    until(lambda: not user.json("credits")["held"], "the sandbox's end")

    report = user.json("credits", "usage", "--by", "person,workspace")["rows"]
    wanted = ["user", "workspace_id", "workspace_name", "model_calls", "output_tokens", "credits"]
    assert [[row[name] for name in wanted] for row in report] == [
        ["first", workspace, "ws", 2, 40, 0.0004],
        ["second", workspace, "ws", 1, 20, 0.0002],
    ]
    assert report[0]["sandbox_seconds"] > 0 == report[1]["sandbox_seconds"]
    assert {row["user"] for row in second.get("/v1/usage")["rows"]} == {"second"}

    answer = server.operator.send("GET", "/v1/usage.csv?by=day")
    assert answer.headers["content-type"].startswith("text/csv")
    assert user.paddock("credits", "usage", "--by", "day", "--csv").stdout == answer.body.decode()
    days = list(csv.DictReader(io.StringIO(answer.body.decode())))
    assert sum(int(day["model_calls"]) for day in days) == 3
    eve = datetime.date.fromisoformat(days[0]["day"]) - datetime.timedelta(1)
    assert first.get(f"/v1/usage?until={eve}")["rows"] == []
    assert "second  ws" in user.paddock("credits", "usage").stdout
    for name, value in ("since", "2026-02-30"), ("until", "now"), ("by", "model"):
        assert f'"{name}"' in first.get(f"/v1/usage.csv?{name}={value}", status=400)["detail"]

    families = text_string_to_metric_families(server.operator.send("GET", "/metrics").body.decode())
    samples = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert samples["paddock_model_calls_total",] == 3
    assert samples["paddock_credits_charged_total", "model"] == 0.0006


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.only_full) for n in (2, 3))]
)
@pytest.mark.concurrent
def test_the_ledger_balances_after_random_work_and_kills(user, repo, model, seed):
    dice = random.Random(seed)
    user.configure(credits={"sandbox_hour": 1, "hold_tokens": 1}, allowance={"calls": 10})
    model.script["Go"] = [bash(curl()), write("a", "b")]
    model.script["Slow"] = [Reply("Wait.", hold=threading.Event())]
    user.paddock("credits", "set", "100")
    names = [user.new("--name", name) for name in ("one", "two")]
    slow = callers(2, stream=True, messages=[{"role": "user", "content": "Slow"}])

    def random_work():
        name = dice.choice(names)
        return dice.choice(
            [
                ["exec", name, "--", *callers(dice.randint(1, 6))],
                ["run", "--empty", "--", "sh", "-c", curl()],
                ["agent", "-w", name, *BUILTIN, "--new-session", "Go"],
                ["new", "--setup", f"echo {dice.random()}", "--check", "true"],
                ["pause", name],
            ]
        )

    for _ in range(4):
        before = len(model.requests)
        doomed = [user.start("paddock", "run", "--empty", "--", *slow)]
        until(lambda count=before + 2: len(model.requests) == count, "calls in flight")
        doomed += [user.start("paddock", *random_work()) for _ in range(4)]
        for each in dice.sample(doomed[1:], dice.randint(1, 3)):
            each.wait()
        user.kill_engine()
        for each in doomed:
            each.wait()
    user.paddock("engine", "stop")

    entries = ledger(user)
    held = collections.Counter()
    for entry in entries:
        held[entry["hold_id"]] += entry["held"]
        assert held[entry["hold_id"]] >= 0
    assert set(held.values()) == {0} and rows(user, "SELECT * FROM holds") == []
    credits = user.json("credits")
    assert (credits["balance"], credits["held"]) == (sum(e["amount"] for e in entries) / CREDIT, 0)
    costs = [cost for (cost,) in rows(user, "SELECT cost FROM model_calls")]
    assert charges(user, "model") == costs and 0 < len(costs) <= len(model.requests)
    report = user.json("credits", "usage", "--by", "person")["rows"]
    assert report[0]["credits"] == pytest.approx(100 - credits["balance"])
    assert charges(user, "release")
