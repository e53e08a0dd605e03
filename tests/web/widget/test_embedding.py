"""What the widget costs a page, and what a page and a theme can do with it."""

import json

from playwright.sync_api import expect

from deskbell import languages
from deskbell.service.operations.check import find_faults
from deskbell.themes.shape import conf_schema
from deskbell.web.markdown import MarkdownStream, render
from tests.docs.manual import ROOT

HOSTILE_CSS = """
    body { transform: scale(1); overflow: hidden; height: 60px } html { font-size: 62.5% }
    * { color: red !important; letter-spacing: 9px !important; line-height: 5 !important }
    body > :not(main), button, dialog, div { display: none !important; visibility: hidden !important }
"""


def test_it_is_light_and_does_nothing_until_opened(widget):
    page, responses = widget.page, []
    page.on("response", lambda response: responses.append(response))
    page.add_init_script("""
        window.trouble = [];
        addEventListener("securitypolicyviolation", (event) => trouble.push(event.violatedDirective));
        new PerformanceObserver(() => trouble.push("shift")).observe({ type: "layout-shift" });""")

    def bytes_served():
        served = [response for response in responses if response.url.startswith(widget.site.url)]
        assert len(served) == len(responses) - 1  # the page itself, and no third party
        return [int(response.headers["content-length"]) for response in served]

    widget.visit()
    expect(widget.launcher).to_be_visible()
    [launcher] = bytes_served()
    assert page.evaluate("trouble") == []
    assert widget.stored() == {}
    widget.open()
    print(f"launcher {launcher} bytes, everything {sum(bytes_served())} bytes")
    assert launcher <= 3000
    assert sum(bytes_served()) <= 30_000
    widget.ask("Hi")
    assert set(page.evaluate("trouble")) <= {"shift"}
    assert page.context.cookies() == []


def test_the_launcher_keeps_its_budget_with_the_starters_bots_and_five_languages(desk):
    for name in ("default", "de"):
        desk.write(f"themes/{name}/conf.json", (ROOT / f"themes/{name}/conf.json").read_text("utf-8"))
    size = int(
        desk.amend(languages=languages.having("widget")).start().http.get("/widget.js").headers["content-length"]
    )
    print(f"launcher {size} bytes")
    assert size <= 3000


def test_files_are_cached_for_ever_only_under_their_version(desk):
    launcher = desk.start(consumer=False).http.get("/widget.js")
    assert launcher.headers["Cache-Control"] == "public, max-age=300"
    assert desk.http.get("/widget.js", headers={"If-None-Match": launcher.headers["ETag"]}).status_code == 304
    version = launcher.text.partition('"version":"')[2].partition('"')[0]
    assert "immutable" in desk.http.get(f"/widget/{version}/panel.js").headers["Cache-Control"]
    assert desk.http.get("/widget/old/panel.js").headers["Cache-Control"] == "no-cache"
    for missing in ("/widget/old/routes.py", "/widget/themes/default/logo", "/chat/nobody"):
        assert desk.http.get(missing).status_code == 404


def test_only_the_themes_origins_may_frame_the_full_page(desk, host_page):
    policy = desk.start(consumer=False).http.get("/chat/default").headers["Content-Security-Policy"]
    assert policy.endswith(f"frame-ancestors 'self' {host_page.origin}")


def test_hostile_page_css_changes_nothing(widget, new_widget):
    def looks(widget):
        widget.open().ask("Hi")
        style = "node => ['color', 'font', 'letterSpacing'].map((name) => getComputedStyle(node)[name])"
        return widget.launcher.bounding_box(), widget.answers.evaluate(style)

    assert looks(widget.visit(css=HOSTILE_CSS)) == looks(new_widget().visit())


