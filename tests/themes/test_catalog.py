import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskbell.errors import Refused
from deskbell.themes import Themes

DEEP = "site/chatbot/admin/conf.json"


@pytest.fixture
def themes(tmp_path):
    return Themes(tmp_path, tmp_path / "var")


@pytest.fixture
def save(tmp_path):
    def save(content, name="default", file="conf.json"):
        path = tmp_path / "themes" / name / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps({"chatbot": content}).encode())
        return path

    return save


def refusal(action, *arguments):
    with pytest.raises(Refused) as raised:
        action(*arguments)
    return raised.value


def test_both_locations_work_but_not_at_once(themes, save):
    save({"title": "A"}, "a")
    save({"title": "B"}, "b", DEEP)
    assert [themes.from_file(name).title for name in themes.names()] == ["A", "B"]
    assert themes.from_file("b").folder.name == "b"
    save({}, "a", DEEP)
    [fault] = themes.faults()
    assert fault.file == "themes/a/conf.json" and DEEP in fault.problem


def test_the_default_is_so_named_or_the_only_one(themes, save):
    assert themes.default_name() is None
    for name, default in (("a", "a"), ("b", None), ("default", "default")):
        save({}, name)
        assert themes.default_name() == default


@pytest.mark.parametrize("name", ["", ".", "..", "../themes/default", "default/", "a\0", "x" * 5000, "other"])
def test_other_names_are_not_found(themes, save, name):
    save({})
    assert refusal(themes.from_file, name).code == "not_found"


def test_every_edit_applies_however_quick_and_small(themes, save):
    for number in range(10, 40):
        save({"title": str(number)})
        assert themes.from_file("default").title == str(number)
    assert themes.from_file("default") is themes.from_file("default")


def test_a_broken_edit_leaves_the_last_good_theme_everywhere(themes, save, tmp_path, caplog):
    other = Themes(tmp_path, tmp_path / "var")
    save({"title": "first"})
    other.from_file("default")
    save({"title": "second"})
    themes.from_file("default")
    save(b"{")
    with ThreadPoolExecutor(8) as pool:
        assert {theme.title for theme in pool.map(themes.from_file, ["default"] * 40)} == {"second"}
    assert len(caplog.records) == 1 and "line 1" in caplog.text
    assert other.from_file("default").title == "second"
    assert Themes(tmp_path, tmp_path / "var").conf("default") == {"title": "second"}
    assert len(themes.faults("default")) == 1
    save({"title": "third"})
    assert (themes.from_file("default").title, themes.faults()) == ("third", [])


def test_a_theme_that_was_never_good_tells_visitors_nothing(themes, save):
    save({"title": 1})
    refused = refusal(themes.from_file, "default")
    assert refused.code == "theme_unavailable" and "conf.json" not in str(refused)


def test_a_deleted_theme_stops_serving(themes, save):
    path = save({})
    themes.from_file("default")
    path.unlink()
    assert refusal(themes.from_file, "default").code == "not_found"
    assert "no conf.json" in themes.faults()[0].problem


def test_overrides_lie_over_the_file(themes, save):
    save({"title": "file", "limits": {"daily_usd": 1, "daily_tokens": 2}})
    theme = themes.from_file("default", {"title": "over", "limits": {"daily_usd": 3}})
    assert (theme.title, theme.limits.daily_usd, theme.limits.daily_tokens) == ("over", 3, 2)
    assert themes.from_file("default").limits.daily_usd == 1
    assert refusal(themes.from_file, "default", {"params": {"stream": False}}).code == "theme_unavailable"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_work(themes, save, encoding):
    save('{\r\n"chatbot": {"title": "Grüße"}\r\n}\r\n'.encode(encoding))
    assert themes.from_file("default").title == "Grüße"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b'{"chatbot": {\n"title": "a",\n}}', "Remove the comma"),
        (b'{"chatbot": {\n// note\n}}', "line 2, column 1"),
        ('{"chatbot": {“title”: "a"}}'.encode(), "straight double quotes"),
        ('{"chatbot":\n{"title": "Grüße"}}'.encode("cp1252"), "line 2: The file is not UTF-8"),
        (b'{"Chatbot": {}}', 'Rename "Chatbot"'),
        (b"```json\n{}\n```", "```"),
        (b"[]", 'no "chatbot"'),
        (b'{"chatbot": {}, "chatbot": {}}', "twice"),
        (
            b'{"chatbot": {"extend_tools": [{"function": {"name": "a"}, "confirm": true, "confirm": true}]}}',
            "[0].confirm",
        ),
        (b'{"chatbot": {"retention_days": 1e999}}', "finite"),
        (b"[" * 100_000, "too deeply"),
        (b" " * 2_000_001, "2 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_explained(themes, save, content, words):
    save(content)
    [fault] = themes.faults()
    assert (fault.file, fault.severity) == ("themes/default/conf.json", "error") and words in str(fault)


def test_keys_outside_chatbot_are_not_ours(themes, save):
    save(b'{"$schema": "x", "cms": {"a": 1, "a": 2}, "chatbot": {}}')
    assert themes.faults() == []
