import httpx2
import pytest

from deskbell.records.account import Account
from deskbell.service.team import accounts
from tests.support.site import ADMIN_PASSWORD


class Editor:
    """A logged-in client of the backend, over HTTP."""

    def __init__(self, site, name="admin", password=ADMIN_PASSWORD, http=None):
        self.http = http or httpx2.Client(base_url=site.url, trust_env=False, timeout=90)
        self.login = self.post("/login", username=name, password=password)

    @property
    def is_inside(self):
        return self.get("/account").url.path == "/admin/account"

    def get(self, path, **options):
        return self.http.get(f"/admin{path}", follow_redirects=True, **options)

    def post(self, path, **form):
        token = self.get("/token").json()["token"]
        return self.http.post(f"/admin{path}", data={"csrf_token": token, **form}, follow_redirects=True)


@pytest.fixture
def log_in(site):
    """Call it once the site has started: with a page for Chromium, or without for plain HTTP."""

    def log_in(page=None, name="admin", password=ADMIN_PASSWORD, apart=False):
        if page is None:
            return Editor(site, name, password, site.http if name == "admin" and not apart else None)
        page.goto(f"{site.url}/admin")
        page.locator("#username").fill(name)
        page.locator("#password").fill(password)
        page.keyboard.press("Enter")
        page.locator(".bar nav").wait_for()
        return page

    return log_in


@pytest.fixture
def hire(site):
    """Makes an account whose password is the admin's."""

    def hire(name, role="agent", **keys):
        accounts.ensure_first_admin(site.inside)
        password_hash = site.inside.store.accounts.get("admin").password_hash
        accounts.add(site.inside, "admin", Account(name, role, password_hash=password_hash, **keys))

    return hire
