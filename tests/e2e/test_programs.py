"""Real programs run one fixture outside and inside, and must say the same. docs/programs.md has the
table."""

import json
import os
import pwd
import socket
import subprocess

import pytest

from driver import UNPRIVILEGED, until

COMMIT = "git init -q . && git add . && git commit -qm first"


@pytest.fixture
def same(user, site):
    """Outside, each program must be given the authority in its own variable."""
    for name in [
        "CURL_CA_BUNDLE",
        "GIT_SSL_CAINFO",
        "NODE_EXTRA_CA_CERTS",
        "PIP_CERT",
        "CARGO_HTTP_CAINFO",
    ]:
        user.env[name] = user.env["SSL_CERT_FILE"]

    def check(script, expected, *flags):
        script = script.replace("SITE", site.name)
        inside = user.throwaway(script, "--allow", site.name, *flags)
        assert inside == user.sh(script) == expected

    return check


@pytest.fixture
def serve(user, site):
    """Starts an unpacked server as an ordinary user, in the site's folder."""
    servers, started = user.installation.stage / "servers", []
    uid = UNPRIVILEGED if os.geteuid() == 0 else os.geteuid()
    site.folder.mkdir()
    os.chown(site.folder, uid, -1)
    libraries = ":".join(str(path.parent) for path in servers.rglob("libwrap.so.0"))
    variables = {
        "PATH": "/usr/bin:/bin",
        "LD_LIBRARY_PATH": libraries,
        "SERVERS": str(servers),
        "HOME": str(site.folder),
    }

    def start(script, port):
        options = {"env": variables, "cwd": site.folder, "user": uid, "stdout": subprocess.DEVNULL}
        started.append(subprocess.Popen(["sh", "-ec", script], **options))

        def is_up():
            assert started[-1].poll() is None
            with socket.socket() as probe:
                return probe.connect_ex((site.address, port)) == 0

        until(is_up, "the server")
        return pwd.getpwuid(uid).pw_name

    yield start
    for server in started:
        server.terminate()
        server.wait()


def test_curl(same):
    same("curl -sS http://SITE/ https://SITE/", "hello\n" * 2)


def test_wget(same):
    same('wget -qO- --ca-certificate="$SSL_CERT_FILE" http://SITE/ https://SITE/', "hello\n" * 2)


def test_git_over_https(user, site, same):
    user.sh(f"mkdir -p {site.folder}/r && cd {site.folder}/r && echo cloned > file && {COMMIT}")
    same("git clone -q https://SITE/git/r && cat r/file", "cloned\n")


def test_git_over_ssh(user, site, same, serve):
    user.sh("ssh-keygen -q -t ed25519 -N '' -f key && echo key > .gitignore")
    name = serve(
        f"""
        mkdir r && (cd r && echo cloned > file && git init -q . && git add . && git -c user.name=t -c user.email=t@t commit -qm first)
        ssh-keygen -q -t ed25519 -N '' -f host
        echo '{(user.cwd / "key.pub").read_text()}' > keys
        exec $SERVERS/usr/sbin/sshd -D -f /dev/null -h $PWD/host -o ListenAddress={site.address}:22 \\
            -o AuthorizedKeysFile=$PWD/keys -o StrictModes=no -o PidFile=none
        """,
        22,
    )
    ssh = "ssh -i key -o BatchMode=yes -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile=known"
    script = f"git -c core.sshCommand='{ssh}' clone -q {name}@SITE:{site.folder}/r && cat r/file"
    same(script, "cloned\n", "--include", "key", "--allow", f"{site.name}:22")


def test_node_fetch_and_websocket(user, same):
    user.write("client.js", f"""
        const WebSocket = require("{user.installation.modules}/ws");
        const echo = url => new Promise(done => {{
            const socket = new WebSocket(url);
            socket.on("open", () => socket.send("echo")).on("message", text => done(`${{text}}`));
        }});
        (async host => {{
            for (const s of ["", "s"])
                console.log((await (await fetch(`http${{s}}://${{host}}/`)).text()).trim(), await echo(`ws${{s}}://${{host}}/`));
        }})(process.argv[2]);
    """)  # fmt: skip
    same("node client.js SITE", "hello echo\n" * 2)


@pytest.mark.parametrize("tool", ["npm", "pnpm", "yarn"])
def test_node_package_managers(user, site, same, tool):
    site.publish_to_npm(f"https://{site.name}/", "greeter")
    user.write(
        user.home / ".npmrc",
        f"registry=https://{site.name}/\ncafile={site.authority.certificate}\n",
    )
    # For root, Yarn would go by /usr/local/share instead of the home folder.
    user.env.update(
        npm_config_cafile=str(site.authority.certificate),
        YARN_CACHE_FOLDER=str(user.home / "cache"),
    )
    user.write("package.json", '{"scripts": {"greet": "greeter"}}')
    same(f"{tool} add greeter >&2; {tool} run --silent greet", "greeter\n")


def test_pip(user, site, same):
    site.publish_to_python(f"https://{site.name}/", "greeter")
    user.write(
        user.home / ".config/pip/pip.conf", f"[global]\nindex-url = https://{site.name}/simple\n"
    )
    same(
        "python3 -m venv --without-pip env; pip -q --python env/bin/python install greeter; env/bin/greeter",
        "greeter\n",
    )


