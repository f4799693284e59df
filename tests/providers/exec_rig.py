"""The example of a provider's program, just as it is shipped."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from driver import UNPRIVILEGED
from rig import Rig
from ssh_rig import destruction

EXAMPLE = Path(__file__).parents[2] / "examples/provider/folders"


class ExecRig(Rig):
    when_paused = "running"

    def __init__(self, installation):
        folder = Path(tempfile.mkdtemp(prefix="exec.", dir=installation.stage / "work"))
        # The tests' user may be unable to reach the checkout.
        self.program = shutil.copy(EXAMPLE, folder)
        self.provider = f"exec:{self.program}"
        self.folder = folder / "machines"
        shutil.chown(folder, UNPRIVILEGED)

    def equip(self, user):
        user.env["PADDOCK_EXEC_FOLDER"] = str(self.folder)

    def machines(self):
        return {folder.name: "running" for folder in self.folder.glob("*/paddock-*")}

    def destroy(self, name):
        script = destruction(f"{self.folder}/*/{name}")
        subprocess.run(["sh", "-ec", script], check=True)
