from xml.etree import ElementTree

import pytest

from deskbell.experiments.summary import wilson
from tests.doubles.model import Reply

HOSTILE = '=1+1 <img src=x onerror="document.title=1"> \x1b[2J]]>'


def test_intervals_are_wilsons():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_a_spreadsheet_that_splits_at_semicolons_finds_no_formula(lab, model):
    model.script(Reply("a;=1+1"))
    lab.write(prompt="Hi").run()
    assert lab.rows()[0]["answer"] == "a;'=1+1"


def test_reports_show_variants_and_changes_and_keep_answers_as_text(lab, model, page):
    cases = [{"name": "greeting", "checks": [{"contains": "Hello"}]}, {"name": "anything"}]
    variants = [{"name": name, "ai_config": {"model": name}} for name in ("old", "new")]
    assert lab.write(prompt="Hi", cases=cases, variants=variants).run().exit_code == 0
    model.respond = lambda request: Reply(HOSTILE if request.body["model"] == "new" else "Hello.")
    result = lab.run()
    assert result.exit_code == 3 and "Now worse: greeting, new (1/1 → 0/1)" in result.output
    assert [row["answer"] for row in lab.rows("001")] == ["Hello."] * 4
    assert [row["answer"] for row in lab.rows("002")] == ["Hello.", f"'{HOSTILE}"] * 2
    suites = ElementTree.parse(lab.folder("002") / "junit.xml").getroot()
    assert [(suite.get("name"), len(suite.findall("*/failure"))) for suite in suites] == [("old", 0), ("new", 1)]

    page.goto((lab.folder("002") / "report.html").as_uri())
    old, new = page.locator(".case").first.locator(".cell").all()
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    assert new.locator(".answer").first.text_content() == HOSTILE and not page.locator("img").count()
    assert "worse greeting, new: 1/1 → 0/1" in page.locator("#changes").inner_text()
    assert "1/2 · 9% to 91%" in page.locator("figure").first.inner_text()
    page.get_by_label("Only those with a failure").check()
    assert page.locator(".case:visible h3").all_inner_texts() == ["greeting"]
