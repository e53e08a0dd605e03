import json

import pytest

from deskbell.service.operations.check import find_faults, theme_faults
from deskbell.site import Site


def conf(*names, **keys):
    return json.dumps({"chatbot": {"extend_tools": [{"function": {"name": n}, **keys} for n in names]}})


@pytest.fixture
def site_with(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")

    def site_with(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return Site(tmp_path)

    return site_with


def test_a_sound_site_has_no_faults_and_none_of_its_code_runs(site_with, tmp_path):
    source = f"open({str(tmp_path / 'ran')!r}, 'w')\ndef find(arguments): ..."
    assert find_faults(site_with({"themes/a/conf.json": conf("find"), "functions/a.py": source})) == []
    assert not (tmp_path / "ran").exists()


def test_every_fault_is_found_at_once_and_listed_once(site_with):
    site = site_with(
        {
            "themes/a/conf.json": conf("a.b", "missing", "twice", "broken", "bare"),
            "themes/b/conf.json": conf("broken"),
            "themes/c/conf.json": "{",
            "themes/my theme/conf.json": conf(),
            "functions/one.py": "def twice(a): ...\ndef bare(): ...",
            "functions/two.py": "def twice(a): ...",
            "functions/broken.py": "def broken(a):\n  x = = 1",
            "functions/helper.py": "(",
        }
    )
    assert sorted((fault.file, fault.place) for fault in find_faults(site)) == [
        ("functions/broken.py", "line 2"),
        ("functions/helper.py", "line 1"),
        ("functions/one.py", "line 2"),
        ("functions/two.py", "line 1"),
        ("themes/a/conf.json", "chatbot.extend_tools[0].function.name"),
        ("themes/a/conf.json", "chatbot.extend_tools[1].function.name"),
        ("themes/c/conf.json", "line 1, column 2"),
        ("themes/my theme", ""),
    ]
    assert [(fault.tool, fault.file) for fault in theme_faults(site, "b")] == [("broken", "functions/broken.py")]


def test_a_switched_off_tool_needs_no_function_yet(site_with):
    [fault] = find_faults(site_with({"themes/a/conf.json": conf("later", enabled=False)}))
    assert (fault.tool, fault.severity) == ("later", "warning")


def test_settings_are_checked(site_with):
    site = site_with({"themes/a/conf.json": '{"chatbot": {"api_key_env": "MUSEUM_KEY"}}'})
    assert [(fault.file, fault.place) for fault in find_faults(site)] == [(".env", "MUSEUM_KEY")]


def test_a_site_without_themes_says_so(site_with):
    [fault] = find_faults(site_with({}))
    assert fault.severity == "warning" and "deskbell init" in fault.fix


@pytest.mark.parametrize("name", ["openai_api_key", "OPENAI_APIKEY"])
def test_a_near_miss_of_a_setting_warns_and_stops_nothing(site_with, name):
    theme = '{"chatbot": {"api_key_env": "OPENAI_API_KEY_2"}}'
    site = site_with({"themes/a/conf.json": theme, ".env": f"{name}=a\nOPENAI_API_KEY_2=b\nMAIL_API_KEY=c"})
    [fault] = find_faults(site)
    assert (fault.place, fault.severity) == (name, "warning") and "OPENAI_API_KEY?" in fault.fix
    site.settings.check()


@pytest.mark.parametrize(
    ("env", "chatbot", "expected"),
    [
        ("http://127.0.0.1:11434/v1", {}, [("DESKBELL_MODEL", "warning")]),
        ("http://127.0.0.1:11434/v1", {"model": "m"}, []),
        ("http://127.0.0.1:11434/v1\nDESKBELL_MODEL=m", {}, []),
        ("https://api.openai.com/v1", {}, []),
        ("http://127.0.0.1:port/v1", {}, [("OPENAI_BASE_URL", "error")]),
    ],
)
def test_another_server_needs_a_model_named(site_with, env, chatbot, expected):
    site = site_with({"themes/a/conf.json": json.dumps({"chatbot": chatbot}), ".env": f"OPENAI_BASE_URL={env}"})
    assert [(f.place, f.severity) for f in find_faults(site) if f.place != "chatbot.prices"] == expected


@pytest.mark.parametrize(
    ("signature", "is_wrong"),
    [
        ("query, start", True),
        ("query, start=None", True),
        ("arguments, start", True),
        ("arguments, context", False),
        ("args", False),
    ],
)
def test_parameters_named_after_the_schema_are_a_wrong_signature(site_with, signature, is_wrong):
    properties = {name: {"type": "string"} for name in ("query", "start", "arguments", "context")}
    tool = {"function": {"name": "get_events", "parameters": {"type": "object", "properties": properties}}}
    theme = json.dumps({"chatbot": {"extend_tools": [tool]}})
    site = site_with({"themes/a/conf.json": theme, "functions/a.py": f"def get_events({signature}): ..."})
    faults = find_faults(site)
    assert [(f.tool, f.severity, "wrong signature" in f.problem) for f in faults] == is_wrong * [
        ("get_events", "error", True)
    ]
    assert theme_faults(site, "a") == faults


@pytest.mark.parametrize("name", ["HTTPS_PROXY", "no_proxy", "SSL_CERT_FILE", "HF_HOME"])
def test_a_variable_that_only_the_real_environment_can_set_warns(site_with, monkeypatch, name):
    monkeypatch.delenv(name, raising=False)
    site = site_with({"themes/a/conf.json": '{"chatbot": {}}', ".env": f"OPENAI_API_KEY=a\n{name}=b"})
    [fault] = find_faults(site)
    assert (fault.place, fault.severity) == (name, "warning") and "real environment" in fault.fix
    monkeypatch.setenv(name, "b")
    assert site.settings.misplaced() == []
