"""Finds the steps that a command takes in the engine, its git and its jails, and fails one.

A step is a system call that changes something, or gets something that can run out. It is known by
its name, such as `git fast-import: write state/repos/*/drafts.git/objects/pack/tmp_pack_*`, and
by how many of that name came before it. So what other threads do meanwhile does not move it."""

import collections
import contextlib
import errno
import os
import re
import select
import socket
from pathlib import Path

from driver import PATIENCE, is_running, process_field, until

# Whatever is not here is a step, so that a new call in the product needs no change in the tests.
NO_STEPS = """
    read pread64 readv recvmsg recvfrom lseek close close_range dup dup2 dup3 fcntl fadvise64 alarm
    access faccessat faccessat2 fstat lstat stat newfstatat statx statfs fstatfs getdents64 getcwd
    readlink readlinkat getxattr fgetxattr uname sysinfo getrandom getrusage umask prlimit64
    getpid getppid gettid getuid geteuid getgid getegid getpgid getgroups sched_getaffinity
    brk mmap munmap mremap mprotect madvise arch_prctl rseq set_robust_list set_tid_address
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit exit_group kill
    futex poll ppoll select pselect6 epoll_wait epoll_pwait epoll_ctl wait4 waitid sched_yield
    nanosleep clock_nanosleep clock_gettime accept4 getsockopt getsockname getpeername shutdown
"""

# Without these or a thread the engine ends, as it does without memory, and the kills cover that.
NO_STEPS += "eventfd2 epoll_create1"

# Which argument is a descriptor and which a path, and whether a full disk refuses the call.
FILE_CALLS = {
    **dict.fromkeys(["write", "pwrite64", "writev", "fallocate"], (0, None, True)),
    **dict.fromkeys(["fsync", "fdatasync", "syncfs", "sync_file_range"], (0, None, True)),
    **dict.fromkeys(["ftruncate", "fchmod", "fchown", "flock"], (0, None, False)),
    **dict.fromkeys(["mkdirat", "mknodat"], (0, 1, True)),
    **dict.fromkeys(["renameat", "renameat2", "linkat"], (2, 3, True)),
    **dict.fromkeys(["openat", "unlinkat", "fchmodat", "fchownat", "utimensat"], (0, 1, False)),
    **dict.fromkeys(["openat2", "open_tree"], (0, 1, False)),
    **dict.fromkeys(["rename", "link", "symlink"], (None, 1, True)),
    **dict.fromkeys(["unlink", "rmdir", "chmod", "chdir", "execve"], (None, 0, False)),
    "mkdir": (None, 0, True),
    "symlinkat": (1, 2, True),
    "mount": (None, 1, False),
    "move_mount": (2, 3, False),
}
AT_FDCWD = 2**32 - 100
CLONE_THREAD = 0x10000
LET_GO = -1

# What differs from one run to the next: temporary names, objects' names, ids and numbers.
VARYING = re.compile(
    r"(?:(?<=\.paddock-)|(?<=applies/)|(?<=tmp_obj_)|(?<=tmp_pack_)|(?<=tmp_idx_)|(?<=tmp_rev_)"
    r"|(?<=fsync[-_]))[A-Za-z\d]{6}\b|(?<=/)[0-9a-f]{2}(/[0-9a-f]{38})?$"
    r"|(?<=/)[0-9a-f]{2}(?=/tmp_)|[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{12,}|(?<![a-z\d])\d+"
)

Step = collections.namedtuple("Step", "name count needs_room")


def steady(path):
    return VARYING.sub("*", path)


def peek(tid, address):
    fd = os.open(f"/proc/{tid}/mem", os.O_RDONLY)
    try:
        return os.pread(fd, 1024, address)
    finally:
        os.close(fd)


def path_of(tid, descriptor, address):
    path = os.fsdecode(peek(tid, address).partition(b"\0")[0]) if address else ""
    if not path.startswith("/"):
        place = "cwd" if descriptor == AT_FDCWD else f"fd/{descriptor}"
        path = os.path.join(os.readlink(f"/proc/{tid}/{place}"), path)
    return os.path.normpath(path)


def program_of(tid):
    """`engine`, `jail` or `git VERB`. None for any other, such as the guest once it is confined."""
    program, *words = Path(f"/proc/{tid}/cmdline").read_text().split("\0")
    program = os.path.basename(program)
    if program == "git":
        return "git " + next(word for word in words if re.fullmatch("[a-z][a-z-]*", word))
    if program == "paddock-guest":
        return "jail" if words[0] == "jail" else None
    return {"paddockd": "engine", "sh": "git sh"}.get(program, program.replace("git-", "git ", 1))


def starts_thread(call, tid, first):
    if call == "clone3":
        first = int.from_bytes(peek(tid, first)[:8], "little")
    return call.startswith("clone") and first & CLONE_THREAD


