"""Drives `sqlite-tidy review`, as it is installed."""

import json
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

from playwright.sync_api import expect

from support.hosts import PROGRAMS

expect.set_options(timeout=30_000)


class Served:
    """A running server, on a free port of the loopback address."""

    def __init__(self, path, *flags):
        command = [PROGRAMS / "sqlite-tidy", "review", path, "--json", "--port", "0", "--timeout", "0.3", *flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        line = self.process.stdout.readline()
        assert '"url"' in line, line + self.process.stderr.read()
        self.url = json.loads(line)["url"]
        self.address = urlsplit(self.url)

    def send(self, method, path, body=None, **headers):
        connection = HTTPConnection(self.address.netloc, timeout=60)
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def ask(self, action, **request):
        """What the page's own script would get."""
        path, origin = f"{self.address.path}api/{action}", f"http://{self.address.netloc}"
        return json.loads(self.send("POST", path, json.dumps(request), Origin=origin).body)

    def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
            _, errors = self.process.communicate(timeout=60)
            assert (self.process.returncode, errors) == (0, "")


def button(scope, name):
    return scope.get_by_role("button", name=name)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def go(page, screen):
    page.get_by_role("navigation").get_by_role("link", name=screen).click()


def preview(page, opener="Preview"):
    """Opens a preview, and returns its dialog once it is worked out."""
    button(page, opener).click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("status")).to_have_count(0)
    return dialog


def apply(page):
    """Applies the open preview, waits for the screen to be read again, and returns what the page says of it."""
    page.locator("dialog .danger").click()
    expect(page.locator("dialog, .loading")).to_have_count(0)
    return page.inner_text("#notice")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
