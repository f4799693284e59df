"""Builds from a local git URL, as an ordinary user. With no registry, they have no web app."""

import pytest

from machine import Visitor, build_c_examples, do_main_job, model_variables, send_a_message_from_c
from manual import block

pytestmark = [pytest.mark.only_full, pytest.mark.timeout(1800)]


def builder(machine, programs):
    user = Visitor(machine, programs)
    user.patience = 1800
    user.env |= {
        "npm_config_offline": "true",
        # Where there is a ccache, one build serves the next. Its key includes the locale.
        "LANG": "C.UTF-8",
        "CCACHE_DIR": str(machine.installation.stage / "ccache"),
        "CCACHE_NOHASHDIR": "1",
    }
    return user


def test_make_install(machine, installation, model):
    with builder(machine, "~/.local/bin") as user:
        user.run("git", "clone", f"file://{installation.stage}/origin.git", user.home / "clone")
        user.sh(block("docs/install.md", "make install").text, cwd=user.home / "clone")
        user.sh("rm -rf ~/clone")
        user.env |= model_variables(model)
        do_main_job(user, model)
        library = user.home / ".local/lib"
        user.env["LD_LIBRARY_PATH"] = str(library)
        program = build_c_examples(installation, PKG_CONFIG_PATH=library / "pkgconfig")
        send_a_message_from_c(user, model, program)


def test_pip_install(machine, installation, model):
    origin = {"/path/to/paddock": installation.stage / "origin.git"}
    make_environment, install = block("docs/install.md", "git+file").commands(origin)
    with builder(machine, "~/venv/bin") as user:
        user.sh(make_environment)
        # A machine without one of the -dev packages.
        user.sh("""mkdir ~/lacking
            for folder in $(pkg-config --variable pc_path pkg-config | tr : ' '); do
                [ ! -d $folder ] || find $folder -name '*.pc' ! -name 'libsodium*' -exec cp {} ~/lacking \\;
            done""")
        said = user.sh(f"PKG_CONFIG_LIBDIR=~/lacking {install} 2>&1", status=1)
        assert " libsodium-dev\n" in said and "libglib2.0-dev" not in said

        user.sh(install)
        user.env |= model_variables(model)
        do_main_job(user, model)
