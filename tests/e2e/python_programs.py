"""Users' programs, which test_python.py runs by name, each in a process of its own."""

import asyncio
import contextlib
import gc
import os
import pickle
import random
import resource
import signal
import sys
import threading
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import paddock
from paddock import (
    BlockingPaddock,
    ChangedFile,
    ClosedError,
    ConflictError,
    Event,
    EventType,
    FileSystemConfig,
    GitRepoConfig,
    InvalidError,
    ItemKind,
    NotFoundError,
    Paddock,
    PaddockError,
    Secrets,
    SecurityPolicy,
    StoppedError,
    TimedOutError,
    ToolKind,
    UnauthorizedError,
    WorkspaceConfig,
    WorkspaceMode,
)

EMPTY = WorkspaceConfig(empty=True)
# The scripted agent's last words before it stalls.
STALLED = "Waiting."


@contextlib.contextmanager
def raises(kind, words=""):
    caught = []
    try:
        yield caught
    except kind as error:
        assert words in str(error), error
        caught.append(error)
    assert caught, f"no {kind.__name__}"


async def stalled(stream):
    async for event in stream:
        if event.text == STALLED:
            return stream
    raise AssertionError("the turn ended")


async def status(client, session):
    return await client.request("workspace.get", workspace=session.workspace_id)


async def until(condition):
    while not await condition():
        await asyncio.sleep(0.01)


async def is_working(client, session):
    return bool((await status(client, session))["working"])


async def names(client):
    return sorted(each["workspace_name"] for each in await client.request("workspace.list"))


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    return True


async def main_job(remote, token):
    repo = GitRepoConfig(remote, clone_depth=1, auth_token=token, clone_dir_name="app")
    async with Paddock(
        provider="native",
        harness="builtin",
        model="claude-haiku-4-5",
        system_prompt=Path("prompt.txt"),
        workspace_config=WorkspaceConfig(
            WorkspaceMode.NEW, repo, FileSystemConfig("data", "/data")
        ),
        security_policy=SecurityPolicy(denied_bash_patterns=["rm *"]),
        allow=["example.test"],
        setup_script="mkdir -p out; echo ready > out/setup",
        checks=["echo looking; test -e fixed"],
        budget=2.5,
    ) as client:
        session = await client.create_session(branch="fix", name="ws")
        assert (session.workspace_name, session.branch) == ("ws", "fix")
        about = await status(client, session)
        assert "example.test" in str(about["network"]["allow"])

        done = await session.run_command("pwd; cat out/setup /data/x; ! touch /data/y 2>/dev/null")
        assert (done.exit_code, done.stdout) == (0, "/workspace/app\nready\nmapped\n"), done
        done = await session.run_command(r"printf 'a\0\377'; printf é >&2; exit 3")
        assert (done.exit_code, done.stdout, done.stderr) == (3, "a\0\ufffd", "é")
        assert done.stdout_bytes == b"a\0\xff" and not done.timed_out
        done = await session.run_command("sleep 600", timeout=0.1)
        assert (done.exit_code, done.timed_out) == (124, True)

        everything = bytes(range(256)) * 1000
        await session.write_file(Path("$(it's)/bytes"), everything)
        assert await session.read_bytes("$(it's)/bytes") == everything
        assert (await session.run_command("ls", cwd="$(it's)")).stdout == "bytes\n"
        assert (await session.run_command("echo ran", cwd="nowhere")).stdout == ""
        await session.write_file("nothing", "")
        assert await session.read_file("nothing") == await session.diff() == ""
        with raises(NotFoundError, "absent"):
            await session.read_file("absent")
        await session.write_file("note", "ü\n", keep=True)
        assert "+ü\n" in await session.diff()

        check = await session.verify()
        assert not check and check.result == "failed"
        assert (check.steps[-1].exit_code, check.steps[-1].output) == (1, "looking\n")
        with raises(ConflictError, "check"):
            await session.push()

        stream = session.send_message("Fix it")
        events = [event async for event in stream]
        assert "".join(event.text for event in events).endswith("It is fixed.")
        assert "Hmm" in "".join(e.delta for e in events if e.item_kind is ItemKind.REASONING and e.delta)  # fmt: skip
        assert "Hmm" not in "".join(event.text for event in events)
        started = next(event for event in events if event.tool_kind is ToolKind.BASH)
        assert started.content[0].tool_name and f"{started.event_type}" == "item.started"
        assert "policy.blocked" in [event.metadata.get("kind") for event in events]
        reply = await stream.response()
        assert reply.draft.files == (ChangedFile("fixed", "added"), ChangedFile("note", "added"))
        assert reply.check.passed and reply.check.tree == reply.draft.tree and not reply.events
        assert (await status(client, session))["budget_usd"] == 2.5

        again = await asyncio.create_task(session.send_message("Say hello", stream=False))
        assert (again.text, again.session_id) == ("Hello there.", reply.session_id)
        assert 0 < again.cost_usd < reply.cost_usd and reply.duration_ms > 0
        assert EventType.TURN_ENDED in [event.event_type for event in again.events]

        push = await session.push("Mend it")
        print(push.branch, push.commit, paddock.__version__)

        other = await client.create_session("unchecked")
        await other.write_file("draft", "", keep=True)
        push = await other.push(unchecked=True, pull_request=True)
        assert push.raw["pull_request"]["opened"] is False  # This host has no such thing.
        other = await client.create_session("on-exit", base_branch="fix", push_on_exit=True)
        await other.write_file("more", "", keep=True)
        assert await other.verify()


