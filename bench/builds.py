"""A developer's own work, in a sandbox and outside."""

from programs import inside, paddock
from table import compare, of_the_time
from timing import size

# Paddock's own guest, which bench/run has copied here.
COMPILE = (
    f"ls src/*/*.c | head -{size(100, 6)} | "
    "xargs -P 2 -n 1 sh -c 'cc -O2 -D_GNU_SOURCE -Isrc -c $0 -o ${0%.c}.o' && rm src/*/*.o"
)


def compile_guest() -> None:
    paddock("new", "--name", "ws")
    build = ["sh", "-c", COMPILE]
    compare(("A compile", inside("ws", *build)), ("Outside", build), size(21, 3), of_the_time(1.05))
