"""What a function file needs in order to load is checked without running it."""

import pytest

from deskbell.tools.finder import Functions
from tests.support.site import tool


def faults(tmp_path, start, **helpers):
    for name, source in {"shop": f"{start}\ndef pay(arguments): ...", **helpers}.items():
        path = tmp_path / f"functions/{name.replace('__', '/', 1)}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    return " ".join(map(str, Functions(tmp_path, {"PRESENT": "1", "PYTHONPATH": "vendor"}).scan().faults("pay")))


@pytest.mark.parametrize(
    ("start", "helpers", "words"),
    [
        ("import os, stripe_", {}, "shop.py, line 1: The module stripe_ is not installed. Install"),
        ("\nfrom stripe_.api import x", {}, "shop.py, line 2: The module stripe_"),
        ("import programme", {"programme": ""}, 'Write "from . import programme"'),
        ("from . import programe", {"programme": ""}, "no functions/programe.py"),
        ("from .a import x", {"a": "from . import shop\nimport stripe_"}, "a.py, line 2: The module stripe_"),
        ("from .lib import a", {"lib__a": "def ("}, "lib/a.py, line 1: Syntax error"),
        ("import os\nKEY = os.environ['MISSING']", {}, "line 2: The setting MISSING is not set. Add it to .env"),
        ("from os import environ\nclient = dict(\n  key=environ['MISSING'])", {}, "line 3: The setting MISSING"),
    ],
)
def test_a_file_that_cannot_load_is_a_fault(tmp_path, start, helpers, words):
    assert words in faults(tmp_path, start, **helpers)


@pytest.mark.parametrize(
    ("start", "helpers"),
    [
        ("try:\n    import stripe_\nexcept ImportError:\n    pass", {}),
        ("if False:\n    import stripe_", {}),
        ("def later():\n    import stripe_", {}),
        ("import calendar, os.path, vendored", {"calendar": "import stripe_"}),
        ("from . import paths\nimport programme", {"paths": "import sys\nsys.path.append('x')"}),
        ("from .lib import name", {"lib____init__": "name = 1"}),
        ("from . import a", {"a": "", "unused": "import stripe_"}),
        ("import os\nKEY = os.environ['PRESENT']", {}),
        ("import os\nKEY = os.getenv('MISSING') and os.environ['MISSING']", {}),
        ("import os\nos.environ.setdefault('MISSING', '')\nKEY = os.environ['MISSING']", {}),
        ("import os, dotenv\ndotenv.load_dotenv('other')\nKEY = os.environ['MISSING']", {}),
        ("import os\nkey = lambda: os.environ['MISSING']", {}),
    ],
)
def test_a_file_that_may_load_is_left_alone(tmp_path, start, helpers):
    (tmp_path / "vendor/vendored").mkdir(parents=True)
    assert faults(tmp_path, start, **helpers) == ""


def test_such_a_tool_is_not_offered_until_the_fault_is_mended(site, model):
    site.theme(tools=[tool("pay")]).functions("from . import prices\ndef pay(arguments): ...").start()
    site.visitor().ask("Hi")
    site.functions("", "prices").visitor().ask("Hi")
    assert [request.tool_names for request in model.requests] == [[], ["pay"]]
