"""The client and its sessions, for asyncio."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import threading
import warnings
from collections.abc import Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

from paddock import _handles, _jobs, _library
from paddock._handles import Handle
from paddock._jobs import Job, Result
from paddock._library import library, text
from paddock._options import call_with_options, options_of
from paddock.config import Secrets, SecretsDict, SecurityPolicy, WorkspaceConfig
from paddock.errors import ClosedError, PaddockError, StoppedError
from paddock.events import Event, EventType
from paddock.results import AgentResponse, Check, CommandResult, Draft, Push

AnyPath = str | os.PathLike[str]

UNREAD = "a message was not sent, because its stream was never read. Iterate, or pass stream=False"


class Stream:
    """A turn's events. The turn begins when it is first read, and stops if this is dropped."""

    def __init__(self, session: Handle, message: bytes) -> None:
        self._session, self._message = session, message
        self._job: Job | None = None
        self._is_closed = False
        self._lock = threading.Lock()
        self._duration_ms = 0

    def _started(self) -> Job:
        with self._lock:
            if self._job is None:
                if self._is_closed:
                    raise ClosedError("this stream was closed before its message was sent")
                self._job = Job.start(self._session, "send", self._message)
            return self._job

    def __aiter__(self) -> Stream:
        return self

    async def __anext__(self) -> Event:
        if self._is_closed:
            raise StopAsyncIteration
        job = self._started()
        event = await job.next()
        if event is None:
            job.result()  # Raises if the turn failed.
            raise StopAsyncIteration
        if event.event_type is EventType.TURN_ENDED:
            self._duration_ms += event.duration_ms or 0
        return event

    async def response(self) -> AgentResponse:
        """Waits for the rest of the turn, if there is any."""
        events = [event async for event in self]
        result = self._started().result()
        status = result.json["workspace"]
        return AgentResponse(
            text=result.output.decode(errors="replace"),
            draft=Draft.from_json(status["draft"]),
            check=status["check"] and Check.from_json(status["check"]),
            cost_usd=result.cost,
            duration_ms=self._duration_ms,
            session_id=result.json["session_id"],
            workspace_name=status["workspace_name"],
            events=tuple(events),
            raw=result.json,
        )

    async def aclose(self) -> None:
        """Stops the turn, and waits until its work so far is in the draft."""
        with self._lock:
            self._is_closed = True
        if self._job:
            await self._job.stop()

    async def __aenter__(self) -> Stream:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __del__(self) -> None:
        if not self._job and not self._is_closed:
            warnings.warn(UNREAD, RuntimeWarning, stacklevel=2)


class Messenger:
    """What a session and its client have in common."""

    def _conversation(self) -> Handle:
        raise NotImplementedError

    @overload
    def send_message(self, input: str, *, stream: Literal[True] = True) -> Stream: ...
    @overload
    def send_message(
        self, input: str, *, stream: Literal[False]
    ) -> Coroutine[Any, Any, AgentResponse]: ...
    @overload
    def send_message(
        self, input: str, *, stream: bool
    ) -> Stream | Coroutine[Any, Any, AgentResponse]: ...
    def send_message(
        self, input: str, *, stream: bool = True
    ) -> Stream | Coroutine[Any, Any, AgentResponse]:
        """One turn, with its check and any repairs. It raises if the turn failed, but not if the
        check did. Use it with `async for`, or await it with `stream=False`."""
        message = text("the message", input)
        _library.switch("stream", stream)
        conversation = self._conversation()

        async def whole() -> AgentResponse:
            return await Stream(conversation, message).response()

        return Stream(conversation, message) if stream else whole()


