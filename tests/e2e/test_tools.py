"""Programs on the caller's PATH work inside, without the secrets that lie beside them.

Each installation is laid out as its manager lays it out, and its program needs the parts that the
real one needs."""

import pytest

pytestmark = pytest.mark.also_root

SECRET = "made-up-registry-token"

INSTALLATIONS = {
    "nvm": (
        ".nvm/current/bin",
        """
        v=.nvm/versions/node/v22.0.0
        mkdir -p $v/bin $v/lib/node_modules/tool/bin $v/lib/node_modules/helper $v/etc
        ln -s ~/$v .nvm/current
        echo 'module.exports = "works"' > $v/lib/node_modules/helper/index.js
        program $v/lib/node_modules/tool/bin/cli.js '#!/usr/bin/env node' 'console.log(require("helper"))'
        ln -s ../lib/node_modules/tool/bin/cli.js $v/bin/tool
        secret $v/etc/npmrc .nvm/.npmrc .npmrc
        """,
    ),
    "npm prefix": (
        ".npm-global/bin",
        """
        program .npm-global/lib/node_modules/tool/cli.js '#!/usr/bin/env node' 'console.log("works")'
        mkdir .npm-global/bin && ln -s ../lib/node_modules/tool/cli.js .npm-global/bin/tool
        secret .npm-global/etc/npmrc .npm-global/.npmrc .npm-global/lib/.npmrc
        """,
    ),
    "pyenv": (
        ".pyenv/shims",
        """
        git init -q .pyenv && echo 3.12.0 > .pyenv/version
        program .pyenv/shims/tool '#!/bin/sh' "exec $HOME/.pyenv/libexec/pyenv tool"
        program .pyenv/libexec/pyenv '#!/bin/sh' "exec $HOME/.pyenv/versions/\\$(cat $HOME/.pyenv/version)/bin/\\$1"
        program .pyenv/versions/3.12.0/bin/tool '#!/bin/sh' 'echo works'
        secret .pypirc .pyenv/.git/credentials .pyenv/versions/3.12.0/pip.conf
        """,
    ),
    "rustup": (
        ".cargo/bin",
        """
        program .cargo/bin/rustup '#!/bin/sh' 'h=${RUSTUP_HOME:-~/.rustup}; mkdir -p $h/update-hashes || exit' \\
            'exec $h/toolchains/$(cat $h/settings.toml)/bin/$(basename $0)'
        ln -s rustup .cargo/bin/tool
        program .rustup/toolchains/stable/bin/tool '#!/bin/sh' 'echo works'
        echo stable > .rustup/settings.toml
        secret .cargo/credentials.toml .cargo/credentials .cargo/config.toml
        """,
    ),
    "uv tool": (
        ".local/bin",
        """
        v=.local/share/uv/tools/tool
        python3 -m venv --without-pip $v
        echo 'WORD = "works"' > "$(echo $v/lib/*/site-packages)/words.py"
        program $v/bin/tool "#!$HOME/$v/bin/python" 'import words; print(words.WORD)'
        mkdir -p .local/bin && ln -s ~/$v/bin/tool .local/bin/tool
        secret .local/share/uv/credentials/credentials.toml .local/share/keyrings/login.keyring
        """,
    ),
    "pip --user": (
        ".local/bin",
        """
        site=$(python3 -m site --user-site) && mkdir -p $site
        echo 'WORD = "works"' > $site/words.py
        program .local/bin/tool '#!/usr/bin/python3' 'import words; print(words.WORD)'
        secret .local/bin/.env .local/share/opencode/auth.json .local/state/history
        """,
    ),
    "a link to a download": (
        "bin",
        """
        program Downloads/tool-1.0 '#!/bin/sh' 'echo works'
        mkdir bin && ln -s ../Downloads/tool-1.0 bin/tool
        secret Downloads/statement.pdf bin/deploy.key bin/.aws/config bin/conf/.env lib/notes
        ln -s ../Downloads/statement.pdf bin/statement
        """,
    ),
    "a linked ~/.local": (
        ".local/bin",
        """
        mkdir disk && ln -s disk .local
        program .local/share/app/tool '#!/bin/sh' 'cat "$(dirname "$(readlink -f "$0")")/word"'
        echo works > .local/share/app/word
        mkdir .local/bin && ln -s ../share/app/tool .local/bin/tool
        secret .local/share/keyrings/login.keyring .local/share/app/profile/auth.json
        """,
    ),
    "homebrew": (
        "brew/bin",
        """
        git init -q brew && mkdir -p brew/bin brew/opt brew/Cellar/words/1
        echo works > brew/Cellar/words/1/word && ln -s ../Cellar/words/1 brew/opt/words
        program brew/Cellar/tool/1/bin/tool '#!/bin/sh' "cat $HOME/brew/opt/words/word"
        ln -s ../Cellar/tool/1/bin/tool brew/bin/tool
        secret brew/etc/npmrc brew/var/postgres/data
        """,
    ),
    "a checkout of scripts": (
        "scripts",
        """
        git init -q scripts && echo 'echo works' > scripts/common.sh
        program scripts/tool '#!/bin/sh' '. "$(dirname "$0")/common.sh"'
        secret scripts/.git/private scripts/src/.env scripts/lib/.env scripts/test/a/.env
        git init -q scripts/clone
        git -C scripts/clone remote add origin https://made-up-registry-token@host.invalid
        """,
    ),
    "the home folder itself": (
        "",
        """
        program tool '#!/bin/sh' 'echo works'
        secret diary.txt .config/app/token
        """,
    ),
}

