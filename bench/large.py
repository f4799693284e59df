"""Generates a repository of many small files."""

import subprocess
from pathlib import Path

FILES_IN_FOLDER = 100


def generate(folder: Path, files: int) -> None:
    for number in range(files):
        group = number // FILES_IN_FOLDER
        path = folder / f"part{group // 20}/group{group}/file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"This is file {number}.\n" * 40)
    identity = ["-c", "user.name=Bench", "-c", "user.email=bench@paddock.invalid"]
    for step in ["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "All"], ["gc", "-q"]:
        subprocess.run(["git", "-C", folder, "-c", "gc.auto=0", *identity, *step], check=True)
