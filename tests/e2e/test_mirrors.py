"""A user's own mirrors and private registries."""

import base64
import json

import pytest

from sites import Web

TOKEN = "made-up-registry-token"
EVERYTHING_INSIDE = "env; cat /proc/[0-9]*/environ 2>/dev/null || true; grep -rsI '' ~ /workspace /etc/claude-code /.cargo || true"


def test_the_hosts_of_npm_are_asked_for_once_and_never_of_the_project(user, site, repo):
    asked = user.home / "asked"
    user.write(
        user.home / "bin/npm", f"#!/bin/sh\npwd >> {asked}; echo https://{site.intranet}/\n", "755"
    )
    user.write("node_modules/.bin/npm", f"#!/bin/sh\necho https://{site.other}/\n", "755")
    user.write(".npmrc", f"registry=https://{site.other}/\n")
    user.env["PATH"] = f"{repo}/node_modules/.bin:{user.home}/bin:{user.env['PATH']}"
    as_under_npm_run = {"npm_execpath": "/x", "npm_config_registry": f"https://{site.other}/"}
    user.throwaway("true")
    assert not asked.exists()
    for _ in range(2):
        script = f"curl -sS https://{site.intranet}/; ! getent hosts {site.other}"
        assert user.throwaway(script, env=as_under_npm_run) == "hello\n"
        user.paddock("engine", "stop")
    assert asked.read_text() == "/\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_mirrors_are_handed_in_without_their_passwords(user, site, ending):
    url, private = f"https://{site.intranet}", f"https://me:{TOKEN}@{site.intranet}"
    for path, text in {
        ".npmrc": f'\ufeff; ours\nregistry = "{url}/npm/"\n',
        ".yarnrc": f'registry "{url}/yarn/"\n',
        ".config/pip/pip.conf": f"[global]\nindex-url = {url}/simple\nextra-index-url =\n    {url}/a\n    # {url}/old\n    {url}/b\n",
        ".config/go/env": f"GOPROXY={private}/go,direct\n",
        ".cargo/config.toml": f"[source.crates-io]\nreplace-with = 'co'\n\n[source.co]\n\nregistry = \"sparse+{private}/crates/\"\n",
    }.items():
        user.write(user.home / path, text.replace("\n", ending))
    script = f"""
        npm config get registry; printenv YARN_REGISTRY PIP_INDEX_URL UV_INDEX GOPROXY
        grep registry /.cargo/config.toml; curl -sS {url}/
    """
    assert user.throwaway(script, "--empty").splitlines() == [
        *(f"{url}/npm/", f"{url}/yarn/", f"{url}/simple", f"{url}/a {url}/b", f"{url}/go,direct"),
        *(f'registry = "sparse+{url}/crates/"', "hello"),
    ]
    assert TOKEN not in user.throwaway(EVERYTHING_INSIDE, "--empty")
    assert site.intranet not in user.throwaway("env", "--empty", "--no-network")


def test_a_mirror_on_this_machine_works_inside(user, site):
    base = f"http://localhost:{site.serve(Web, '127.0.0.1')}/"
    site.publish_to_npm(base, "greeter")
    user.env["NPM_CONFIG_REGISTRY"] = base
    assert user.throwaway("npm install -g greeter >&2; greeter", "--empty") == "greeter\n"


@pytest.mark.also_root
@pytest.mark.parametrize("tool", ["npm", "pnpm", "yarn"])
def test_a_private_npm_registry_works_with_its_token_outside(user, site, repo, tool):
    main, scoped = f"https://{site.intranet}/api/npm/", f"https://{site.name}/scoped/"
    site.publish_to_npm(main, "greeter")
    site.publish_to_npm(scoped, "@co/secret")
    site.logins = {"/api/": f"Bearer {TOKEN}", "/scoped/": "Bearer other-token"}
    user.env.update(MY_NPM_TOKEN=TOKEN, SSL_CERT_FILE=None)
    user.write(user.home / ".npmrc", f"""
        cafile={site.authority.certificate}
        registry={main}
        {main.removeprefix("https:")}:_authToken=${{MY_NPM_TOKEN}}
        @co:registry={scoped}
        //{site.name}/:_authToken=other-token
    """)  # fmt: skip
    user.write("package.json", '{"dependencies": {"greeter": "1", "@co/secret": "1"}}')
    user.new("--name", "ws")
    script = f'{tool} install >&2; node -p \'require("greeter") + require("@co/secret")\''
    assert user.inside("ws", script) == "greeter@co/secret\n"
    assert TOKEN not in user.inside("ws", EVERYTHING_INSIDE)
    assert user.sh(f"grep -rlsF {TOKEN} {user.state} || true") == ""
    if tool != "yarn":
        assert "127.0.0.1" not in user.inside("ws", "cat p*-lock.*")
    if tool == "npm":
        assert (
            user.inside("ws", "rm -r ~/.npm node_modules; npm ci >&2; ls node_modules")
            == "@co\ngreeter\n"
        )


