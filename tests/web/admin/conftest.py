import re

import httpx2
import pytest

from tests.support.site import ADMIN_PASSWORD


class Editor:
    """A logged-in client of the backend, over HTTP."""

    def __init__(self, site, name="admin"):
        self.http = site.http if name == "admin" else httpx2.Client(base_url=site.url, trust_env=False, timeout=30)
        self.post("/login", username=name, password=ADMIN_PASSWORD)

    def get(self, path, **options):
        return self.http.get(f"/admin{path}", follow_redirects=True, **options)

    def post(self, path, **form):
        token = re.search(r'name="csrf_token" value="([^"]+)"', self.get("/login").text)[1]
        return self.http.post(f"/admin{path}", data={"csrf_token": token, **form}, follow_redirects=True)


@pytest.fixture
def log_in(site):
    """Call it once the site has started: with a page for Chromium, or without for plain HTTP."""

    def log_in(page=None, name="admin"):
        if page is None:
            return Editor(site, name)
        page.goto(f"{site.url}/admin")
        page.locator("#username").fill(name)
        page.locator("#password").fill(ADMIN_PASSWORD)
        page.keyboard.press("Enter")
        page.locator(".bar nav").wait_for()
        return page

    return log_in