async def endings():
    async with Paddock(workspace_config=EMPTY) as client:
        first = await client.send_message("Say hello", stream=False)
        second = await client.send_message("Say hello", stream=False)
        assert first.session_id == second.session_id and first.check is None
        stream = client.send_message("Ask me")
        async for event in stream:
            if event.event_type is EventType.INPUT_REQUESTED:
                await client.request("turn.answer", workspace=first.workspace_name, text="That")
                break
        assert (await stream.response()).text == "Thanks."
        kept, discarded = [
            await client.create_session(name=name, workspace_config=EMPTY)
            for name in ("kept", "gone")
        ]
        for session in kept, discarded:
            await session.run_command("touch work", keep=True)
        assert not await discarded.kill(discard=True)
        assert await client.kill() == await names(client) == ["kept"]
        with raises(PaddockError, "ended"):
            await kept.diff()
        assert (await client.send_message("Say hello", stream=False)).session_id != first.session_id
        again = await client.create_session(workspace="kept")
        assert "b/work" in await again.diff() and await again.kill()
        with raises(PaddockError, "setup"):
            await client.create_session(name="broken", setup_script=["true", "false"])
        assert "broken" not in await names(client)
    await client.close()
    for call in client.create_session(), client.request("workspace.list"), kept.diff():
        with raises(ClosedError, "closed"):
            await call

    shared = WorkspaceConfig(WorkspaceMode.SHARED, empty=True)
    async with Paddock(workspace_config=shared) as client:
        one, other = await asyncio.gather(client.create_session(), client.create_session())
        await one.write_file("both", "seen")
        await one.kill()
        assert await other.read_file("both") == "seen"

    with raises(RuntimeWarning, "doomed (which lasts only until this temporary engine ends) keeps"):
        async with Paddock(engine="temporary", workspace_config=EMPTY) as client:
            await (await client.create_session(name="doomed")).write_file("work", "", keep=True)


async def mapped(remote):
    folders = [FileSystemConfig("in", "/in"), FileSystemConfig(Path("out"), "/out", writable=True)]
    config = WorkspaceConfig(git_repo_config=GitRepoConfig(remote), file_system_config=folders)
    async with Paddock(image="small", workspace_config=config) as client:
        session = await client.create_session()
        script = "cat /in/x /opt/app/version > /out/y && ! touch /in/y && touch new"
        assert (await session.run_command(script, keep=True)).exit_code == 0
        print((await session.push(pull_request=True)).pull_request_url)


async def secrets(key, url):
    given = {"ANTHROPIC_API_KEY": key, "ANTHROPIC_BASE_URL": url, "OTHER": "a=b c", "UNSET": None}
    async with Paddock(
        secrets={"harness_secrets": given}, env_vars={"PLAIN": "yes"}, workspace_config=EMPTY
    ) as client:
        session = await client.create_session()
        assert (await session.send_message("Say hello", stream=False)).text == "Hello there."
        inside = (await session.run_command("env; cat /proc/*/environ")).stdout
        assert "\nOTHER=a=b c\n" in f"\n{inside}" and "PLAIN=yes" in inside
        assert "ANTHROPIC_API_KEY=" in inside and key not in inside and "UNSET" not in inside
        assert key not in repr([client, vars(client), session, await status(client, session)])


