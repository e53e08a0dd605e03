import re

import pytest

from deskbell import create_app
from tests.support.site import ADMIN_PASSWORD


@pytest.fixture
def client(site):
    return create_app(site.theme().inside).test_client()


def token(client):
    return re.search(r'name="csrf_token" value="(.+?)"', client.get("/admin/login", follow_redirects=True).text)[1]


def log_in(client):
    form = {"username": "admin", "password": ADMIN_PASSWORD, "csrf_token": token(client)}
    return client.post("/admin/login", data=form)


def test_the_chosen_language_outlasts_logging_out_and_in(client):
    log_in(client)
    client.post("/admin/language", data={"language": "de", "csrf_token": token(client)})
    client.post("/admin/logout", data={"csrf_token": token(client)})
    assert "Anmelden" in client.get("/admin/login").text
    log_in(client)
    assert "Abmelden" in client.get("/admin").text


def test_logging_in_leads_to_the_page_that_was_asked_for(client):
    client.get("/admin/settings/default/history?from=3", headers={"Accept": "text/html,*/*;q=0.8"})
    client.get("/admin/inbox", headers={"Accept": "*/*"})  # a script's request is no page to return to
    assert log_in(client).location == "/admin/settings/default/history?from=3"


def test_a_stranger_cannot_send_a_large_form(client):
    assert client.post("/admin/login", data={"password": "x" * 100_000}).status_code == 413
