"""The wheel's `paddock` command, which becomes the program that the wheel carries."""

import os
import signal
import sys
from typing import NoReturn

from paddock._installation import PREFIX, require_system_packages
from paddock.errors import InstallationError


def main() -> NoReturn:
    program = str(PREFIX / "bin/paddock")
    try:
        require_system_packages()
        # Python ignores these, and the program would inherit that.
        for number in signal.SIGPIPE, signal.SIGXFSZ:
            signal.signal(number, signal.SIG_DFL)
        os.execv(program, [program, *sys.argv[1:]])
    except InstallationError as error:
        sys.exit(f"paddock: {error}")
    except OSError as error:
        sys.exit(f"paddock: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