async def bad_input():
    hidden = "hidden-" + "7c1d"
    shown = [
        Secrets(hidden, {"KEY": hidden}),
        WorkspaceConfig(git_repo_config=GitRepoConfig(f"https://me:{hidden}@a.test/x", auth_token=hidden)),
    ]  # fmt: skip
    for kind, words, settings in [
        (TypeError, "api_key must be a str, not bytes", {"api_key": hidden.encode()}),
        (TypeError, "budget must be a number, not str", {"budget": "5"}),
        (TypeError, "timeout must be a number, not bool", {"timeout": True}),
        (TypeError, "push_on_exit must be True or False", {"push_on_exit": "no"}),
        (TypeError, "checks must be a str, not int", {"checks": ["true", 1]}),
        (TypeError, "must be a WorkspaceConfig, not dict", {"workspace_config": {}}),
        (TypeError, "secrets must be a Secrets, not str", {"secrets": hidden}),
        (TypeError, "'KEY'", {"secrets": {"KEY": hidden}}),
        (TypeError, "env_vars must be a dict, not list", {"env_vars": [f"KEY={hidden}"]}),
        (InvalidError, "env_vars['KEY'] has a NUL", {"env_vars": {"KEY": f"{hidden}\0"}}),
        (InvalidError, 'a name in env_vars has "="', {"env_vars": {f"KEY={hidden}": ""}}),
        (InvalidError, "api_key has a lone surrogate", {"api_key": f"{hidden}\ud800"}),
        (InvalidError, '"env_vars"', {"env_vars": {"": hidden}}),
        (InvalidError, '"provider_api_key" needs', {"secrets": {"provider_api_key": hidden}}),
        (InvalidError, '"clone_depth" takes', {"workspace_config": WorkspaceConfig(git_repo_config=GitRepoConfig(".", clone_depth=0))}),
        (InvalidError, "engine", {"engine": "steam"}),
        (InvalidError, "budget", {"budget": float("nan")}),
        (ValueError, "max_sandboxes", {"max_sandboxes": -1}),
        (ValueError, "mount_path", {"workspace_config": WorkspaceConfig(file_system_config=FileSystemConfig(".", "/a:rw"))}),
    ]:  # fmt: skip
        with raises(kind, words) as caught:
            Paddock(**settings)
        shown += [caught[0], caught[0].__context__, traceback.format_exception(caught[0])]
    assert hidden not in repr(shown)

    async with Paddock(workspace_config=EMPTY) as client:
        session = await client.create_session()
        with raises(InvalidError, "the message has a NUL"):
            session.send_message("one\0two")
        for kind, words, call in [
            (InvalidError, "command has a NUL", session.run_command("true\0; false")),
            (InvalidError, "path has a NUL", session.read_file("a\0b")),
            (TypeError, "command must be a str, not list", session.run_command(["ls"])),
            (TypeError, "content must be a str or bytes", session.write_file("a", 3)),
            (TypeError, "discard must be True or False", session.kill(discard="no")),
            (NotFoundError, "absent", client.create_session(image="absent")),
            (InvalidError, '"workspace_mode" is for Paddock(), and not for create_session()', client.create_session(workspace_config=WorkspaceConfig(WorkspaceMode.SHARED))),
            (PaddockError, "no.such", client.request("no.such")),
            (NotFoundError, "absent", client.request("workspace.get", workspace="absent")),
        ]:  # fmt: skip
            with raises(kind, words) as caught:
                await call
        copy = pickle.loads(pickle.dumps(caught[0]))
        assert (type(copy), copy.code, str(copy)) == (NotFoundError, "NOT_FOUND", str(caught[0]))

        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        with raises(OSError, "Too many open files"):
            await session.diff()
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert await session.diff() == ""

        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            session.send_message("Say hello")
        assert "never read" in str(said[0].message) and said[0].filename == __file__

    message = {"event_id": "e", "session_id": "s", "item_kind": "dream"}
    message["content"] = [{"type": "song", "tune": "new"}]
    newer = Event.from_json({"type": "turn.dreamt", "timestamp": "", "message": message})
    assert (newer.event_type, newer.item_kind.value) == ("turn.dreamt", "dream")