class Session(Messenger):
    """One conversation in a workspace. `Paddock.create_session()` makes it."""

    def __init__(self, handle: Handle, status: dict[str, Any], is_temporary: bool) -> None:
        self._handle, self._is_temporary = handle, is_temporary
        self.workspace_id: str = status["workspace_id"]
        self.workspace_name: str = status["workspace_name"]
        self.branch: str | None = status["branch"] or None

    def __repr__(self) -> str:
        return f"<Session in {self.workspace_name}>"

    def _conversation(self) -> Handle:
        return self._handle

    async def run_command(
        self,
        command: str,
        cwd: AnyPath | None = None,
        timeout: float | None = None,
        *,
        keep: bool = False,
    ) -> CommandResult:
        """A shell command, with no input. With `keep`, what it changes joins the draft."""
        script = text("command", command)
        if cwd is not None:
            folder = _library.path("cwd", cwd).decode(errors="surrogateescape")
            script = text("cwd", f"cd -- {shlex.quote(folder)} || exit\n") + script
        done = await _jobs.run(self._handle, "run", script, options_of(timeout=timeout, keep=keep))
        return CommandResult(
            exit_code=done.exit_code,
            stdout=done.output.decode(errors="replace"),
            stderr=done.errors.decode(errors="replace"),
            timed_out=done.json["timed_out"],
            stdout_bytes=done.output,
            stderr_bytes=done.errors,
            raw=done.json,
        )

    async def read_bytes(self, path: AnyPath) -> bytes:
        """A relative path counts from where commands start."""
        return (await _jobs.run(self._handle, "read", _library.path("path", path))).output

    async def read_file(self, path: AnyPath) -> str:
        """As `read_bytes()`, for a file that is UTF-8."""
        return (await self.read_bytes(path)).decode()

    async def write_file(self, path: AnyPath, content: str | bytes, *, keep: bool = False) -> None:
        """With `keep`, the file joins the draft."""
        if not isinstance(content, str | bytes):
            raise _library.wrong_type("content", "a str or bytes", content)
        data = _library.utf8("content", content) if isinstance(content, str) else content
        name = _library.path("path", path)
        await _jobs.run(self._handle, "write", name, data, len(data), options_of(keep=keep))

    async def diff(self) -> str:
        """The draft as a patch. `.encode(errors="surrogateescape")` gives its exact bytes."""
        return (await _jobs.run(self._handle, "diff")).output.decode(errors="surrogateescape")

    async def verify(self) -> Check:
        """Runs the checks on the draft, in a clean sandbox."""
        return Check.from_json((await _jobs.run(self._handle, "verify")).json["check"])

    async def push(
        self, message: str | None = None, *, pull_request: bool = False, unchecked: bool = False
    ) -> Push:
        """Commits the draft and pushes it. Where there are checks, they must have passed on it."""
        options = options_of(message=message, pull_request=pull_request, unchecked=unchecked)
        return Push.from_json((await _jobs.run(self._handle, "push", options)).json["push"])

    async def kill(self, *, discard: bool = False) -> bool:
        """Stops the session's calls and, unless another shares it, ends its workspace. One with a
        draft that was neither pushed nor applied stays, unless it is discarded. True if it has."""
        ended = await _jobs.run(self._handle, "end", options_of(discard=discard))
        _warn_of_loss(ended, self._is_temporary)
        return "workspace" in ended.json

    async def __aenter__(self) -> Session:
        return self

    async def __aexit__(self, *_: object) -> None:
        with contextlib.suppress(ClosedError):  # The client has seen to it.
            await self.kill()


