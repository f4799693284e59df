"""One exception for each of the engine's error codes."""


class PaddockError(Exception):
    """Its text names the cause and, where there is one, the next step."""

    code = "FAILED"


class InvalidError(PaddockError, ValueError):
    """The request is wrong, whatever the state of things."""

    code = "INVALID"


class NotFoundError(PaddockError):
    code = "NOT_FOUND"


class ConflictError(PaddockError):
    """The state of things does not allow it, as when a draft is pushed without a passed check."""

    code = "CONFLICT"


class UnauthorizedError(PaddockError):
    code = "UNAUTHORIZED"


class ForbiddenError(PaddockError):
    code = "FORBIDDEN"


class OutOfCreditsError(PaddockError):
    code = "OUT_OF_CREDITS"


class TooLargeError(PaddockError):
    code = "TOO_LARGE"


class TooManyError(PaddockError):
    code = "TOO_MANY"


class NoSpaceError(PaddockError):
    code = "NO_SPACE"


class UnavailableError(PaddockError):
    """For now, and through no fault of the caller's."""

    code = "UNAVAILABLE"


class TimedOutError(PaddockError):
    code = "TIMED_OUT"


class StoppedError(PaddockError):
    """Something else stopped the call, such as `kill()` in another task or thread."""

    code = "CANCELLED"


class ClosedError(PaddockError):
    """The client was closed, or belongs to the process that this one was forked from."""

    code = "CLOSED"


class InstallationError(PaddockError):
    """The library, a program or something that they need is missing."""

    code = "NOT_INSTALLED"


_BY_CODE = {kind.code: kind for kind in PaddockError.__subclasses__()}


def from_code(code: str, message: str) -> PaddockError:
    error = _BY_CODE.get(code, PaddockError)(message)
    error.code = code
    return error
