"""What is proposed for real projects works, with the real tools. Each project greets with a word
from a dependency, and has a test of that."""

import json
import re
from dataclasses import dataclass

import pytest

from manual import block

COMMIT = "git init -q && git add . && git commit -qm first"
SPOIL = "sed -i s/hello/goodbye/ $(git grep -l hello | grep -v test)"


@dataclass
class Project:
    registry: str
    files: dict[str, str]
    setup: list[str]
    checks: list[str]
    lock: str = "true"  # Run once outside, to write the lock file.
    add: str = ""  # Run inside, to depend on `extra` too.


def npm(user, site):
    for name in "greeter", "extra":
        site.publish_to_npm(f"https://{site.name}/", name)
    settings = f"registry=https://{site.name}/\ncafile={site.authority.certificate}\n"
    user.write(user.home / ".npmrc", settings)
    user.env["YARN_CACHE_FOLDER"] = str(user.home / "cache")


def python(user, site):
    for name in "greeter", "extra":
        site.publish_to_python(f"https://{site.name}/", name)
    index = f"https://{site.name}/simple"
    user.env.update(PIP_INDEX_URL=index, UV_DEFAULT_INDEX=index)
    user.env["PATH"] += f":{user.installation.stage}/uv/bin"


def crates(user, site):
    """By git, since Debian 12's cargo has no sparse registries."""
    index = site.folder / "index"
    user.write(index / "config.json", json.dumps({"dl": f"https://{site.name}/crates"}))
    for name in "greeter", "extra":
        user.write(index / name[:2] / name[2:4] / name, site.publish_crate("/crates", name))
    user.sh(COMMIT, cwd=index)
    source = f'[source.m]\nregistry = "https://{site.name}/git/index"\n'
    user.write(
        user.home / ".cargo/config.toml", '[source.crates-io]\nreplace-with = "m"\n' + source
    )
    user.env["CARGO_HTTP_CAINFO"] = user.env["SSL_CERT_FILE"]


def go(user, site):
    for name in "greeter", "extra":
        site.publish_to_go("/go", name)
    user.sh(f"go env -w GOPROXY=https://{site.name}/go GONOSUMDB=modules.test")


def archives(user, site):
    return {"DIGEST": site.publish_c_library("/greeter.tar.gz", "greeter")}


REGISTRIES = {each.__name__: each for each in (npm, python, crates, go, archives)}

NODE = {
    "package.json": json.dumps({
        "name": "app",
        "private": True,
        "scripts": {"test": "greeter && node test.js"},
        "dependencies": {"greeter": "^1.0.0"},
    }),
    ".gitignore": "node_modules/\n",
    ".npmrc": "update-notifier=false\n",
    "index.js": "module.exports = 'hello ' + require('greeter')\n",
    "test.js": "require('assert').equal(require('.'), 'hello greeter')\n",
}  # fmt: skip

PYTHON = {
    ".gitignore": ".venv/\n__pycache__/\n",
    "app.py": "import greeter\nGREETING = 'hello ' + greeter.__name__\n",
    "tests/__init__.py": "",
    "tests/test_app.py": "import unittest, app\n"
    "class App(unittest.TestCase):\n"
    "    def test_it(self): self.assertEqual(app.GREETING, 'hello greeter')\n",
}

C = {
    ".gitignore": "build/\n/subprojects/*/\n",
    "app.c": '#include <greeter.h>\nconst char *greeting = "hello " WORD;\n',
    "test.c": "#include <string.h>\nextern const char *greeting;\n"
    'int main(void) { return strcmp(greeting, "hello greeter") != 0; }\n',
}
HOST = "[environment]\nhost = SITE\n"
FETCH = "mkdir -p build && curl -fsS https://SITE/greeter.tar.gz | tar -xzC build"

