"""Work that should cost what changed, and not what a large repository holds."""

import subprocess
from pathlib import Path

from programs import inside, paddock, shell
from table import compare, judged, megabytes, of_the_time, print_row, times_as_fast
from timing import milliseconds, size

FILES = size(50_000, 2_000)
FILES_IN_FOLDER = 100


def generate(name: str, files: int) -> str:
    """A folder of the home, with files of about 800 bytes."""
    for number in range(files):
        group = number // FILES_IN_FOLDER
        path = Path.home() / name / f"part{group // 20}/group{group}/file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"This is file {number}.\n" * 40)
    return str(Path.home() / name)


def open_workspace(name: str, files: int) -> str:
    """On a new repository of the same name, whose folder is returned."""
    folder = generate(name, files)
    identity = ["-c", "user.name=Bench", "-c", "user.email=bench@paddock.invalid"]
    for step in ["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "All"], ["gc", "-q"]:
        subprocess.run(["git", "-C", folder, "-c", "gc.auto=0", *identity, *step], check=True)
    paddock("new", "--name", name, "--repo", folder)
    return folder


def disk_of(folders: str) -> int:
    """An overlay has a folder of mode 000, which takes a user namespace to read."""
    return int(shell(f"unshare --map-root-user du -scB1 {folders}").split()[-2])


def second() -> None:
    folder = open_workspace("large", FILES)
    new = ["paddock", "new", "--name", "second", "--repo", folder, "--base", "main"]
    worktree = ["git", "-C", folder, "worktree", "add", "-q", "--detach", "../tree", "main"]

    def start() -> float:
        return milliseconds(new, inside("second", "true"))

    def clear_away() -> None:
        shell("paddock rm second --force 2>/dev/null || true")
        shell("rm -rf tree; git -C large worktree prune; sync")

    work = f"A second workspace on {FILES:,} files, to the end of its first command"
    theirs = "`git worktree add`"
    compare((work, start), (theirs, worktree), size(9, 3), times_as_fast(50), clear_away)

    tree, before = disk_of("tree large/.git/worktrees"), disk_of(".local/state/paddock")
    shell(f"paddock new --name third --repo {folder} --base main; paddock exec third -- true")
    ours = disk_of(".local/state/paddock") - before
    beside, aim = f"{theirs}, {megabytes(tree)}", judged("Under 1%", ours < tree / 100)
    print_row("Its disk", 1, megabytes(ours), beside, f"{ours / tree:.2%} of the disk", aim)


def git_status() -> None:
    folder = open_workspace("large", FILES)
    outside = ["git", "-C", folder, "status"]
    milliseconds(outside)

    def status_once_in_new_workspace() -> None:
        shell("paddock rm second --force 2>/dev/null || true")
        paddock("new", "--name", "second", "--repo", folder, "--base", "main")
        milliseconds(inside("second", "git", "status"))

    ours = f"`git status` on {FILES:,} files, the second time", inside("second", "git", "status")
    aim = of_the_time(1.5)
    compare(ours, ("Outside", outside), size(15, 3), aim, status_once_in_new_workspace)


def keep() -> None:
    open_workspace("large", FILES)
    open_workspace("small", 500)

    def change_ten() -> None:
        file = "part0/group$((n / 2))/file$((n * 50)).txt"
        change = f"for n in $(seq 0 9); do date +%N >> {file}; done"
        shell(f"for ws in large small; do paddock exec $ws -- sh -ec '{change}'; done")

    ours = f"Keeping ten changed files of {FILES:,}", ["paddock", "keep", "large"]
    theirs = "Ten of 500", ["paddock", "keep", "small"]
    compare(ours, theirs, size(30, 3), of_the_time(), change_ten)


def check() -> None:
    """The check is a whole `paddock verify`, which is more than the time to its first command."""
    files = size(30_000, 1_000)
    modules = generate("modules", files)
    shell("mkdir app; tar -czf app/modules.tgz modules; echo modules > app/.gitignore")
    shell("paddock new --name app --repo app")
    setup = "--setup 'tar -xzf modules.tgz' --input modules.tgz"
    shell(f"paddock env set app {setup} --check 'test -d modules/part0'; paddock env approve app")
    work = f"A whole `verify` on a prepared environment of {files:,} files"
    ours = work, ["paddock", "verify", "app"]
    theirs = "`cp -a` of those", ["cp", "-a", modules, str(Path.home() / "copy")]
    compare(ours, theirs, size(9, 2), times_as_fast(), lambda: shell("rm -rf copy; sync"))
