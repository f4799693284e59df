"""What `make install` puts beside the programs, and the version that all of it has."""

import json
import re

import yaml

from debian import output
from manual import TOP, pages


def words(text):
    return " ".join(text.replace("`", "").split())


def test_each_command_has_a_sound_page_with_all_of_its_help(user, installation, version):
    folder = installation.bin.parent / "share/man/man1"
    assert user.sh(f"mandoc -T lint -W warning {folder}/* 2>&1") == ""

    def page(name):
        text = output("mandoc", "-T", "ascii", "-O", "width=500", folder / f"{name}.1")
        return words(re.sub(".\b", "", text))

    listed = user.paddock("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    commands = dict(line.split(None, 1) for line in listed.splitlines())
    programs = {program.name for program in installation.bin.iterdir()}
    assert {path.stem for path in folder.iterdir()} == programs | {f"paddock-{c}" for c in commands}
    overview = page("paddock")
    assert f"Paddock {version}" in overview and "PADDOCK_HOME" in overview
    for command, summary in commands.items():
        assert f"paddock-{command}(1) {words(summary)}" in overview
        text = page(f"paddock-{command}")
        said = re.sub(r"(?m)^(Usage|Options|Example):", "", user.paddock(command, "--help").stdout)
        assert not [line for line in said.splitlines() if words(line) not in text]


def test_there_is_one_version(user, installation, version):
    def read(path):
        return (TOP / path).read_text()

    lock = json.loads(read("web/package-lock.json"))
    [image] = yaml.safe_load(read("packaging/kubernetes/kustomization.yaml"))["images"]
    library = installation.bin.parent / "lib"
    found = {
        "the program": user.paddock("--version").stdout.split()[1],
        "pkg-config": output(
            "pkg-config", "--modversion", library / "pkgconfig/paddock.pc"
        ).strip(),
        "the library": (library / "libpaddock.so").resolve().name.removeprefix("libpaddock.so."),
        "the web app": json.loads(read("web/package.json"))["version"],
        "its lock file": lock["version"],
        "that file's first package": lock["packages"][""]["version"],
        "the manifests": image["newTag"],
    }
    for page in pages():
        mentions = re.findall(r"(?i)\bpaddock[ _:/-]v?(\d+\.\d+\.\d+)", read(page))
        found |= {f"{page} ({mention})": mention for mention in mentions}
    assert found == dict.fromkeys(found, version)
