import ast
import re
from pathlib import Path

from jinja2 import Environment

from deskbell import languages
from deskbell.web.admin import language

ADMIN = Path(language.__file__).parent


def english_texts():
    jinja = Environment(extensions=["jinja2.ext.i18n"])
    jinja.policies["ext.i18n.trimmed"], jinja.newstyle_gettext = True, True
    for template in ADMIN.rglob("*.html"):
        for _, _, texts in jinja.extract_translations(template.read_text("utf-8")):
            yield from filter(None, [texts] if isinstance(texts, str | None) else texts)
    for node in (node for module in ADMIN.rglob("*.py") for node in ast.walk(ast.parse(module.read_bytes()))):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("_", "ngettext"):
            yield from (text.value for text in node.args[:2] if isinstance(text, ast.Constant))


def test_every_text_is_translated_with_its_placeholders():
    english = set(english_texts())
    assert "Log out" in english
    for code in language.LANGUAGES.keys() - {"en"}:
        translated = languages.texts(code, "backend")
        assert english - translated.keys() == set()
        for text in english:
            assert sorted(re.findall(r"%\(\w+\)", text)) == sorted(re.findall(r"%\(\w+\)", translated[text])), text


def test_the_browser_chooses_the_language_until_the_editor_does(site, log_in):
    site.theme().start(consumer=False)
    editor = log_in()
    assert "Abmelden" in editor.get("", headers={"Accept-Language": "de-AT,en;q=0.5"}).text
    assert "Log out" in editor.get("").text
    chosen = editor.post("/language", language="de", page="//elsewhere.test/admin/")
    assert "Abmelden" in chosen.text
    assert chosen.url.path == "/admin"