@pytest.mark.only_full
def test_uv(user, site, same):
    site.publish_to_python(f"https://{site.name}/", "greeter")
    user.env["PATH"] = f"{user.env['PATH']}:{user.installation.stage}/uv/bin"
    user.write(
        user.home / ".config/uv/uv.toml",
        f'[[index]]\nurl = "https://{site.name}/simple"\ndefault = true\n',
    )
    script = "uv -q venv; uv -q pip install greeter; .venv/bin/greeter; uv -q tool install greeter; ~/.local/bin/greeter"
    same(script, "greeter\n" * 2)


def test_cargo(user, site, same):
    manifest = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'
    user.write(site.folder / "index/config.json", json.dumps({"dl": f"https://{site.name}/crates"}))
    user.write(site.folder / "index/gr/ee/greeter", site.publish_crate("/crates", "greeter"))
    user.sh(COMMIT, cwd=site.folder / "index")
    user.write(
        user.home / ".cargo/config.toml",
        f'[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "https://{site.name}/git/index"\n',
    )
    user.write("Cargo.toml", manifest + '[dependencies]\ngreeter = "1"\n')
    user.write("src/main.rs", 'fn main() { println!("{}", greeter::WORD); }')
    same("cargo run -q", "greeter\n")


def test_go(user, site, same):
    module = "modules.test/greeter"
    site.publish_to_go("/go", "greeter")
    user.sh(f"go env -w GOPROXY=https://{site.name}/go GONOSUMDB=modules.test")
    user.write("go.mod", f"module app\ngo 1.19\nrequire {module} v1.0.0\n")
    user.write(
        "main.go", f'package main\nimport "{module}"\nfunc main() {{ println(greeter.Word) }}\n'
    )
    same(f"go mod download {module}; go run . 2>&1", "greeter\n")


def test_java(user, same):
    user.write("Fetch.java", """
        import java.net.URI;
        import java.net.http.*;
        class Fetch {
            public static void main(String[] urls) throws Exception {
                for (String url : urls)
                    System.out.print(HttpClient.newHttpClient().send(HttpRequest.newBuilder(URI.create(url)).build(),
                                                                     HttpResponse.BodyHandlers.ofString()).body());
            }
        }
    """)  # fmt: skip
    user.sh(
        'keytool -importcert -noprompt -file "$SSL_CERT_FILE" -keystore trusted -storepass public'
    )
    trust = "-Djavax.net.ssl.trustStore=trusted -Djavax.net.ssl.trustStorePassword=public"
    same(f"java {trust} Fetch.java http://SITE/ https://SITE/", "hello\n" * 2)


def test_psql(site, same, serve):
    serve(
        f"""
        PATH=$(echo $SERVERS/usr/lib/postgresql/*/bin):$PATH
        initdb --no-sync -U tester -A trust data && echo 'host all all 0.0.0.0/0 trust' > data/pg_hba.conf
        exec postgres -D data -h {site.address} -k '' -c log_min_messages=panic
        """,
        5432,
    )
    script = "until pg_isready -qh SITE; do :; done; psql -At -h SITE -U tester postgres -c 'select 6 * 7'"
    same(script, "42\n", "--allow", f"{site.name}:5432")


PROGRAM = '#include <stdio.h>\nint twice(int n) { return 2 * n; }\nint main(void) { printf("%d\\n", twice(21)); }\n'


def test_gcc_with_make(user, same):
    user.write("main.c", PROGRAM)
    same("make -s -j2 CC=gcc main && ./main", "42\n")


def test_gdb(user, same):
    user.write("main.c", PROGRAM)
    script = "cc -g main.c; gdb -batch -ex 'break twice' -ex run -ex 'set var n = 5' -ex 'print n' -ex continue a.out 2>&1"
    same(script + " | grep -E '^(\\$1|[0-9]+$|warning)'", "$1 = 5\n10\n")


CHROMIUM = (
    "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --user-data-dir=$PWD/profile"
)
PAGE = (
    200,
    b"<p id=p></p><script>fetch('/').then(r => r.text()).then(t => p.innerText = 6 * 7 + t.trim())</script>",
    {"Content-Type": "text/html"},
)
RENDER = "--virtual-time-budget=5000 --dump-dom http://SITE/page | grep -o '42h[a-z]*'"


def test_chromium(site, same):
    site.pages["/page"] = PAGE
    same(f"{CHROMIUM} --no-sandbox {RENDER}", "42hello\n")


@pytest.mark.also_root
def test_chromium_has_its_own_sandbox_where_nesting_is_allowed(user, site):
    site.pages["/page"] = PAGE
    user.configure(sandbox={"nesting": "allow"})
    script = f"{CHROMIUM} {RENDER}".replace("SITE", site.name)
    assert user.throwaway(script, "--allow", site.name) == "42hello\n"


def test_unix_sockets_and_shared_memory(user, same):
    user.write("ipc.py", """
import asyncio, multiprocessing, socket, time
from multiprocessing import shared_memory

def scribble(name):
    block = shared_memory.SharedMemory(name)
    block.buf[:2] = b"hi"

if __name__ == "__main__":
    for address in "here.sock", f"\\0abstract-{time.time_ns()}":
        with socket.create_server(address, family=socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
            client.connect(address)
            client.send(b"unix")
            print(server.accept()[0].recv(4))
    context = multiprocessing.get_context("forkserver")
    block = shared_memory.SharedMemory(create=True, size=1 << 20)
    with context.Pool(2) as pool, context.Semaphore():
        pool.map(scribble, [block.name])
    print(bytes(block.buf[:2]), asyncio.run(asyncio.to_thread(abs, -1)))
    block.unlink()
""")  # fmt: skip
    same("python3 ipc.py", "b'unix'\nb'unix'\nb'hi' 1\n")
