"""The settings that come in groups. Whatever is None is left to the engine's own settings."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from enum import Enum
from typing import TypedDict


class WorkspaceMode(str, Enum):
    NEW = "new"
    """Each session has a workspace, and so a sandbox and a draft, of its own."""
    SHARED = "shared"
    """The sessions are conversations in one workspace."""


@dataclass(frozen=True, repr=False)
class GitRepoConfig:
    remote: str | os.PathLike[str]
    """A git URL, or a folder."""
    _: KW_ONLY
    branch: str | None = None
    """What is worked on and pushed to. By default a push goes to paddock/NAME."""
    base_branch: str | None = None
    clone_depth: int | None = None
    auth_token: str | None = None
    """It is used outside the sandbox, and never goes in."""
    clone_dir_name: str | None = None
    """The project is then at /workspace/NAME."""

    def __repr__(self) -> str:
        shown = {each.name: getattr(self, each.name) for each in fields(self)}
        del shown["auth_token"]
        shown["remote"] = re.sub("://.*@", "://***@", str(self.remote))
        return f"GitRepoConfig({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


@dataclass(frozen=True)
class FileSystemConfig:
    """A folder of the engine's machine that appears in the sandbox."""

    source: str | os.PathLike[str]
    mount_path: str
    writable: bool = False


@dataclass(frozen=True)
class WorkspaceConfig:
    """With neither `git_repo_config` nor `empty`, a workspace is a copy of the current folder."""

    workspace_mode: WorkspaceMode = WorkspaceMode.NEW
    git_repo_config: GitRepoConfig | None = None
    file_system_config: FileSystemConfig | Sequence[FileSystemConfig] | None = None
    empty: bool | None = None


@dataclass(frozen=True)
class SecurityPolicy:
    """What the agent may not do. docs/security.md has each field, and how far it holds."""

    denied_tools: Sequence[str] | None = None
    denied_bash_patterns: Sequence[str] | None = None
    deny_network: bool | None = None
    credential_guards: bool | str | Sequence[str] | None = None
    extra_bash_guards: Sequence[str] | None = None
    extra_read_guards: Sequence[str] | None = None
    include_credential_guards: bool | None = None
    """Another name for `credential_guards`."""


@dataclass(frozen=True)
class Secrets:
    provider_api_key: str | None = field(default=None, repr=False)
    harness_secrets: Mapping[str, str | None] | None = field(default=None, repr=False)
    """A model's key goes to the gateway. Any other becomes a variable in the sandbox."""


class SecretsDict(TypedDict, total=False):
    provider_api_key: str | None
    harness_secrets: Mapping[str, str | None] | None
