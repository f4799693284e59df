"""Where a package is tried: a mount namespace in which the checkout cannot be reached."""

import subprocess
import tempfile
from pathlib import Path

from debian import output
from driver import KEY, User, read_until
from manual import TOP
from scripted_model import Reply

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

HIDE_CHECKOUT = 'mount -t tmpfs -o ro tmpfs "$CHECKOUT"'
# The kernel allows no user namespace in a mere chroot.
CHANGE_ROOT = """
mount --bind "$ROOT" "$ROOT" && cd "$ROOT"
for folder in dev proc sys; do mount --rbind /$folder $folder; done
mkdir -p ".$STAGE" && mount --bind "$STAGE" ".$STAGE"
pivot_root . root && umount --lazy /root
"""


class Machine:
    """This machine without the checkout, or else `root` with the stage."""

    def __init__(self, installation, root=None):
        self.installation, self.root = installation, root

    def __enter__(self):
        script = f"{CHANGE_ROOT if self.root else HIDE_CHECKOUT}\necho ready; read -r _"
        places = {"CHECKOUT": TOP, "ROOT": self.root or "", "STAGE": self.installation.stage}
        self.holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec", script],
            env=places | {"PATH": SYSTEM_PATH},
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        read_until(self.holder.stdout.fileno(), b"ready")
        self.sh(f"test ! -e '{TOP}/meson.build'")
        return self

    def __exit__(self, *_):
        self.holder.communicate()

    def entering(self, *options):
        """What to put before a command. It stays in the folder of the same name."""
        enter = ["--target", str(self.holder.pid), "--mount", *options]
        return ["/bin/sh", "-c", 'exec /usr/bin/nsenter --wdns="$PWD" "$@"', "enter", *enter]

    def sh(self, script):
        """As root, in the stage."""
        argv = [*self.entering(), "bash", "-euo", "pipefail", "-c", script]
        return output(*argv, env={"PATH": SYSTEM_PATH}, cwd=self.installation.stage)


def new_folder(installation):
    folder = Path(tempfile.mkdtemp(dir=installation.stage / "work"))
    folder.chmod(0o755)
    return folder


class Visitor(User):
    """An ordinary user of that machine. `programs` is the folder where their paddock will be."""

    def __init__(self, machine, programs="/usr/bin"):
        installation = machine.installation
        super().__init__(installation, new_folder(installation), "rootless", "auto", "pass")
        self.env["PATH"] = f"{str(programs).replace('~', str(self.home))}:/usr/bin:/bin"
        self.wrapper = machine.entering(f"--setuid={self.uid}", f"--setgid={self.uid}")

    def _command(self, argv):
        """Only root can enter, so it is nsenter that changes the user."""
        return [*self.wrapper, *argv]


# For the project as the main job leaves it.
PYTHON_PROGRAM = """import paddock
with paddock.BlockingPaddock() as p:
    print(p.create_session().run_command("sh sum.sh 4 4").stdout, end="")
"""


def model_variables(model):
    return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}


def do_main_job(user, model):
    """The agent's first fix is wrong, so both verdicts are seen. Only a shell is needed inside."""

    def edit(old, new):
        change = {"file_path": "/workspace/sum.sh", "old_string": old, "new_string": new}
        return [Reply("", "Edit", change), Reply("Fixed.")]

    read = Reply("", "Read", {"file_path": "/workspace/sum.sh"})
    model.script["Fix the sum"] = [read, *edit(" - ", " * ")]
    model.script["Paddock's check failed"] = edit(" * ", " + ")
    model.decide("repair")
    user.write("sum.sh", "echo $(($1 - $2))\n")
    user.sh("git init -q && git add . && git commit -qm first")

    check = 'test "$(sh sum.sh 2 3)" = 5'
    user.paddock("agent", "--name", "job", "--harness", "builtin", "--check", check, "Fix the sum")
    results = [note["check"]["result"] for note in user.notes("job", "check.ended")]
    assert results == ["failed", "passed"]
    assert user.sh("sh sum.sh 2 3") == "-1\n"
    user.paddock("apply", "job")
    assert user.sh("sh sum.sh 2 3") == "5\n"


def build_c_examples(installation, **variables):
    """With the flags that pkg-config gives under those variables. Returns the first program."""
    folder = new_folder(installation)
    for source in (TOP / "examples/c").glob("*.c"):
        build = 'cc "$0" -o "$1" $(pkg-config --cflags --libs paddock)'
        output(
            "sh", "-c", build, source, folder / source.stem, env=variables | {"PATH": SYSTEM_PATH}
        )
    return folder / "message"


def send_a_message_from_c(user, model, program):
    """The engine is stopped first, so that the library must find its program."""
    user.paddock("engine", "stop")
    model.script["Say hello"] = [Reply("Hello from inside.")]
    assert user.run(program, "Say hello").stdout.startswith("Hello from inside.\n")