PROJECTS = {
    "npm": Project(
        "npm", NODE, ["npm ci"], ["npm test"],
        lock="npm install --package-lock-only",
        add="npm install extra",
    ),
    "pnpm": Project(
        "npm", NODE, ["pnpm install --frozen-lockfile"], ["pnpm test"],
        lock="pnpm install --lockfile-only",
        add="pnpm add extra",
    ),
    "yarn": Project(
        "npm", NODE, ["yarn install --frozen-lockfile"], ["yarn test"],
        lock="FAKEROOTKEY=1 yarn install",  # Or, as root, it would look for its settings elsewhere.
        add="yarn add extra",
    ),
    "uv": Project(
        "python",
        PYTHON | {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\ndependencies = ["greeter"]\n'},
        ["uv sync --frozen --no-install-workspace"], ["uv run --locked python -m unittest"],
        lock="uv lock",
        add="uv add extra",
    ),
    "pip": Project(
        "python",
        PYTHON | {"requirements.txt": "greeter==1.0\n"},
        ["python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"],
        [".venv/bin/python -m unittest"],
        add="echo extra >> requirements.txt; .venv/bin/pip install -r requirements.txt",
    ),
    "cargo": Project(
        "crates",
        {
            ".gitignore": "target/\n",
            "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'
            '[lib]\ntest = false\ndoctest = false\n[dependencies]\ngreeter = "1"\n',
            "src/lib.rs": 'pub fn greet() -> String { format!("hello {}", greeter::WORD) }\n',
            "tests/app.rs": '#[test] fn greets() { assert_eq!(app::greet(), "hello greeter") }\n',
        },
        ["cargo fetch --locked"], ["cargo test --locked"],
        lock="cargo generate-lockfile",
        add="echo 'extra = \"1\"' >> Cargo.toml; cargo fetch",
    ),
    "go": Project(
        "go",
        {
            "go.mod": "module app\ngo 1.19\n",
            "app.go": 'package app\nimport "modules.test/greeter"\nconst Greeting = "hello " + greeter.Word\n',
            "app_test.go": 'package app\nimport "testing"\n'
            'func TestIt(t *testing.T) { if Greeting != "hello greeter" { t.Fail() } }\n',
        },
        ["go mod download"], ["go test ./..."],
        lock="go get modules.test/greeter@v1.0.0",
        add="GONOSUMDB=modules.test go get modules.test/extra@v1.0.0",
    ),
    "make": Project(
        "archives",
        C | {
            ".paddock.ini": HOST + "setup = make deps\ninput = Makefile\n",
            "Makefile": "all: build/test\ntest: all\n\tbuild/test\n"
            f"deps:\n\t{FETCH}\n"
            "build/test: app.c test.c\n\t$(CC) -Ibuild/greeter -o $@ $^\n",
        },
        ["make deps"], ["make all", "make test"],
    ),
    "meson": Project(
        "archives",
        C | {
            ".paddock.ini": HOST,
            "subprojects/greeter.wrap": "[wrap-file]\ndirectory = greeter\nsource_hash = DIGEST\n"
            "source_url = https://SITE/greeter.tar.gz\nsource_filename = greeter.tar.gz\n",
            "meson.build": "project('app', 'c')\ngreeter = subproject('greeter').get_variable('dep')\n"
            "test('greets', executable('greets', 'app.c', 'test.c', dependencies: greeter))\n",
        },
        ["meson subprojects download || true"],
        ["meson setup build && meson compile -C build", "meson test -C build --print-errorlogs"],
    ),
    "cmake": Project(
        "archives",
        C | {
            ".paddock.ini": HOST + f"setup = {FETCH}\ninput = .paddock.ini\n",
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nenable_testing()\n"
            "include_directories(build/greeter)\nadd_executable(greets app.c test.c)\n"
            "add_test(NAME greets COMMAND greets)\n",
        },
        ["| tar -xzC build"],
        [
            "cmake -S . -B build && cmake --build build -j 2",
            "ctest --test-dir build --output-on-failure --no-tests=error",
        ],
    ),
}  # fmt: skip

SLOW = {"yarn", "uv", "pip", "go", "cmake"}


def create(user, site, project):
    words = {"SITE": site.name} | (REGISTRIES[project.registry](user, site) or {})
    for path, text in project.files.items():
        user.write(path, re.sub("|".join(words), lambda found: words[found[0]], text))
    user.sh(f"{project.lock}; {COMMIT}")


def roles(check):
    return {step["role"] for step in check["steps"]}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.only_full] * (name in SLOW)) for name in PROJECTS],
)
def test_a_proposal_is_right_and_its_checks_run(user, site, name):
    project = PROJECTS[name]
    create(user, site, project)
    proposed = user.json("env", "propose", user.new("--name", "ws"))["proposed"]
    assert proposed["checks"] == project.checks
    assert all(str.endswith(*pair) for pair in zip(proposed["setup"], project.setup, strict=True))
    assert set(proposed["reasons"]) == {*proposed["setup"], *proposed["checks"]}
    user.paddock("env", "approve", "--id", proposed["id"])

    site.requests.clear()
    first = user.verify("ws")
    assert roles(first) == {"setup", "check"} and site.requests

    site.requests.clear()
    user.inside("ws", "\n".join(project.checks))
    user.inside("ws", SPOIL, "--keep")
    assert len(user.draft("ws")) == 1
    broken = user.verify("ws", "failed")
    assert broken["steps"][-1]["command"] == project.checks[-1]
    assert broken["prepared"] == first["prepared"] | {"reused": True}
    assert site.requests == []

    if project.add:
        user.inside("ws", f"git checkout -q .; {project.add}", "--keep")
        site.requests.clear()
        assert user.verify("ws")["prepared"]["key"] != first["prepared"]["key"]
        assert any("extra" in request[2] for request in site.requests)


DATABASE = {
    "Makefile": "test:\n\tpsql -v ON_ERROR_STOP=1 -f schema.sql -f test.sql\n",
    "schema.sql": "CREATE TABLE words (word text UNIQUE DEFAULT 'hello');\n",
    "test.sql": "INSERT INTO words DEFAULT VALUES;\n"
    "DO $$ BEGIN ASSERT (SELECT word FROM words) = 'hello'; END $$;\n",
}


def test_the_postgresql_of_the_docs_starts_afresh_in_each_sandbox(user):
    """The schema can be made only once in a database, so each pass shows that it had a new one."""
    example = block("docs/environments.md", "[service postgres]").text
    for path, text in (DATABASE | {".paddock.ini": example}).items():
        user.write(path, text)
    user.sh(COMMIT)
    # The server is only unpacked, so its programs and their data are not where Debian has them.
    servers = user.installation.stage / "servers/usr"
    user.env["PATH"] += f":{next(servers.glob('lib/postgresql/*/bin'))}"
    user.new("--name", "ws", "--mount", f"{servers}/share/postgresql:{servers}/share/postgresql")
    assert user.json("env", "propose")["proposed"]["checks"] == ["make test"]
    user.paddock("env", "approve")

    user.inside("ws", "make test")
    assert roles(user.verify("ws")) == {"service", "check"}
    assert "already exists" in user.inside("ws", "make test 2>&1", status=2)
    user.inside("ws", SPOIL, "--keep")
    assert "assertion failed" in user.verify("ws", "failed")["steps"][-1]["output"]