def describe(program, call, tid, arguments, home):
    """A step's name and whether it needs room on the disk, or None if the call is no step."""
    descriptor, address, grows = FILE_CALLS.get(call, (None, None, False))
    if call == "openat" and arguments[2] & os.O_CREAT:
        call, grows = "create", True
    elif call == "openat" and arguments[2] & os.O_DIRECTORY:
        call = "opendir"
    # Only Paddock's own programs are tried on what they read, and on what is not a file.
    is_own = program in ("engine", "jail")
    if not is_own and (
        call not in ("create", *FILE_CALLS) or call in ("openat", "execve", "chdir")
    ):
        return None
    if program == "engine" and (call.startswith("send") or starts_thread(call, tid, arguments[0])):
        return None
    if descriptor is address is None:
        return f"{program}: {call}", False
    descriptor = AT_FDCWD if descriptor is None else arguments[descriptor] % 2**32
    path = path_of(tid, descriptor, None if address is None else arguments[address])
    is_at_home, is_file = path.startswith(f"{home}/"), ":[" not in path
    if not (is_at_home or program == "jail" or (is_own and is_file)):
        return None
    name = steady(re.sub("^/.*/installed/", "", path.removeprefix(f"{home}/")))
    return f"{program}: {call} {name}", grows and is_at_home


def children(pid):
    """At every depth. This is asked too often to read the whole of /proc for it."""
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *children(child)]
    return found


class Tripwire:
    """Start every engine through this, and one at a time."""

    def __init__(self, user, program):
        self.user, self.engine, self.engines = user, None, []
        self.refusals = 0  # Calls that the kernel has shown to return the errno that was asked for.
        self.parents = set()  # The programs that have been seen to start others.
        self.socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.socket.settimeout(PATIENCE)
        with theirs:
            self.process = user.start(
                program, *NO_STEPS.split(), stdin=theirs, stdout=theirs, cwd="/"
            )

    def ask(self, message):
        self.socket.send(str(message).encode())
        return self.socket.recv(256).decode()

    def processes(self):
        """The engine, all that it has started, and all that an earlier one has left."""
        return children(self.process.pid)

    def start_engine(self):
        assert self.ask("start") == "started 0"
        if not any(map(is_running, self.processes())):
            # A command whose engine was killed before they met has started one of its own.
            self.user.paddock("engine", "stop")
            assert self.ask("start") == "started 0"
        self.engine = next(pid for pid in self.processes() if is_running(pid))
        self.engines.append(self.engine)

    def is_at_rest(self):
        with contextlib.suppress(OSError):
            tasks = [
                task for pid in self.processes() for task in Path(f"/proc/{pid}/task").iterdir()
            ]
            return all((task / "stat").read_text().rpartition(") ")[2][0] in "SZ" for task in tasks)
        return False

    def on_exec(self, tid, watch):
        self.programs[tid] = program = program_of(tid)
        self.parents.add(program_of(process_field(tid, "PPid")))
        return 0 if program and (program in self.parents or watch.follows(program)) else LET_GO

    def on_call(self, call, tid, arguments, watch):
        if tid not in self.programs:
            self.programs[tid] = program_of(tid)
        program = self.programs[tid]
        described = program and describe(program, call, tid, arguments, self.user.home)
        if not described:
            return 0
        name, needs_room = described
        self.seen[name] += 1
        return watch.judge(Step(name, self.seen[name], needs_room))

    def answer(self, watch):
        (call, tid, *arguments), code = self.socket.recv(256).decode().split(), 0
        with contextlib.suppress(OSError):  # It has been killed, or names a bad descriptor.
            if call == "exec":
                code = self.on_exec(tid, watch)
            else:
                code = self.on_call(call, tid, [*map(int, arguments)], watch)
        if code > 0:
            # Once the jail's filter is loaded, that answers for a call that is skipped.
            self.refusals += self.ask(code) in (f"returned {-code}", f"returned {-errno.ENOSYS}")
        else:
            self.socket.send(str(code).encode())

    def run(self, argv, watch):
        """Runs a command, and traces until the `watch` is over, or the command has ended and the
        engine is at rest. Its `judge` is given each step before that is taken, and returns an errno
        or 0. Tracing is slow, so a new program is traced only if the watch `follows` it."""
        pids = [pid for pid in self.processes() if is_running(pid) and program_of(pid)]
        tids = [tid for pid in pids for tid in os.listdir(f"/proc/{pid}/task")]
        assert self.ask(" ".join(["trace", *tids])) == "traced"
        command = self.user.start(*argv, text=True)
        self.programs, self.seen = {}, collections.Counter()

        def is_over():
            while not watch.is_over and select.select([self.socket], [], [], 0.01)[0]:
                self.answer(watch)
            return watch.is_over or (command.poll() is not None and self.is_at_rest())

        until(is_over, "the command to end", self.user.patience)
        said = self.ask("rest")
        while said != "resting":
            said = self.socket.recv(256).decode()
        output, errors = command.communicate(timeout=self.user.patience)
        return command.returncode, output, errors
