import re

import pytest

from deskbell import create_app
from tests.support.site import ADMIN_PASSWORD

OPEN = {"admin.login", "admin.static"}
PUBLIC = re.compile(r"(api|widget)\.\w+|health|conf_schema|metrics")


@pytest.fixture
def client(site):
    return create_app(site.theme().inside).test_client()


def token(client):
    return re.search(r'name="csrf_token" value="(.+?)"', client.get("/admin/login", follow_redirects=True).text)[1]


def log_in(client):
    form = {"username": "admin", "password": ADMIN_PASSWORD, "csrf_token": token(client)}
    return client.post("/admin/login", data=form)


def closed_routes(app):
    """Each method and address in the route map, unless it is known to be public."""
    addresses = app.url_map.bind("localhost")
    for rule in app.url_map.iter_rules():
        if rule.endpoint in OPEN or (PUBLIC.fullmatch(rule.endpoint) and not rule.rule.startswith("/admin")):
            continue
        path = re.sub(r"<any\(\W*(\w+).*?>", r"\1", rule.rule)
        path = re.sub(r"<.+?>", "1", path)
        for method in rule.methods - {"OPTIONS"}:
            assert addresses.match(path, method, return_rule=True)[0] is rule
        yield from ((method, path) for method in rule.methods)


def test_every_route_is_public_by_name_or_needs_a_login(client):
    routes, csrf_token = list(closed_routes(client.application)), token(client)
    assert {("POST", "/admin/settings/1/history/1"), ("GET", "/admin/preview/api/v1/runs/1/events")} <= set(routes)
    for method, path in routes:
        response = client.open(path, method=method, data={"csrf_token": csrf_token})
        assert (response.status_code, response.location) == (303, "/admin/login"), path
        assert client.open(path, method=method, headers={"X-CSRFToken": csrf_token}).status_code == 401, path


def test_every_change_needs_the_csrf_token(client):
    log_in(client)
    changes = [route for route in closed_routes(client.application) if route[0] not in ("GET", "HEAD", "OPTIONS")]
    assert len(changes) > 10
    for method, path in changes:
        assert "This form has expired" in client.open(path, method=method).text, path
        assert client.open(path, method=method, headers={"X-CSRFToken": "wrong"}).status_code == 401, path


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
