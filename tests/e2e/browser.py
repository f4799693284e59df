"""Headless Chromium, through Playwright."""

import json
import shutil
import subprocess
from pathlib import Path

from driver import PATIENCE


class Browser:
    def __init__(self, user):
        self.user = user

    def __enter__(self):
        self.user.write("../browser.mjs", Path(__file__).with_name("browser.mjs").read_text())
        modules = self.user.installation.agents.parent / "lib/node_modules"
        argv = ["node", self.user.home / "browser.mjs", modules, shutil.which("chromium")]
        self.process = self.user.start(*argv, stdin=subprocess.PIPE, stderr=None)
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait(PATIENCE)

    def run(self, person, script):
        """Runs JavaScript in which `tab` is that person's Playwright page, and gives its result."""
        whole = f"const tab = await page({json.dumps(person)}); {script}"
        self.process.stdin.write(json.dumps(whole).encode() + b"\n")
        self.process.stdin.flush()
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def visit(self, person, url):
        """The status of the page at which that ends."""
        return self.run(person, f"return (await tab.goto({json.dumps(url)})).status()")

    def sign_in(self, person, client):
        self.visit(person, client.post("/v1/links")["link"])
        self.run(person, "await tab.click('button'); await tab.getByLabel('Sign out').waitFor()")