class Paddock(Messenger):
    """The settings that sessions are made with. docs/python.md describes each.

    Making one checks them, and notes the current folder and the environment. It starts nothing.
    Its own `send_message()` goes on with one conversation, which begins when it is first needed."""

    def __init__(
        self,
        *,
        provider: str | None = None,
        image: str | None = None,
        harness: str | None = None,
        model: str | None = None,
        secrets: Secrets | SecretsDict | None = None,
        env_vars: Mapping[str, str | None] | None = None,
        system_prompt: str | Path | None = None,
        workspace_config: WorkspaceConfig | None = None,
        security_policy: SecurityPolicy | None = None,
        allow: Sequence[str] | None = None,
        setup_script: Sequence[str] | None = None,
        checks: Sequence[str] | None = None,
        push_on_exit: bool | None = None,
        budget: float | None = None,
        timeout: float | None = None,
        max_sandboxes: int | None = None,
        engine: Literal["shared", "private", "temporary"] | None = None,
        state_folder: AnyPath | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
    ) -> None:
        options = options_of(**_arguments(locals()))
        c = library()
        self._handle = _handles.make(
            None, lambda _: call_with_options(c.paddock_open, options), c.paddock_client_free
        )
        self._is_temporary = engine == "temporary"
        self._own: Handle | None = None
        self._is_closing = False
        self._lock = threading.RLock()

    def _new_session(self, **arguments: object) -> Handle:
        c, options = library(), options_of(**arguments)
        with self._lock:
            if self._is_closing:  # It would come too late to be killed.
                raise ClosedError("this client has been closed")
            return _handles.make(
                self._handle,
                lambda client: call_with_options(c.paddock_session_new, client, options),
                c.paddock_session_free,
            )

    def _conversation(self) -> Handle:
        with self._lock:
            self._own = self._own or self._new_session()
            return self._own

    async def create_session(
        self,
        branch: str | None = None,
        *,
        name: str | None = None,
        workspace: str | None = None,
        base_branch: str | None = None,
        provider: str | None = None,
        image: str | None = None,
        harness: str | None = None,
        model: str | None = None,
        secrets: Secrets | SecretsDict | None = None,
        env_vars: Mapping[str, str | None] | None = None,
        system_prompt: str | Path | None = None,
        workspace_config: WorkspaceConfig | None = None,
        security_policy: SecurityPolicy | None = None,
        allow: Sequence[str] | None = None,
        setup_script: Sequence[str] | None = None,
        checks: Sequence[str] | None = None,
        push_on_exit: bool | None = None,
        budget: float | None = None,
        timeout: float | None = None,
    ) -> Session:
        """Makes a workspace and runs its setup, or goes on with the `workspace` of that name.

        A setting here takes the place of the client's, or adds to it if it is a list."""
        handle = self._new_session(**_arguments(locals()))
        try:
            return Session(handle, (await _jobs.run(handle, "start")).json, self._is_temporary)
        except GeneratorExit:
            raise
        except BaseException:
            # Nobody else could end it, and it may hold one of the max_sandboxes places.
            with contextlib.suppress(PaddockError):
                await _jobs.run(handle, "end", None)
            raise

    async def request(self, operation: str, /, **params: object) -> Any:
        """Any operation of docs/operations.md that has no streams. It returns that one's result."""
        arguments = text("operation", operation), json.dumps(params).encode()
        return (await _jobs.run(self._handle, "request", *arguments)).json

    async def kill(self, *, discard: bool = False) -> list[str]:
        """`Session.kill()` for every session. Returns the names of the workspaces that have kept a
        draft. The client can go on to make other sessions."""
        with self._lock:
            job = Job.start(self._handle, "end_all", options_of(discard=discard))
            self._own = None
        ended = await job.finish()
        _warn_of_loss(ended, self._is_temporary)
        return [each["workspace_name"] for each in ended.json if "workspace" in each]

    async def close(self) -> None:
        """`kill()`, for good. A private or temporary engine has ended when this returns."""
        self._is_closing = True
        try:
            with contextlib.suppress(ClosedError, StoppedError):  # By another close().
                await self.kill()
        finally:
            self._handle.close()
            await self._handle.freed()

    async def __aenter__(self) -> Paddock:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _warn_of_loss(ended: Result, is_temporary: bool) -> None:
    if is_temporary and ended.output:
        kept = ended.output.decode(errors="replace")
        warnings.warn(f"{kept}Push first, or call kill(discard=True)", RuntimeWarning, stacklevel=3)


def _arguments(variables: dict[str, object]) -> dict[str, object]:
    """From `locals()`, at the start of a method."""
    return {name: value for name, value in variables.items() if name != "self"}
