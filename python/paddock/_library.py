"""libpaddock, as paddock.h declares it, and the way that Python's values go in."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_void_p
from typing import Any

from paddock._installation import PREFIX, SONAME, require_system_packages
from paddock.errors import InstallationError, InvalidError, from_code


class Option(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p))


OBJECT, TEXT, OPTIONS, ERROR = c_void_p, c_char_p, POINTER(Option), POINTER(c_void_p)

# Each is its result and then its parameters.
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "version": (TEXT,),
    "open": (OBJECT, OPTIONS, ERROR),
    "client_free": (None, OBJECT),
    "session_new": (OBJECT, OBJECT, OPTIONS, ERROR),
    "session_free": (None, OBJECT),
    "start": (OBJECT, OBJECT),
    "send": (OBJECT, OBJECT, TEXT),
    "run": (OBJECT, OBJECT, TEXT, OPTIONS),
    "read": (OBJECT, OBJECT, TEXT),
    "write": (OBJECT, OBJECT, TEXT, c_char_p, c_size_t, OPTIONS),
    "diff": (OBJECT, OBJECT),
    "verify": (OBJECT, OBJECT),
    "push": (OBJECT, OBJECT, OPTIONS),
    "end": (OBJECT, OBJECT, OPTIONS),
    "end_all": (OBJECT, OBJECT, OPTIONS),
    "request": (OBJECT, OBJECT, TEXT, TEXT),
    "next": (OBJECT, OBJECT),
    "wait": (OBJECT, OBJECT, ERROR),
    "job_fd": (c_int, OBJECT),
    "cancel": (None, OBJECT),
    "job_free": (None, OBJECT),
    "event_text": (TEXT, OBJECT),
    "event_json": (TEXT, OBJECT),
    "result_text": (c_void_p, OBJECT),
    "result_size": (c_size_t, OBJECT),
    "result_stderr": (c_void_p, OBJECT),
    "result_stderr_size": (c_size_t, OBJECT),
    "result_exit_code": (c_int, OBJECT),
    "result_cost": (c_double, OBJECT),
    "result_json": (TEXT, OBJECT),
    "result_free": (None, OBJECT),
    "error_code": (TEXT, OBJECT),
    "error_message": (TEXT, OBJECT),
    "error_free": (None, OBJECT),
}


@functools.cache
def library() -> ctypes.CDLL:
    require_system_packages()
    file = str(PREFIX / "lib" / SONAME) if PREFIX.exists() else SONAME
    try:
        loaded = ctypes.CDLL(file, use_errno=True)
        for name, (result, *parameters) in PROTOTYPES.items():
            function = getattr(loaded, f"paddock_{name}")
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as error:
        cure = "Install this version of Paddock, from its wheel or its .deb"
        raise InstallationError(f"cannot load libpaddock: {error}. {cure}") from error
    return loaded


def call(function: Any, *arguments: object) -> int:
    """For a function whose last parameter is for its error."""
    error = c_void_p()
    made: int | None = function(*arguments, ctypes.byref(error))
    if made:
        return made
    code, message = library().paddock_error_code(error), library().paddock_error_message(error)
    library().paddock_error_free(error)
    raise from_code(code.decode(), message.decode(errors="replace"))


# Any value may be a secret, so no error from here on repeats one.


def wrong_type(what: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{what} must be {wanted}, not {type(value).__name__}")


def utf8(what: str, value: str) -> bytes:
    # A UnicodeEncodeError would carry the value, even as another's context.
    with contextlib.suppress(UnicodeEncodeError):
        return value.encode(errors="surrogateescape")
    raise InvalidError(f"{what} has a lone surrogate, which UTF-8 cannot hold")


def text(what: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise wrong_type(what, "a str", value)
    if "\0" in value:
        raise InvalidError(f"{what} has a NUL character")
    return utf8(what, value)


def path(what: str, value: object) -> bytes:
    return text(what, os.fspath(value) if isinstance(value, os.PathLike) else value)


def number(what: str, value: object) -> bytes:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise wrong_type(what, "a number", value)
    return str(value).encode()


def switch(what: str, value: object) -> bytes:
    if not isinstance(value, bool):
        raise wrong_type(what, "True or False", value)
    return b"yes" if value else b"no"


def options(pairs: Iterable[tuple[str, bytes]]) -> ctypes.Array[Option]:
    rows = [Option(name.encode(), value) for name, value in pairs]
    return (Option * (len(rows) + 1))(*rows)