async def stopping():
    """After each way of stopping a turn, its work is kept and the next message is answered."""

    async def cancelled():
        task = asyncio.create_task((await stalled(session.send_message("Stall"))).response())
        await asyncio.sleep(0)
        task.cancel()
        with raises(asyncio.CancelledError):
            await task
        assert not await is_working(client, session)

    async def timed_out():
        stream = await stalled(session.send_message("Stall"))
        with raises(asyncio.TimeoutError):
            if sys.version_info < (3, 11):
                await asyncio.wait_for(stream.response(), 0.01)
            async with asyncio.timeout(0):
                await stream.response()
        assert not await is_working(client, session)

    async def closed():
        async with session.send_message("Stall") as stream:
            await stalled(stream)
        assert not await is_working(client, session)
        with raises(StoppedError):
            await stream.response()

    async def left():
        async for event in session.send_message("Stall"):
            if event.text == STALLED:
                break

    async def collected():
        cycle = [await stalled(session.send_message("Stall"))]
        cycle.append(cycle)
        del cycle
        gc.collect()

    async with Paddock(workspace_config=EMPTY) as client:
        session = await client.create_session()
        for way in cancelled, timed_out, closed, left, collected:
            await way()
            reply = await session.send_message("Say hello", stream=False)
            assert reply.text == "Hello there.", (way, reply)
            assert reply.draft.files == (ChangedFile("log.txt", "added"),), way
            await client.request("draft.drop", workspace=session.workspace_id, paths=["log.txt"])

        command = asyncio.create_task(session.run_command("touch begun; sleep 600"))

        async def has_begun():
            return (await session.run_command("test -e begun")).exit_code == 0

        await until(has_begun)
        await session.kill(discard=True)
        with raises(StoppedError):
            await command
        impatient = await client.create_session(timeout=0.5)
        with raises(TimedOutError):
            await impatient.send_message("Stall", stream=False)
        await impatient.kill(discard=True)

        async def is_being_made():
            return await names(client)

        making = asyncio.create_task(client.create_session(setup_script="sleep 600"))
        await until(is_being_made)
        making.cancel()
        with raises(asyncio.CancelledError):
            await making
        assert await names(client) == []


async def cancelled_at_any_moment(seed):
    """Neither a workspace nor a descriptor is left, and no error but the cancellation is seen."""
    moments = random.Random(seed)

    async def task():
        async with await client.create_session() as session:
            await session.send_message("Say hello", stream=False)
            await session.run_command("true")

    descriptors = os.listdir("/proc/self/fd")
    async with Paddock(workspace_config=EMPTY, max_sandboxes=2) as client:
        for _ in range(20):
            tasks = [asyncio.create_task(task()) for _ in range(3)]
            for each in moments.choices(tasks, k=5):
                await asyncio.sleep(moments.expovariate(40))
                each.cancel()
            for end in await asyncio.gather(*tasks, return_exceptions=True):
                assert end is None or isinstance(end, asyncio.CancelledError), repr(end)
        await client.kill()
        assert await names(client) == []
    assert os.listdir("/proc/self/fd") == descriptors


async def frozen_engine():
    """Whatever waited on the loop for this engine would wait for good."""
    client = Paddock(engine="temporary", workspace_config=EMPTY)
    engine = await client.request("engine.status")
    sessions = await asyncio.gather(*(client.create_session() for _ in range(3)))
    streams = await asyncio.gather(*(stalled(each.send_message("Stall")) for each in sessions))
    tasks = [asyncio.create_task(streams.pop().response()) for _ in range(2)]
    os.kill(engine["pid"], signal.SIGSTOP)
    try:
        await asyncio.sleep(0)
        assert threading.active_count() == 2
        del streams
        tasks.append(asyncio.create_task(client.close()))
        for task in tasks[0], tasks[0], tasks[2], None:
            for _ in range(10):
                await asyncio.sleep(0)
            if task:
                task.cancel()
        assert not tasks[2].done()
    finally:
        os.kill(engine["pid"], signal.SIGCONT)
    ends = await asyncio.gather(*tasks, return_exceptions=True)
    assert [type(end) for end in ends] == [asyncio.CancelledError, StoppedError, asyncio.CancelledError]  # fmt: skip
    await client.close()
    assert has_ended(engine["pid"]) and not os.path.exists(engine["state_folder"])


