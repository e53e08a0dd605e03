"""The manual names everything public, and its links lead somewhere."""

import re

import pytest

from deskbell import create_app
from deskbell.cli import main
from deskbell.settings import NAMES
from deskbell.themes import conf_schema
from tests.docs.manual import PAGES, page
from tests.web.admin.conftest import Editor


def test_every_command_and_option_is_documented():
    rows = {
        row.split()[2].strip("`"): row for row in page("docs/commands.md").splitlines() if "| `deskbell " in row[:12]
    }
    assert rows.keys() == main.commands.keys()
    for name, command in main.commands.items():
        options = [option.opts[0] for option in command.params if option.opts[0].startswith("--") and not option.hidden]
        assert [option for option in options if option not in rows[name]] == []


def test_every_setting_is_documented():
    assert [name for name in NAMES if f"`{name}`" not in page("docs/settings.md")] == []


def test_every_key_of_conf_json_is_documented():
    schema, manual = conf_schema(), "".join(map(page, PAGES))
    keys = schema["properties"]["chatbot"]["properties"]
    outer = [*keys, *schema["$defs"]["flat_tool"]["properties"]]
    assert [key for key in outer if f"`{key}`" not in page("docs/themes.md")] == []
    inner = [name for key in keys.values() for name in key.get("properties", ())]
    assert "daily_usd" in inner and [name for name in inner if not re.search(f'[`."]{name}[`"]', manual)] == []


def test_every_public_route_is_documented(site):
    documented = re.sub(r"\b(ID|THEME|NAME)\b", "*", page("docs/http.md"))
    rules = [
        rule
        for rule in create_app(site.inside).url_map.iter_rules()
        if not rule.rule.startswith(("/admin", "/widget/"))
    ]
    routes = [
        f"{method} {re.sub('<.*?>', '*', rule.rule)}" for rule in rules for method in rule.methods - {"HEAD", "OPTIONS"}
    ]
    assert len(routes) > 10
    assert [route for route in routes if f"`{route}`" not in documented] == []


def test_every_page_in_the_backends_menu_is_documented(site):
    menu = re.search("<nav.*?</nav>", Editor(site.theme().start(consumer=False)).get("/").text, re.DOTALL)[0]
    names = [name.strip() for name in re.findall("<a [^>]*>([^<]*)", menu)]
    assert len(names) > 5
    assert [name for name in names if f"\n| [{name}](" not in page("docs/backend.md")] == []


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(source):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", source.read_text("utf-8")):
        linked = source.parent / target if target else source
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in page("README.md")] == []
