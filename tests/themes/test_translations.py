"""Texts by language in conf.json."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskbell.themes import parse_theme


def parse(**chatbot):
    return parse_theme("bot", {"languages": ["de", "en"], **chatbot}, "conf.json")


@pytest.mark.parametrize(
    "strings",
    [
        {"send": {"de": "Los", "en": "Go"}, "no": {"de": "Nö"}, "stop": "Halt"},
        {"de": {"send": "Los", "no": "Nö"}, "EN": {"send": "Go"}, "stop": "Halt"},
        {"send": "Go", "de": {"send": "Los", "no": "Nö"}, "stop": "Halt"},
    ],
)
def test_strings_are_grouped_either_way(strings):
    theme, faults = parse(widget={"strings": strings})
    assert faults == []
    assert theme.in_language("de-AT").widget["strings"] == {"send": "Los", "no": "Nö", "stop": "Halt"}
    assert theme.in_language("en").widget["strings"] == {"send": "Go", "stop": "Halt"}


def test_a_missing_or_stray_language_is_a_warning_and_the_default_stands_in():
    theme, faults = parse(greeting={"de": "Hallo", "eng": "Hello"})
    assert [(fault.severity, fault.place) for fault in faults] == [
        ("warning", "chatbot.greeting.eng"),
        ("warning", "chatbot.greeting"),
    ]
    assert (theme.language, theme.in_language("en").greeting) == ("de", "Hallo")


def test_choosing_a_language_leaves_that_of_the_sites_pages():
    english = parse(instructions={"de": "Kurz.", "en": "Be brief."})[0].in_language("en")
    assert (english.language, english.visitor_language, english.instructions) == ("de", "en", "Be brief.")


def test_an_edit_changes_one_language_but_shared_instructions_for_all(site):
    site.theme(languages=["de", "en"], greeting="Hi", instructions="Old", starters={"de": ["A"], "en": ["B"]})
    edited = site.inside.published_theme(
        "default", edits={"greeting": "Hallo", "starters:en": [], "instructions": "New"}
    )
    texts = [(each.greeting, each.starters, each.instructions) for each in map(edited.in_language, ("de", "en"))]
    assert texts == [("Hallo", ("A",), "New"), ("Hi", (), "New")]


VALUES = st.recursive(
    st.none() | st.integers(0, 1) | st.sampled_from(["", "de", "Text"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["de", "en", "no", "send", ""]), inner),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(["title", "starters", "languages", "strings", "label", "name", "schema"]), VALUES)
def test_any_value_gives_a_fault_or_plain_texts(key, value):
    theme, faults = parse(
        **{
            "strings": {"widget": {"strings": value}},
            "label": {"extend_responses_tools": [{"name": "a", "label": value}]},
            "name": {"extend_tools": [{"name": value, "function": {"name": "a"}}]},
            "schema": {"extend_responses_tools": [{"name": "a", "parameters": {"type": "object", "title": value}}]},
        }.get(key, {key: value})
    )
    assert theme or faults
    for own in map(theme.in_language, theme.languages) if theme else ():
        tools = [text for tool in own.tools.values() for text in (tool.label, tool.parameters.get("title", ""))]
        texts = [own.title, *own.starters, *own.widget.get("strings", {}).values(), *tools]
        assert all(isinstance(text, str) for text in texts)