def test_a_private_registry_is_read_only_and_never_repeats_the_token(user, site):
    site.logins = {"/": "Bearer another"}
    user.write(
        user.home / ".npmrc", f"registry=https://{site.name}/\n//{site.name}/:_authToken={TOKEN}\n"
    )
    script = """
        ask() { curl -s -w ' %{http_code}\\n' "$@"; }
        ask -X PUT -d x ${npm_config_registry}a; ask ${npm_config_registry}-/npm/v1/tokens; ask ${npm_config_registry}a
        ask -X GET -d x ${npm_config_registry}a; ask -X GET -d x -H transfer-encoding:chunked ${npm_config_registry}a; :
    """
    done = user.paddock("run", "--empty", "--", "sh", "-c", script)
    statuses = [word for word in done.stdout.split() if word.isdigit()]
    assert statuses == ["405", "404", "401", "413", "000"]
    assert TOKEN not in done.stdout and "refused your token" in done.stderr
    assert site.requests == [("GET", site.name, "/a", f"Bearer {TOKEN}")]


@pytest.mark.parametrize("kept_in", ["url", "netrc"])
def test_a_private_python_index_works_with_its_password_outside(user, site, kept_in):
    site.publish_to_python(f"https://{site.intranet}/py/", "greeter")
    site.logins = {"/": "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()}
    login = f"me:{TOKEN}@" if kept_in == "url" else ""
    user.env["PIP_INDEX_URL"] = f"https://{login}{site.intranet}/py/simple"
    user.write(
        user.home / ".netrc",
        f"machine a.example login x password y\nmachine {site.intranet}\n login me password {TOKEN}\n",
    )
    seen = user.throwaway(f"pip install -q greeter; greeter; {EVERYTHING_INSIDE}", "--empty")
    assert seen.startswith("greeter\n") and TOKEN not in seen


def test_pnpm_keeps_its_store_out_of_the_project(user, site, repo):
    site.publish_to_npm(f"https://{site.name}/", "greeter")
    user.env["NPM_CONFIG_REGISTRY"] = f"https://{site.name}/"
    user.write("package.json", json.dumps({"dependencies": {"greeter": "1"}}))
    script = "pnpm install >&2; pnpm add -g greeter >&2; greeter; git status --short"
    assert user.throwaway(script).split() == [
        "greeter",
        "??",
        "node_modules/",
        "??",
        "package.json",
        "??",
        "pnpm-lock.yaml",
    ]


def test_no_secret_slips_in_beside_a_mirrors_address(user, site):
    site.publish_to_npm(f"https://{site.name}/{TOKEN}/me/", "greeter")
    user.env["FURY"] = TOKEN
    user.write(user.home / ".npmrc", f"registry=https://{site.name}/${{FURY}}/me/\n")
    pip = f"[global]\n  trusted-host = {site.name}\n  index-url = https://me:{TOKEN},@{site.name}/simple\n"
    user.write(user.home / ".config/pip/pip.conf", pip)
    script = f"npm install greeter >&2; npx greeter; echo $PIP_TRUSTED_HOST ${{PIP_INDEX_URL%:*}}; {EVERYTHING_INSIDE}"
    seen = user.throwaway(script, "--empty")
    assert seen.startswith(f"greeter\n{site.name} http://127.0.0.1\n") and TOKEN not in seen


def test_a_projects_own_registry_wins_as_it_does_outside(user, site, repo):
    user.write(user.home / ".npmrc", f"registry=https://{site.name}/\n")
    script = "npm config get registry; pnpm config get registry"
    assert user.throwaway(script) == f"https://{site.name}/\n" * 2
    user.write("package.json", "{}")
    assert (
        user.throwaway(f"echo registry=https://{site.other}/ > .npmrc; {script}")
        == f"https://{site.other}/\n" * 2
    )


def test_an_npm_that_failed_once_is_asked_again(user, site):
    user.write(user.home / "bin/npm", "#!/bin/sh\ncat ~/answer 2>/dev/null; true\n", "755")
    user.env["PATH"] = f"{user.home}/bin:{user.env['PATH']}"
    user.throwaway(f"! getent hosts {site.name}", "--empty")
    user.write(user.home / "answer", f"https://{site.name}/\n")
    user.throwaway(f"getent hosts {site.name}", "--empty")
