"""Keyword arguments as the library's options. Types are checked here, and values there."""

import ctypes
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from paddock._library import Option, call, number, options, path, switch, text, wrong_type
from paddock.config import (
    FileSystemConfig,
    GitRepoConfig,
    Secrets,
    SecurityPolicy,
    WorkspaceConfig,
    WorkspaceMode,
)
from paddock.errors import InvalidError, PaddockError

T = TypeVar("T")
Pairs = Iterator[tuple[str, bytes]]
# From an argument's name and value.
Writer = Callable[[str, Any], Pairs]


def _checked(what: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise wrong_type(what, f"a {kind.__name__}", value)
    return value


def _one(option: str, encode: Callable[[str, Any], bytes] = text) -> Writer:
    return lambda what, value: iter([(option, encode(what, value))])


def _each(option: str, encode: Callable[[str, Any], bytes] = text) -> Writer:
    def write(what: str, value: object) -> Pairs:
        is_several = isinstance(value, Sequence) and not isinstance(value, str | bytes)
        values: Any = value if is_several else [value]
        return ((option, encode(what, each)) for each in values)

    return write


def _group(kind: type) -> Writer:
    return lambda what, value: _pairs(vars(_checked(what, value, kind)))


def _secrets(what: str, value: object) -> Pairs:
    return _group(Secrets)(what, Secrets(**value) if isinstance(value, Mapping) else value)


def _variables(what: str, value: object) -> Pairs:
    if not isinstance(value, Mapping):
        raise wrong_type(what, "a dict", value)
    for name, content in value.items():
        encoded = text(f"a name in {what}", name)
        if "=" in name:
            raise InvalidError(f'a name in {what} has "="')
        if content is not None:
            yield "secret", encoded + b"=" + text(f"{what}[{name!r}]", content)


def _mode(what: str, value: object) -> Pairs:
    """Only a client has a mode, but a session's WorkspaceConfig has the default one too."""
    if value != WorkspaceMode.NEW:
        yield "mode", text(what, value)


def _mount(what: str, value: object) -> bytes:
    mount = _checked(what, value, FileSystemConfig)
    target = path("mount_path", mount.mount_path)
    if b":" in target:
        raise InvalidError('mount_path has ":"')
    access = b"rw" if switch("writable", mount.writable) == b"yes" else b"ro"
    return b":".join([path("source", mount.source), target, access])


def _policy(what: str, value: object) -> bytes:
    given = vars(_checked(what, value, SecurityPolicy))
    return json.dumps({name: each for name, each in given.items() if each is not None}).encode()


def _text_or_file(what: str, value: object) -> bytes:
    return text(what, value.read_text("utf-8") if isinstance(value, Path) else value)


WRITERS: dict[str, Writer] = {
    "engine": _one("engine"),
    "state_folder": _one("state_folder", path),
    "base_url": _one("base_url"),
    "api_key": _one("api_key"),
    "max_sandboxes": _one("max_sandboxes", number),
    "provider": _one("provider"),
    "image": _one("image"),
    "harness": _one("harness"),
    "model": _one("model"),
    "system_prompt": _one("system_prompt", _text_or_file),
    "security_policy": _one("policy", _policy),
    "setup_script": _each("setup"),
    "checks": _each("check"),
    "allow": _each("allow"),
    "env_vars": _variables,
    "push_on_exit": _one("push_on_exit", switch),
    "budget": _one("budget", number),
    "timeout": _one("timeout", number),
    "name": _one("name"),
    "workspace": _one("workspace"),
    "secrets": _secrets,
    "provider_api_key": _one("provider_key"),
    "harness_secrets": _variables,
    "workspace_config": _group(WorkspaceConfig),
    "workspace_mode": _mode,
    "file_system_config": _each("mount", _mount),
    "empty": _one("empty", switch),
    "git_repo_config": _group(GitRepoConfig),
    "remote": _one("remote", path),
    "branch": _one("branch"),
    "base_branch": _one("base_branch"),
    "clone_depth": _one("depth", number),
    "auth_token": _one("git_token"),
    "clone_dir_name": _one("folder_name"),
    "keep": _one("keep", switch),
    "message": _one("message"),
    "pull_request": _one("pull_request", switch),
    "unchecked": _one("unchecked", switch),
    "discard": _one("discard", switch),
}


def _pairs(arguments: Mapping[str, object]) -> Pairs:
    for name, value in arguments.items():
        if value is not None:
            yield from WRITERS[name](name, value)


def options_of(**arguments: object) -> ctypes.Array[Option]:
    return options(_pairs(arguments))


# The library's words that are not this package's, as its errors have them.
RENAMED = {
    '"policy"': '"security_policy"',
    '"setup"': '"setup_script"',
    '"check"': '"checks"',
    '"secret"': '"harness_secrets" or "env_vars"',
    '"provider_key"': '"provider_api_key"',
    '"mode"': '"workspace_mode"',
    '"mount"': '"file_system_config"',
    '"depth"': '"clone_depth"',
    '"git_token"': '"auth_token"',
    '"folder_name"': '"clone_dir_name"',
    "paddock_open()": "Paddock()",
    "paddock_session_new()": "create_session()",
}


def call_with_options(function: Any, *arguments: object) -> int:
    """For the functions whose errors quote nothing but the names of options."""
    try:
        return call(function, *arguments)
    except PaddockError as error:
        words = "|".join(map(re.escape, RENAMED))
        error.args = (re.sub(words, lambda found: RENAMED[found[0]], str(error)),)
        raise
