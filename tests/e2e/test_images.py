"""Images, made of the real busybox. The standard image needs the registries: see tests/online."""

import hashlib
import json
import platform
import re
import subprocess
import tarfile

import pytest

from images import bash_and_libraries, bring, tar
from scripted_model import Reply, bash

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


def run(user, script, *flags, image="small", **options):
    return user.paddock(
        "run", "--empty", "--image", image, *flags, "--", "sh", "-ec", script, **options
    ).stdout


@pytest.mark.also_root
@pytest.mark.also_copied
def test_a_sandbox_starts_from_an_imported_root_and_changes_only_its_own(user, repo, base, site):
    user.write(user.home / "root.tar.gz", tar(base, "w:gz"))
    user.paddock("image", "import", "small", user.home / "root.tar.gz")
    user.new("--name", "ws", "--image", "small", "--allow", site.name)

    def inside(script, *flags):
        return user.paddock("exec", "ws", *flags, "--", "sh", "-ec", script).stdout

    script = f"id | cut -d' ' -f1,2; stat -c %a /bin/sh; wget -qO- http://{site.name}/; cat docs/guide.md; test ! -e /usr/bin/git"
    assert inside(script) == "uid=1000(sandbox) gid=1000(sandbox)\n755\nhello\nguide\n"
    inside("echo two > /opt/app/version; mv /opt/app /app; echo new > new", "--keep")
    assert "Read-only" in inside("! echo x 2>&1 > /etc/claude-code/managed-settings.json")
    user.paddock("engine", "stop")
    assert inside("cat /app/version") == "two\n" and run(user, "cat /opt/app/version") == "one\n"
    assert user.draft("ws") == {"new": "added"} and user.json("status")["image"] == "small"


def container_image(base, layout):
    second = {
        "opt/app/newer": "",
        "opt/app/.wh..wh..opq": "",
        "etc/.wh.passwd": "",
        "bin/added": "",
        "\u00e9": "",
    }
    layers = [tar(base, "w:gz"), subprocess.check_output(["zstd"], input=tar(second))]
    config = json.dumps(
        {"architecture": ARCHITECTURE, "config": {"Env": ["PATH=/bin", "FROM=image"]}}
    ).encode()
    if layout == "docker":
        manifest = [{"Config": "c.json", "Layers": ["1/layer.tar", "2/layer.tar"]}]
        return tar(
            {
                "1/layer.tar": layers[0],
                "2/layer.tar": layers[1],
                "c.json": config,
                "manifest.json": json.dumps(manifest),
            }
        )
    files = {"oci-layout": "{}"}

    def blob(content):
        content = json.dumps(content).encode() if isinstance(content, dict) else content
        digest = hashlib.sha256(content).hexdigest()
        files[f"blobs/sha256/{digest}"] = content
        return {"digest": f"sha256:{digest}"}

    ours = blob({"config": blob(config), "layers": [blob(layer) for layer in layers]})
    foreign = blob({"config": blob({}), "layers": []}) | {"platform": {"architecture": "s390x"}}
    index = blob({"manifests": [foreign, ours | {"platform": {"architecture": ARCHITECTURE}}]})
    return tar(files | {"index.json": json.dumps({"manifests": [index]})})


@pytest.mark.parametrize("layout", ["docker", "oci"])
def test_a_container_image_has_its_layers_and_variables(user, base, layout):
    bring(user, container_image(base, layout))
    script = "echo $FROM; ls /opt/app /usr/bin/added /\u00e9; grep -c . /etc/passwd"
    assert run(user, script).split() == [
        "image",
        "/usr/bin/added",
        "/\u00e9",
        "/opt/app:",
        "newer",
        "1",
    ]


