"""Headless Chromium, through Playwright."""

import json
import shutil

from driver import PATIENCE
from node import Node


class Browser:
    def __init__(self, user):
        self.user = user

    def __enter__(self):
        self.node = Node(self.user, "browser.mjs", shutil.which("chromium"), stderr=None)
        return self

    def __exit__(self, *_):
        self.node.process.stdin.close()
        self.node.process.wait(PATIENCE)

    def run(self, person, script):
        """Runs JavaScript in which `tab` is that person's Playwright page, and gives its result."""
        return self.node.run(f"const tab = await page({json.dumps(person)}); {script}")

    def visit(self, person, url):
        """The status of the page at which that ends."""
        return self.run(person, f"return (await tab.goto({json.dumps(url)})).status()")

    def sign_in(self, person, client):
        self.visit(person, client.post("/v1/links")["link"])
        self.run(person, "await tab.click('button'); await tab.getByLabel('Sign out').waitFor()")
