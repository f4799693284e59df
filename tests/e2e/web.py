"""Uses the web app as a person would: by the roles and the names of what is on the page."""

import base64
import contextlib
import json
import re
from json import dumps as js
from pathlib import Path

import pytest

from server import Server

SIZES = {"": {"width": 1280, "height": 860}, "-phone": {"width": 375, "height": 740}}
ALL_LOOKS = [(theme, size) for size in SIZES for theme in ("light", "dark")]
QUICK_LOOKS = [("light", ""), ("dark", "-phone")]

AUDIT = """
if (!await tab.evaluate("window.axe")) await tab.evaluate(load("axe-core").source);
return tab.evaluate(async () => {
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const { violations } = await axe.run({ preload: false, resultTypes: ["violations"] });
  const boxes = [document.documentElement, ...document.querySelectorAll("main, .scroller, dialog")];
  return [
    ...violations
      .filter(({ impact }) => ["serious", "critical"].includes(impact))
      .map(({ id, nodes: [first] }) => `${id}: ${first.html} ${first.failureSummary}`),
    ...boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => `too wide: ${box.tagName}`),
  ];
})"""


class Tab:
    """One person's browser. A dialog that is open is all that they can reach."""

    def __init__(self, web, name, origin):
        self.web, self.name, self.origin = web, name, origin
        self.excused = []

    def run(self, script):
        scope = "const top = await tab.locator('dialog').count() ? tab.locator('dialog') : tab;"
        try:
            return self.web.browser.run(self.name, scope + script)
        except AssertionError as error:
            shown = self.web.browser.run(
                self.name, "return [await tab.innerText('body'), tab.complaints]"
            )
            pytest.fail(f"{error}\n{self.name} sees:\n{shown[0]}\n{shown[1]}")

    def open(self, path):
        self.run(f"await tab.goto({js(self.origin + path)})")

    def reload(self):
        self.run("await tab.reload()")

    def press(self, name, role="button"):
        self.run(
            f"await top.getByRole({js(role)}, {{name: {js(name)}, exact: true}}).last().click()"
        )

    def follow(self, name):
        starts = js(f"^{re.escape(name)}")
        self.run(f"await top.getByRole('link', {{name: new RegExp({starts})}}).first().click()")

    def confirm(self, verb):
        """Sends a dialog's form, and waits for the dialog to close."""
        self.press(verb)
        self.await_count("dialog", 0)

    def fill(self, label, text):
        self.run(f"await top.getByLabel({js(label)}, {{exact: true}}).fill({js(text)})")

    def choose(self, label, value):
        self.run(f"await top.getByLabel({js(label)}, {{exact: true}}).selectOption({js(value)})")

    def keys(self, *keys):
        self.run(f"for (const key of {js(keys)}) await tab.keyboard.press(key)")

    def say(self, message):
        self.fill("Message", message)
        self.press("Send")
        self.run(
            "await tab.waitForFunction(() => !document.querySelector('.composer textarea').value)"
        )

    def see(self, text, within="body"):
        found = f"tab.locator({js(within)}).getByText({js(text)}).and(tab.locator(':visible:not(.unseen)'))"
        self.run(f"await {found}.first().waitFor()")

    def miss(self, text):
        self.run(f"await tab.getByText({js(text)}).first().waitFor({{state: 'detached'}})")

    def texts(self, selector):
        return self.run(f"return tab.locator({js(selector)}).allInnerTexts()")

    def count(self, selector):
        return self.run(f"return tab.locator({js(selector)}).count()")

    def await_count(self, selector, count):
        test = "([selector, count]) => document.querySelectorAll(selector).length === count"
        self.run(f"await tab.waitForFunction({test}, {js([selector, count])})")

    def controls(self):
        """The names of all that can be pressed or typed into, outside the top bar."""
        name = "(all) => all.map((each) => each.ariaLabel ?? each.innerText.trim())"
        return set(
            self.run(f"return tab.locator('main :is(button, input, textarea)').evaluateAll({name})")
        )

    def look(self, view):
        """Holds the page to axe and to its width, in both themes and at both sizes."""
        self.await_count(".loading", 0)
        for theme, size in self.web.looks:
            self.resize(theme, size)
            if self.web.screenshots:
                picture = self.run("return (await tab.screenshot()).toString('base64')")
                (self.web.screenshots / f"{view}-{theme}{size}.png").write_bytes(
                    base64.b64decode(picture)
                )
            faults = self.run(AUDIT)
            assert not faults, "\n".join([f"{view}-{theme}{size}", *faults])
        self.resize("light", "")

    def resize(self, theme, size):
        self.run(
            f"await tab.emulateMedia({{colorScheme: {js(theme)}}});"
            f"await tab.setViewportSize({js(SIZES[size])})"
        )

    def excuse(self, pattern):
        """Chromium logs each request that fails, even one that a test has made fail."""
        self.excused.append(pattern)

    def finish(self):
        complaints, requested = self.run(
            "await tab.close(); return [tab.complaints, tab.requested]"
        )
        faults = [each for each in complaints if not any(re.search(p, each) for p in self.excused)]
        faults += [url for url in requested if not url.startswith(self.origin + "/")]
        assert not faults, f"{self.name}: {faults}"


class Web:
    def __init__(self, browser, config):
        self.browser, self.tabs = browser, []
        folder = config.getoption("screenshots")
        self.screenshots = folder and Path(folder)
        self.looks = ALL_LOOKS if config.getoption("full") else QUICK_LOOKS
        if folder:
            self.screenshots.mkdir(parents=True, exist_ok=True)

    def finish(self):
        """Shows that no page has logged an error, or asked another host for anything."""
        while self.tabs:
            self.tabs.pop().finish()

    @contextlib.contextmanager
    def server(self):
        """One that outlasts the pages, for a test that must change the settings first."""
        with Server(self.browser.user) as server:
            yield server
            self.finish()

    def tab(self, server, name):
        self.tabs.append(Tab(self, name, server.url))
        self.tabs[-1].resize("light", "")
        return self.tabs[-1]

    def sign_in(self, client, path="/"):
        tab = self.tab(client.server, client.get("/v1/me")["user"])
        cookie = client.server.browser(client).headers["Cookie"].split("=")
        given = json.dumps([{"name": cookie[0], "value": cookie[1], "url": client.server.url}])
        tab.run(f"await tab.context().addCookies({given})")
        tab.open(path)
        return tab