@pytest.mark.also_root
def test_an_archive_reaches_nothing_outside_its_root(user, base):
    user.write(user.home / "private/passwd", "host-secret\n")
    private = str(user.home / "private")
    entries = {name: content for name, content in base.items() if not name.startswith("etc/")} | {
        private.lstrip("/"): (tarfile.DIRTYPE, ""),
        "../" * 20 + f"{private}/planted": "x",
        "link": (tarfile.SYMTYPE, private),
        "link/through": "x",
        "stolen": (tarfile.LNKTYPE, f"{private}/passwd"),
        "etc/passwd": (tarfile.SYMTYPE, f"{private}/passwd"),
    }
    bring(user, tar(entries))
    assert user.sh(f"ls {user.state}/images/*/root{private}") == "planted\nthrough\n"
    assert "host-secret" not in run(user, "cat /etc/passwd; test ! -e /stolen")
    assert user.sh(f"ls {private}") == "passwd\n"


def test_what_is_no_image_is_refused_and_leaves_nothing(user, base):
    whole = tar(base, "w:gz")
    for archive, said in [
        (b"just some text " * 100, "not a whole tar archive"),
        (whole[: len(whole) // 2], "cut short"),
        (tar({"bin/a": "", "etc/b": ""})[:512], "cut short"),
        (tar({"notes.txt": ""}), "no root file system"),
        (tar({"manifest.json": '[{"Layers": ["gone.tar"]}]'}), "layer 1 is missing"),
    ]:
        assert said in user.refused("image", "import", "bad", "-", input=archive)
    assert "is a folder" in user.refused("image", "import", "bad", ".", status=2)
    assert "`paddock image build` makes it" in user.refused("new", "--empty", "--image", "standard")
    assert user.json("image", "ls") == [] and user.json("ls") == []


@pytest.mark.also_root
def test_only_a_build_is_root_inside(user, base, site):
    bring(user, tar(base))
    steps = [
        f"id -u > /built; chown 5:6 /built; wget -qO- http://{site.name}/ >> /built",
        "chmod 0 /built; echo twice >> /built; mkdir -p ~; touch ~/kept",
    ]
    user.paddock(
        "image",
        "build",
        "more",
        "--from",
        "small",
        "--allow",
        site.name,
        *(f"--setup={step}" for step in steps),
    )
    assert run(user, "cat /built /root/kept; id -u", image="more") == "0\nhello\ntwice\n1000\n"
    run(user, "test ! -e /built")

    said = user.paddock(
        "image", "build", "more", "--from", "small", "--setup", "echo oops; exit 3", status=1
    ).stderr
    assert "oops\n" in said and "ended with status 3" in said
    assert run(user, "grep -c . /built", image="more") == "3\n"


def test_a_workspace_keeps_its_image_when_the_name_moves_on(user, base):
    bring(user, tar(base))
    user.configure(sandbox={"image": "small"})
    user.new("--empty", "--name", "ws")
    assert "in use by ws" in user.refused("image", "rm", "small")
    bring(user, tar(base | {"opt/app/version": "two\n"}))
    user.paddock("engine", "stop")
    assert user.paddock("exec", "ws", "--", "cat", "/opt/app/version").stdout == "one\n"
    assert run(user, "cat /opt/app/version") == "two\n"
    assert re.search(r"\(replaced\).* ws\nsmall", user.paddock("image", "ls").stdout)

    user.paddock("rm", "ws")
    user.paddock("engine", "stop")
    user.paddock("image", "rm", "small")
    assert user.json("image", "ls") == [] and user.sh(f"ls {user.state}/images") == ""


def test_an_images_own_package_manager_names_its_mirror(user, base, site):
    said = bring(
        user, tar(base | {"usr/bin/npm": f"#!/bin/sh\necho http://{site.name}/npm/"})
    ).stdout
    assert f"can reach them: http://{site.name}\n" in said
    assert run(user, f"wget -qO- http://{site.name}/") == "hello\n"
    user.throwaway(f"! getent hosts {site.name}", "--empty")


def test_the_callers_agent_works_in_an_image(user, repo, base, model):
    bring(user, tar(base | bash_and_libraries(user.installation.agents / "claude")))
    model.script["Go"] = [bash("cat /opt/app/version > seen"), bash("sh -c env"), Reply("Done.")]
    user.paddock("agent", "--name", "ws", "--image", "small", "Go")
    assert "+one" in user.paddock("diff").stdout and len(user.notes("ws", "policy.blocked")) == 1