def interrupted():
    for kind in Paddock, paddock.Session, paddock.Stream:
        offered = {name.replace("aclose", "close") for name in dir(kind) if name[0] != "_"}
        assert offered <= set(dir(getattr(paddock, f"Blocking{kind.__name__}")))
    with BlockingPaddock(workspace_config=EMPTY) as client:
        session = client.create_session(name="ws")
        with raises(KeyboardInterrupt):
            stream = session.send_message("Stall")
            next(event for event in stream if event.text == STALLED)
            print("stalled", flush=True)
            stream.response()
        while client.request("workspace.get", workspace="ws")["working"]:
            stream.close()  # The signal may have come before the wait began.
        assert "+work" in session.diff()
        assert "".join(event.text for event in session.send_message("Say hello")) == "Hello there."


def exits_mid_turn(engine):
    """The blocks are left only as the interpreter takes itself apart."""

    def events():
        client = BlockingPaddock(engine=engine, workspace_config=EMPTY)
        with client, client.create_session(name="ws") as session:
            about = client.request("engine.status")
            print(about["pid"], about["state_folder"])
            with session.send_message("Stall") as stream:
                yield from stream

    global unfinished
    unfinished = events()
    next(event for event in unfinished if event.text == STALLED)


def threads():
    """Calls of every kind race with the client's end, and a fork inherits them in mid-flight."""
    descriptors = os.listdir("/proc/self/fd")
    client = BlockingPaddock(engine="private", state_folder="../private", workspace_config=EMPTY)
    engine = client.request("engine.status")["pid"]
    session = client.create_session()
    stream = session.send_message("Stall")
    next(event for event in stream if event.text == STALLED)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if not child:
        with raises(ClosedError, "parent process"):
            session.diff()
        client.close()
        del client, session, stream
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert client.request("workspace.get", workspace=session.workspace_id)["working"]

    calls = [
        lambda: session.run_command("true"),
        lambda: client.request("workspace.list"),
        lambda: client.create_session().kill(),
        lambda: session.read_bytes("/etc/passwd"),
    ]
    begun = threading.Barrier(len(calls) + 1)

    def repeat(call):
        call()
        begun.wait()
        while True:
            call()

    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(stream.response) for _ in range(2)]
        callers = [pool.submit(repeat, call) for call in calls]
        begun.wait()
        list(pool.map(BlockingPaddock.close, [client, client]))
    assert all(isinstance(each.exception(), StoppedError) for each in readers)
    assert all(isinstance(each.exception(), PaddockError) for each in callers)
    assert has_ended(engine) and os.listdir("../private")
    assert os.listdir("/proc/self/fd") == descriptors

    engine = BlockingPaddock(engine="temporary").request("engine.status")["pid"]
    while not has_ended(engine):
        time.sleep(0.01)


async def given_a_server(url, token):
    async with Paddock(base_url=url, api_key=token) as client:
        session = await client.create_session()
        assert await session.read_file("docs/guide.md") == "guide\n"
        assert (await client.request("user.get"))["user"] == "dev"
    with raises(UnauthorizedError) as caught:
        await Paddock(base_url=url, api_key=f"{token}x").request("user.get")
    assert token not in str(caught[0])


async def many_tasks(count, at_once):
    async def task(number):
        async with await client.create_session() as session:
            reply = await session.send_message("Say hello", stream=False)
            done = await session.run_command(f"echo {number}")
            working = await client.request("workspace.list")
            counts.append(sum(each["sandbox"] == "running" for each in working))
        return reply.text, int(done.stdout)

    counts = []
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    async with Paddock(max_sandboxes=int(at_once), workspace_config=EMPTY) as client:
        done = await asyncio.gather(*map(task, range(int(count))))
        assert done == [("Hello there.", number) for number in range(int(count))]
        assert 1 < max(counts) <= int(at_once), counts
        assert await names(client) == []


if __name__ == "__main__":
    outcome = globals()[sys.argv[1]](*sys.argv[2:])
    if outcome:
        asyncio.run(outcome)