def test_a_theme_sets_colour_position_logo_stylesheet_and_language(widget, add_theme):
    widget.site.write("themes/own/logo.svg", '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"/>')
    widget.site.write("themes/own/widget.css", ".deskbell { --radius: 3px }")
    add_theme("own", language="fr-CA", widget={"color": "#ffdd00", "position": "left", "logo": "logo.svg"})
    widget.visit("own")
    expect(widget.button("Ouvrir la discussion")).to_have_css("background-color", "rgb(255, 221, 0)")
    expect(widget.launcher).to_have_css("color", "rgb(0, 0, 0)")
    assert widget.launcher.bounding_box()["x"] == 20
    widget.open()
    expect(widget.page.locator(".avatar img")).to_be_visible()
    expect(widget.page.locator(".panel")).to_have_css("border-radius", "3px")


def test_every_language_has_every_string():
    keys = [list(languages.texts(code, "widget")) for code in languages.having("widget")]
    assert len(keys) >= 5 and all(other == keys[0] for other in keys)
    widget = conf_schema()["properties"]["chatbot"]["properties"]["widget"]
    assert list(widget["properties"]["strings"]["allOf"][0]["properties"]) == keys[0]


def test_check_warns_of_an_unknown_string_and_a_missing_logo(desk):
    def found():
        return [fault for fault in find_faults(desk.inside) if "widget" in fault.place]

    desk.amend(widget={"logo": "logo.svg", "strings": {"send": "Go", "motto": "Ask"}})
    string, logo = found()
    assert (string.severity, string.place) == ("warning", "chatbot.widget.strings.motto")
    assert (logo.severity, logo.place) == ("warning", "chatbot.widget.logo")
    desk.write("themes/default/logo.svg", "<svg/>")
    assert found() == [string]


def test_inline_mode_fills_its_element_and_takes_no_focus(widget):
    widget.visit(attributes='data-inline="#here"', body='<div id="here"></div>', css="#here { height: 500px }")
    expect(widget.page.locator("#here .panel")).to_have_css("height", "500px")
    expect(widget.launcher).to_have_count(0)
    expect(widget.field).not_to_be_focused()
    widget.ask("Hi")


def test_the_page_api_and_its_events(widget):
    widget.page.add_init_script("""
        window.heard = [];
        for (const name of ["ready", "open", "message", "answer", "close"])
            addEventListener(`deskbell:${name}`, (event) => heard.push(event.detail?.text ?? name));""")
    assert widget.visit().page.evaluate("deskbell.send('Hi')") is True
    widget.wait_for_answers()
    widget.page.evaluate("deskbell.close()")
    assert widget.page.evaluate("heard") == ["ready", "open", "Hi", "Hello.", "close"]


def test_commonmark_examples_build_with_no_script_and_no_request_streamed_as_whole(widget, shared):
    cases = []
    for example in json.loads((shared / "data/commonmark/examples.json").read_bytes()):
        stream, text = MarkdownStream(), example["markdown"]
        cases.append({"text": text, "whole": render(text), "patches": [stream.feed(char) for char in text]})
    page, requests = widget.visit().open().page, []
    module = page.evaluate("performance.getEntries().find(({name}) => name.endsWith('/panel.js')).name")
    page.on("request", lambda request: requests.append(request.url))

    found = page.evaluate(
        """async ([module, cases]) => {
            const { applyPatch, show } = await import(module);
            const main = document.querySelector("main");
            main.replaceChildren();
            const differing = JSON.parse(cases).filter(({ whole, patches }) => {
                const [streamed, shown] = [0, 1].map(() => main.appendChild(document.createElement("p")));
                for (const patch of patches) applyPatch(streamed, patch);
                show(shown, whole);
                return !streamed.isEqualNode(shown);
            });
            const all = [...main.querySelectorAll("*")];
            return {
                differing: differing.map(({ text }) => text),
                names: all.flatMap((node) => [node.localName, ...node.getAttributeNames()]),
                schemes: all.filter((node) => node.href).map((node) => node.href.split(":")[0]),
            };
        }""",
        [module, json.dumps(cases)],
    )
    assert len(cases) == 652
    assert found["differing"] == requests == []
    harmless = "p h3 ul ol li blockquote pre code em strong br hr a href target rel tabindex"
    assert set(found["names"]) == set(harmless.split())
    assert set(found["schemes"]) <= {"http", "https", "mailto"}
