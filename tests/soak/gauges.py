"""What an engine holds while it has nothing to do."""

import contextlib
import os
import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path

# These are only ever added to. All else in the database goes with its workspace.
RECORDS = ("ledger", "model_calls", "audit")
PATIENCE_SECONDS = 120
GLANCES = 10


@dataclass
class Sample:
    sandboxes: int  # So far, by the ledger.
    memory_kb: int
    descriptors: int
    threads: int
    children: int
    rows: int
    files_kb: int
    drafts_kb: int
    database_kb: int
    log_kb: int


def status_field(process: Path, name: str) -> int:
    lines = (process / "status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def count_children(pid: int) -> int:
    count = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            count += status_field(process, "PPid") == pid
    return count


def kilobytes(*folders: Path) -> int:
    """By length, so that an empty file counts too, and the same on every file system."""
    paths = (path for folder in folders for path in folder.rglob("*"))
    return sum(1 + (0 if path.is_dir() else path.lstat().st_size // 1024) for path in paths)


class Gauges:
    def __init__(self, pid: int, state: Path) -> None:
        self.pid, self.state = pid, state
        self.process = Path(f"/proc/{pid}")

    def query(self, sql: str) -> list[str]:
        with contextlib.closing(sqlite3.connect(self.state / "paddock.db")) as database:
            return [str(row[0]) for row in database.execute(sql)]

    def count(self, what: str) -> int:
        return int(self.query(f"SELECT count(*) FROM {what}")[0])

    def await_quiet(self) -> None:
        """Sandboxes are cleared away, and then paid for, after their commands have returned. The
        spare goes last, after `linger`."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while busy := (
            os.listdir(self.state / "engine.tmp")
            or count_children(self.pid)
            or self.query("SELECT id FROM holds")
        ):
            assert time.monotonic() < deadline, f"the engine does not come to rest: {busy}"
            time.sleep(0.1)

    def least_held(self) -> tuple[int, int]:
        """Descriptors and threads, less those of any chore that is just ending."""
        glances = []
        for _ in range(GLANCES):
            time.sleep(0.1)
            glances.append([len(os.listdir(self.process / part)) for part in ("fd", "task")])
        return min(each[0] for each in glances), min(each[1] for each in glances)

    def sample(self) -> Sample:
        self.await_quiet()
        descriptors, threads = self.least_held()
        # A throw-away's hold reaches the database up to a second late.
        self.await_quiet()
        tables = self.query("SELECT name FROM sqlite_schema WHERE type = 'table'")
        drafts = kilobytes(*self.state.glob("repos/*/drafts.git/objects"))
        database = sum(1 + path.stat().st_size // 1024 for path in self.state.glob("paddock.db*"))
        [pages], [page_size] = self.query("PRAGMA page_count"), self.query("PRAGMA page_size")
        return Sample(
            self.count("(SELECT DISTINCT hold_id FROM ledger WHERE kind = 'sandbox')"),
            status_field(self.process, "RssAnon") + status_field(self.process, "VmSwap"),
            descriptors,
            threads,
            count_children(self.pid),
            sum(self.count(table) for table in tables if table not in RECORDS),
            kilobytes(self.state) - drafts - database,
            drafts,
            int(pages) * int(page_size) // 1024,
            (self.state / "paddock.db-wal").stat().st_size // 1024,
        )
