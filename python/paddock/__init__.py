"""Coding agents and commands in sandboxes. docs/python.md is the guide."""

# The wheel's `paddock` command comes through here too, and must not wait for asyncio to load.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from paddock._public import *  # noqa: F403

    __version__: str
else:
    from importlib import import_module

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("paddock._library").library().paddock_version().decode()
        if name == "__all__" or (name[:1].isupper() and name in __dir__()):
            return getattr(import_module("paddock._public"), name)
        raise AttributeError(f"module 'paddock' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*import_module("paddock._public").__all__, "__version__"]