HELPERS = f"""
    cd
    program() {{ mkdir -p "$(dirname "$1")"; printf '%s\\n' "${{@:2}}" > "$1"; chmod +x "$1"; }}
    secret() {{ for f; do mkdir -p "$(dirname "$f")"; echo {SECRET} > "$f"; done; }}
"""


def on_path(user, folder):
    return {"env": {"PATH": f"{user.home / folder}:{user.env['PATH']}"}}


@pytest.mark.parametrize("kind", INSTALLATIONS)
def test_works_read_only_and_without_secrets(user, kind):
    folder, install = INSTALLATIONS[kind]
    user.sh(HELPERS + install)
    # Where it is by default, among the tools.
    user.state = user.home / ".local/state/paddock"
    user.env["PADDOCK_HOME"] = str(user.state)
    user.configure()
    assert user.sh("tool", **on_path(user, folder)) == "works\n"
    script = f"""
        tool
        grep -Rls {SECRET} {user.home} || true
        find {user.home} -type f -size +0 -writable
    """
    assert user.throwaway(script, "--empty", **on_path(user, folder)) == "works\n"


def test_sees_what_was_installed_since_the_last_sandbox(user):
    user.sh(HELPERS + "program bin/old '#!/bin/sh' true")
    user.throwaway("old", "--empty", **on_path(user, "bin"))
    user.sh(
        HELPERS
        + "program apps/new '#!/bin/sh' 'echo works'; ln -s ../apps/new bin/; secret bin/.env"
    )
    script = f"new; test ! -e {user.home}/bin/.env"
    assert user.throwaway(script, "--empty", **on_path(user, "bin")) == "works\n"


def test_a_secret_stays_out_when_the_host_saves_it_again_and_so_does_a_socket(user):
    bind = "import socket; socket.socket(socket.AF_UNIX).bind('bin/run/control')"
    user.sh(
        HELPERS
        + f"program bin/tool '#!/bin/sh'; secret bin/.env; mkdir bin/run; python3 -c \"{bind}\""
    )
    workspace = user.new("--empty", **on_path(user, "bin"))
    user.sh("sed -i s/made/new/ ~/bin/.env")
    script = f"cd {user.home}; find . ! -type d"
    assert user.inside(workspace, script, **on_path(user, "bin")) == "./bin/tool\n"


@pytest.mark.only(identity="rootless", files="layers", streams="pass")
def test_a_clone_among_the_tools_is_left_out_once_it_has_a_password(user):
    clone = user.home / "bin/plugin"
    user.sh(f"git init -q {clone}")
    listing = f"ls -A {clone} 2>/dev/null || :"
    assert user.throwaway(listing, "--empty", **on_path(user, "bin")) == ".git\n"
    user.sh(f"git -C {clone} remote add origin https://me:{SECRET}@example.invalid/plugin")
    assert user.throwaway(listing, "--empty", **on_path(user, "bin")) == ""


def test_a_new_path_counts_until_something_has_run(user):
    user.sh(HELPERS + "program one/first '#!/bin/sh'; program two/second '#!/bin/sh'")
    workspace = user.new("--empty")
    user.paddock("exec", workspace, "--", "first", **on_path(user, "one"))
    user.inside(workspace, "touch /tmp/precious")
    second = ["exec", workspace, "--", "second"]
    assert "paddock engine stop" in user.refused(*second, status=125, **on_path(user, "two"))
    user.inside(workspace, "test -e /tmp/precious")
    user.paddock("engine", "stop")
    user.paddock(*second, **on_path(user, "two"))


def test_a_projects_own_bin_is_the_sandboxs(user, repo):
    user.sh(
        HELPERS + "cd project; program bin/tool '#!/bin/sh' 'echo old'; secret bin/x.log lib/y.log"
    )
    script = f"sed -i s/old/new/ bin/tool; tool; grep -Rls {SECRET} {user.home} 2>/dev/null || true"
    assert user.throwaway(script, **on_path(user, "project/bin")) == "new\n"


@pytest.mark.parametrize("venv", [".venv", "src/venv"])
def test_a_projects_virtual_environment_runs_the_sandboxs_code(user, repo, venv):
    user.sh(f"""
        python3 -m venv --without-pip {venv}; echo {venv} >> .gitignore
        echo $PWD/src > "$(echo {venv}/lib/*/site-packages)/editable.pth"
    """)
    script = "sed -i s/hello/edited/ src/main.py; python -c 'import main'"
    assert user.throwaway(script, **on_path(user, f"project/{venv}/bin")) == "edited\n"


def test_a_link_into_the_project_runs_the_sandboxs_code(user, repo):
    user.sh(f"""{HELPERS} cd project; echo node_modules >> .gitignore
        program packages/cli/bin/tool '#!/bin/sh' 'echo old'; secret packages/cli/bin/x.log
        mkdir -p node_modules/.bin; ln -s ../packages/cli node_modules/; ln -s ../cli/bin/tool node_modules/.bin/
    """)
    script = (
        f"sed -i s/old/new/ packages/cli/bin/tool; tool; grep -Rls {SECRET} {user.home} || true"
    )
    assert user.throwaway(script, **on_path(user, "project/node_modules/.bin")) == "new\n"
