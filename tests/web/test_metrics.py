import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.doubles.model import Call, Reply
from tests.support.waiting import wait_for


def scrape(site):
    response = site.http.get("/metrics", headers={"Authorization": "Bearer sesame"})
    assert response.status_code == 200, response.text
    return {
        (sample.name.removeprefix("deskbell_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


@pytest.mark.parametrize(("token", "status"), [("", 404), ("sesame", 401)])
def test_metrics_are_closed_without_the_token(site, token, status):
    site.set(DESKBELL_METRICS_TOKEN=token)
    site.start(consumer=False)
    for header in (b"", b"Bearer", b"Bearer sesam", b"Basic sesame", "Bearer sésame".encode()):
        assert site.http.get("/metrics", headers={"Authorization": header}).status_code == status


@pytest.mark.both_databases
def test_metrics_follow_the_site_and_outlast_erasure(desk, model):
    site = desk.site.amend(limits={"daily_usd": 3})
    site.set(DESKBELL_METRICS_TOKEN="sesame")
    visitor = site.start(consumer=False).visitor()
    visitor.send("Hello")
    waiting = {("consumers", "default"): 0, ("active_runs", "default", "queued"): 1, ("runs_total", "default"): 0}
    assert waiting.items() <= scrape(site).items()

    site.start_consumer()
    visitor.finish()
    visitor.request("PUT", f"/runs/{visitor.run_id}/rating", json={"rating": "down"})
    site.inside.store.handovers.request(visitor.id, "", "")
    model.script(Reply(calls=[Call("book", {"seats": 1})]))
    site.visitor().send("Book")
    wait_for(lambda: scrape(site)["active_runs", "default", "awaiting"])
    figures = scrape(site)
    for key in ("consumers", "conversations_total", "runs_total", "first_text_seconds_count"):
        assert figures[key, "default"] == 1
    assert figures["ratings", "down", "default"] == figures["todos", "handover"] == 1
    assert figures["failed_runs_total", "default"] == 0 < figures["first_text_seconds_sum", "default"]
    assert 0 < figures["spent_today_usd", "default"] < figures["daily_cap_usd", "default"] == 3
    assert figures["spent_today_tokens", "default"] == sum(model.tokens)

    assert visitor.request("DELETE", f"/conversations/{visitor.id}").status_code == 204
    assert scrape(site) == figures | {("todos", "handover"): 0}


def test_the_client_library_is_not_imported_before_a_scrape(site):
    site.set(DESKBELL_METRICS_TOKEN="sesame")
    code = "import sys, deskbell; deskbell.create_app(); assert 'prometheus_client' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=site.directory, check=True)
