import re

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskbell.themes import conf_schema, parse_theme
from tests.support.mcp import entry
from tests.support.site import tool

SHOP = {"url": "https://shop.example.org/mcp"}


def errors(tools=(), server=SHOP, **chatbot):
    _, faults = parse_theme("", {"extend_tools": list(tools), "mcp_servers": {"shop": server}, **chatbot}, "conf.json")
    return "\n".join(str(fault) for fault in faults if fault.severity == "error")


@pytest.mark.parametrize("key", ["extend_tools", "extend_responses_tools"])
def test_either_list_takes_both_kinds(key):
    typed = {"type": "python", "name": "cancel", "label": {"en": "Cancel", "de": "Storno"}, "preview": "describe"}
    chatbot = {"languages": ["en", "de"], "mcp_servers": {"shop": SHOP}, key: [typed, entry(read_only=True)]}
    jsonschema.validate({"chatbot": chatbot}, conf_schema())
    theme, faults = parse_theme("", chatbot, "conf.json")
    cancel, book = theme.in_language("de").tools.values()
    assert (faults, cancel.label, cancel.confirm, book.idempotent) == ([], "Storno", True, True)


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ({"command": "npx", "args": ["-y", "x"]}, "as one list"),
        ({"command": ["x"], "env": {"TOKEN": "sk-secret"}}, "list their names"),
        ({"command": ["x"], "env": ["TOKEN=sk-secret"]}, "only its name"),
        (SHOP | {"headers": {"Authorization": "sk-secret"}}, "api_key_env"),
        (SHOP | {"api_key_env": "sk-secret"}, "only its name"),
        (SHOP | {"send_identiy": True}, 'Did you mean "send_identity"?'),
        (SHOP | {"command": ["x"]}, "exactly one"),
        ({"command": []}, "exactly one"),
        ({"url": "shop.example.org"}, "full address"),
        ("https://shop.example.org/mcp", "is an object"),
    ],
)
def test_a_wrong_server_is_explained_without_repeating_a_secret(server, words):
    assert words in errors(server=server)
    assert "sk-secret" not in errors(server=server)


@pytest.mark.parametrize(
    ("tools", "words"),
    [
        ([entry(server="shopp")], 'Did you mean "shop"?'),
        ([{"type": "mcp", "name": "book"}], 'needs a "server"'),
        ([entry(confrim=True)], 'Did you mean "confirm"?'),
        ([entry(parameters={})], "the implementation supplies them"),
        ([entry("a.b"), entry("a_b")], '"alias"'),
        ([entry(alias="a.b")], "illegal"),
        ([entry(), entry(alias="again")], "the same tool of the same server"),
        ([tool("book-room", preview="book_room")], "would run before anyone is asked"),
        ([entry(alias=3)], "wrong kind"),
        ([{"type": "python", "name": "a.b"}], "illegal"),
        ([{"type": "python", "name": "a", "server": "shop"}], 'Only an entry of the type "mcp"'),
        ([{"type": "python", "function": {"name": "a"}}], "in the entry itself"),
        ([{"type": "python", "name": "a", "preview": True}], "wrong kind"),
    ],
)
def test_a_wrong_entry_is_explained(tools, words):
    assert words in errors(tools)


def test_the_lists_may_not_give_one_name_two_implementations():
    assert "another type or server" in errors([tool("book")], extend_responses_tools=[entry()])


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=140) | st.sampled_from(["shop", "book"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["en", "day"]), inner, max_size=2),
    max_leaves=4,
)
ENTRY_KEYS = st.sampled_from(["name", "server", "alias", "titles", "label", "preview", "strict", "timeout", "function"])
SERVER_KEYS = st.sampled_from(["command", "env", "url", "api_key_env", "send_identity"])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(ENTRY_KEYS, VALUES, max_size=2), st.dictionaries(SERVER_KEYS, VALUES, max_size=1))
def test_any_entry_gives_a_fault_or_a_name_that_models_take(entry_keys, server_keys):
    chatbot = {"extend_tools": [entry() | entry_keys], "mcp_servers": {"shop": SHOP | server_keys}}
    theme, faults = parse_theme("", chatbot, "conf.json")
    assert faults if theme is None else re.fullmatch(r"[A-Za-z0-9_-]{1,64}", *theme.tools)
