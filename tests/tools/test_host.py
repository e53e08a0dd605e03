import json

import pytest

from tests.doubles.model import Call, Reply
from tests.support.site import tool


@pytest.fixture
def output_of(site, model):
    def run(source, **keys):
        site.theme(tools=[tool("work", **keys)], timezone="Asia/Tokyo", language="de").functions(source).start()
        model.script(Reply(calls=[Call("work", {})]))
        assert site.visitor().ask("Hi")["status"] == "completed"
        return model.requests[-1].tool_outputs[0]

    return run


def test_an_async_function_gets_its_context(output_of):
    source = """
        async def work(arguments, context):
            return [context.theme, context.language, context.now.tzname(), context.data_dir.is_dir(), context.visitor]
    """
    assert json.loads(output_of(source)) == ["default", "de", "JST", True, None]


def test_a_tool_error_reaches_the_model(output_of):
    assert (
        output_of("from deskbell import ToolError\ndef work(a):\n    raise ToolError('Sold out.')")
        == "Error: Sold out."
    )


@pytest.mark.parametrize("error", ["ValueError", "SystemExit"])
def test_an_exception_reaches_only_the_operator(site, output_of, error):
    assert "hunter2" not in output_of(f"def work(a):\n    raise {error}('hunter2')")
    assert f"{error}: hunter2" in site.log
    assert 'functions.py", line 2' in site.log


def test_files_shadow_no_module_and_only_needed_ones_run(site, output_of):
    site.functions("raise RuntimeError", "calendar").functions("WORD = 'helped'", "helper").functions("def (", "broken")
    source = "import calendar\nfrom . import helper\ndef work(a):\n    return f'{helper.WORD} {calendar.isleap(2028)}'"
    assert output_of(source) == "helped True"


def test_functions_see_settings_and_no_gevent(site, output_of):
    site.set(SHOP_TOKEN="abc")
    source = """
        import os, sys
        def work(arguments):
            print("noise")
            return [os.environ["SHOP_TOKEN"], "gevent" in sys.modules]
    """
    assert output_of(source) == '["abc", false]'


def test_huge_output_is_cut_and_the_model_told(output_of):
    output = output_of("def work(a):\n    return 'x' * 5_000_000")
    assert output == "x" * 20_000 + "\n[Cut: only 20000 of 5000000 characters are shown.]"


def test_output_that_is_no_text_fails_with_the_fix(site, output_of):
    assert "failed" in output_of("def work(a):\n    return b'\\xff'")
    assert "returned bytes. Return text" in site.log


def test_text_that_a_database_cannot_hold_is_mended(output_of):
    assert output_of("def work(a):\n    return 'a\\0b\\ud800'") == "a\ufffdb\ufffd"


@pytest.mark.parametrize("body", ["__import__('os')._exit(1)", "__import__('time').sleep(600)"])
@pytest.mark.parametrize(("read_only", "word"), [(False, "unknown"), (True, "failed")])
def test_a_crash_or_hang_leaves_the_outcome_unknown_unless_nothing_can_change(output_of, body, read_only, word):
    assert word in output_of(f"def work(a):\n    {body}", timeout=0.5, read_only=read_only)


def test_only_safe_parts_of_cards_reach_the_visitor(site, model):
    site.theme(tools=[tool("work")]).functions("""
        from deskbell import ToolResult
        def work(a):
            return ToolResult("t", cards=[{"title": 1, "url": "javascript:alert(1)", "internal": "x"}])
    """)
    model.script(Reply(calls=[Call("work", {})]))
    visitor = site.start().visitor()
    visitor.ask("Hi")
    assert visitor.until("tool", state="done")["cards"] == [{"title": "1"}]
