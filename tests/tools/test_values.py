"""Dates, times, numbers and choices as a confirmation gets them."""

import pytest

from deskbell.records.theme import Tool
from deskbell.tools.confirmation import describe_arguments


def describe(schema, value, **others):
    tool = Tool("book", parameters={"type": "object", "properties": {"it": schema}})
    return describe_arguments(tool, {"it": value, **others}, "Europe/Berlin")[0]


@pytest.mark.parametrize(
    ("kind", "sent", "shown"),
    [
        ("date-time", "2027-07-08T22:30:00Z", "2027-07-09T00:30:00"),
        ("date-time", "2027-01-08t19:30:15.5+01:00", "2027-01-08T19:30:15"),
        ("date-time", "9999-12-31T23:59:59Z", None),
        ("time", "17:30:00Z", "2027-07-08T19:30:00"),
        ("time", "19:30:00+02:00", "2027-07-08T19:30:00"),
        ("time", "23:30:00Z", None),
        ("date", "2027-01-08", "2027-01-08T00:00:00"),
        ("email", "2027-01-08", None),
    ],
)
def test_times_are_those_of_the_themes_zone_or_stay_as_sent(kind, sent, shown):
    row = describe({"format": kind}, sent, day="2027-07-08")
    assert (row["value"], row.get("parts")) == (sent, shown and [{"kind": kind, "value": shown}])


@pytest.mark.parametrize(("value", "shown"), [("a", "Aisle"), (1, "One"), ("b", "b"), ("other", "other")])
def test_a_choice_is_shown_by_its_label_unless_two_share_it(value, shown):
    titles = {"a": "Aisle", 1: "One", "b": "Twin", "c": "Twin"}
    schema = {"oneOf": [{"const": const, "title": title} for const, title in titles.items()]}
    assert describe(schema, value) == {"label": "It", "value": shown}
