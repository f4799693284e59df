"""Small packages, laid out as each package manager's registry has them."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from urllib.parse import urlsplit


def tarball(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


class Registries:
    """A site's pages. Each is a path's status and body, and perhaps its headers."""

    def __init__(self):
        self.pages = {}

    def publish_to_npm(self, base, name, version="1.0.0"):
        """A package that exports its own name, and has a program that prints it."""
        short = name.split("/")[-1]
        manifest = {"name": name, "version": version, "bin": {short: "cli.js"}}
        archive = tarball({
            "package/package.json": json.dumps(manifest),
            "package/index.js": f"module.exports = '{name}'",
            "package/cli.js": f"#!/usr/bin/env node\nconsole.log('{name}')",
        })  # fmt: skip
        link = f"{base}{name}/-/{short}-{version}.tgz"
        dist = {"tarball": link, "shasum": hashlib.sha1(archive).hexdigest(),
                "integrity": "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()}  # fmt: skip
        index = {
            "name": name,
            "dist-tags": {"latest": version},
            "versions": {version: manifest | {"dist": dist}},
        }
        self.pages[urlsplit(link).path] = (200, archive)
        self.pages[urlsplit(base + name).path] = (
            200,
            json.dumps(index).encode(),
            {"Content-Type": "application/json"},
        )

    def publish_to_python(self, base, name):
        """The same as a wheel, linked by its whole URL."""
        data, about = io.BytesIO(), f"{name}-1.0.dist-info"
        with zipfile.ZipFile(data, "w") as wheel:
            wheel.writestr(f"{name}.py", f"def main(): print('{name}')")
            wheel.writestr(
                f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
            )
            wheel.writestr(
                f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(
                f"{about}/entry_points.txt", f"[console_scripts]\n{name} = {name}:main\n"
            )
            wheel.writestr(f"{about}/RECORD", "")
        file = f"{name}-1.0-py3-none-any.whl"
        self.pages[urlsplit(f"{base}files/{file}").path] = (200, data.getvalue())
        page = f'<a href="{base}files/{file}">{file}</a>'.encode()
        self.pages[urlsplit(f"{base}simple/{name}/").path] = (
            200,
            page,
            {"Content-Type": "text/html"},
        )

    def publish_crate(self, base, name):
        """A crate whose WORD is its name. Returns its line for an index."""
        crate = tarball({
            f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n',
            f"{name}-1.0.0/src/lib.rs": f'pub const WORD: &str = "{name}";',
        })  # fmt: skip
        self.pages[f"{base}/{name}/1.0.0/download"] = (200, crate)
        entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}}
        return json.dumps(entry | {"cksum": hashlib.sha256(crate).hexdigest()})

    def publish_to_go(self, base, name):
        """The same as the module modules.test/NAME."""
        module, data = f"modules.test/{name}", io.BytesIO()
        manifest = f"module {module}\n"
        with zipfile.ZipFile(data, "w") as files:
            files.writestr(f"{module}@v1.0.0/go.mod", manifest)
            files.writestr(f"{module}@v1.0.0/a.go", f'package {name}\nconst Word = "{name}"\n')
        parts = {"info": b'{"Version": "v1.0.0"}', "mod": manifest.encode(), "zip": data.getvalue()}
        for kind, content in parts.items():
            self.pages[f"{base}/{module}/@v/v1.0.0.{kind}"] = (200, content)

    def publish_c_library(self, path, name):
        """The same as a header, which Meson can take as a subproject. Returns its digest."""
        archive = tarball({
            f"{name}/{name}.h": f'#define WORD "{name}"\n',
            f"{name}/meson.build": f"project('{name}')\ndep = declare_dependency(include_directories: '.')\n",
        })  # fmt: skip
        self.pages[path] = (200, archive)
        return hashlib.sha256(archive).hexdigest()
