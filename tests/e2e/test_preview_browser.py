"""A real Vite app, in a real browser."""

import json

import pytest

from browser import Browser

pytestmark = pytest.mark.only(files="layers", streams="pass")
MAIN = """
document.querySelector("h1").textContent = "first words";
import.meta.hot.accept();
"""


def test_vite_opens_through_its_link_and_reloads_live(user, repo, server):
    user.write("package.json", json.dumps({"type": "module", "scripts": {"dev": "vite"}}))
    user.write(
        "index.html", '<!doctype html><h1></h1><script type="module" src="/main.js"></script>'
    )
    user.write("main.js", MAIN)
    user.write("public/worker.js", "")
    dev, mate = server.person("dev"), server.person("mate", "owner")
    as_dev = {"PADDOCK_URL": server.url, "PADDOCK_TOKEN": dev.token}
    user.new("--name", "ws", "--setup", "command -v vite", env=as_dev)  # It is on the PATH already.
    preview = dev.post("/v1/workspaces/ws/preview", {"live": True})
    assert (preview["command"], preview["port"]) == ("npm run dev", 5173)
    link = preview["link"]

    with Browser(user) as browser:
        assert browser.visit("mate", link) == 401
        browser.sign_in("mate", mate)
        assert browser.visit("mate", link) == 403

        browser.sign_in("dev", dev)
        there = browser.run(
            "dev",
            f"""const connected = tab.waitForEvent("console", m => m.text() == "[vite] connected.");
            await tab.goto("{link}");
            await connected;
            await tab.getByText("first words").waitFor();
            await tab.evaluate("window.untouched = true");
            return tab.url()""",
        )
        assert there == f"http://{preview['preview_id']}.localhost:{server.port}/"

        dev.inside("ws", "sed -i s/first/second/ main.js", keep=True)
        browser.run("dev", "await tab.getByText('second words').waitFor()")
        assert browser.run("dev", "return tab.evaluate('window.untouched')")

        def attempt(script):
            return browser.run("dev", f"return tab.evaluate(() => {script}.catch(String))")

        assert "403" in attempt("navigator.serviceWorker.register('/worker.js')")
        assert "Failed" in attempt(f"fetch('{server.url}/v1/me', {{credentials: 'include'}})")
        assert browser.run("dev", "return tab.evaluate('document.cookie')") == ""

        assert browser.visit("dev", link) == 403
        assert browser.visit("mate", there) == 401

        own = user.paddock("preview", "ws").stdout.strip()
        assert browser.visit("operator", own) == 200
        browser.run("operator", "await tab.getByText('second words').waitFor()")
