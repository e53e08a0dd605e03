import pytest

from deskbell.tools.definitions import Function
from deskbell.tools.finder import Functions

GOOD = "def find(arguments):\n    return 'Grüße'\n"


@pytest.fixture
def scan(tmp_path):
    functions = Functions(tmp_path)

    def scan(files):
        for name, source in files.items():
            path = tmp_path / "functions" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source if isinstance(source, bytes) else source.encode())
        return functions.scan()

    return scan


def test_functions_are_found_without_running_them(scan):
    index = scan({"shop/seats.py": "raise SystemExit\nasync def book(arguments, context): ...", "a.py": GOOD})
    assert index.find("book") == Function("book", "shop.seats", "functions/shop/seats.py", 2, True)
    assert index.find("find") == Function("find", "a", "functions/a.py", 1, False)
    assert index.faults("book") == index.file_faults == []


@pytest.mark.parametrize(("tool", "name"), [("get-it", "get_it"), ("import", "import_"), ("3d", "_3d")])
def test_names_that_python_cannot_spell(scan, tool, name):
    assert scan({"a.py": f"def {name}(arguments): ..."}).find(tool).name == name


@pytest.mark.parametrize(
    ("signature", "takes_context"),
    [("a, /", False), ("a, b", True), ("a, context=None", True), ("a, limit=5", False), ("a, *, b=1", False)],
)
def test_the_context_goes_only_where_it_is_wanted(scan, signature, takes_context):
    assert scan({"a.py": f"def find({signature}): ..."}).find("find").takes_context is takes_context


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def find(): ...", "line 1: find has the wrong signature"),
        ("def find(query, start, end): ...", "one dict"),
        ("def find(query: str): ...", "one dict"),
        ("def find(context, arguments): ...", "second"),
        ("def find(arguments, *, context): ...", "keyword-only"),
        ("def find(arguments): yield 1", "yields"),
        (GOOD + GOOD, "line 3: find is defined twice"),
        (GOOD + "x = (", "line 3: Syntax error"),
        (GOOD + "return 1", "line 3: Syntax error"),
        (GOOD.encode("cp1252"), "UTF-8"),
        ("def finds(arguments): ...", "rename finds in functions/a.py"),
        ("class A:\n    def find(self): ...", "top level"),
    ],
)
def test_an_unusable_function_is_explained_and_harms_no_other(scan, source, words):
    index = scan({"a.py": source, "b.py": "def other(arguments): ..."})
    [fault] = index.faults("find")
    assert index.find("find") is None and fault.tool == "find" and words in str(fault)
    assert index.find("other")


def test_only_a_declared_name_may_not_repeat(scan):
    index = scan({"a.py": GOOD + "def helper(): ...", "b.py": GOOD + "def helper(): ..."})
    [fault] = index.faults("find")
    assert "functions/a.py" in str(fault) and "functions/b.py" in str(fault) and index.file_faults == []


@pytest.mark.parametrize("source", [GOOD.encode("utf-16"), "x = " + "-" * 100_000 + "1", "#" * 2_000_001], ids=len)
def test_an_unreadable_file_is_a_fault(scan, source):
    assert [fault.file for fault in scan({"a.py": source}).file_faults] == ["functions/a.py"]


@pytest.mark.parametrize("file", ["FIND.PY", "find.v2.py"])
def test_a_file_that_python_cannot_import_is_named(scan, file):
    [fault] = scan({file: GOOD}).faults("find")
    assert fault.file == f"functions/{file}" and "Rename" in fault.fix


def test_windows_files_work_and_editors_leftovers_are_ignored(scan):
    index = scan({"a.py": GOOD.replace("\n", "\r\n").encode("utf-8-sig"), "._a.py": b"\0", "a.py~": GOOD})
    assert index.find("find") and index.file_faults == []


def test_the_version_follows_every_change(scan, tmp_path):
    versions = [scan({}).version, *(scan({"lib/helper.py": f"x = {n}"}).version for n in range(10))]
    assert len(set(versions)) == 11 and scan({}) is scan({})
    (tmp_path / "functions/lib/helper.py").unlink()
    assert scan({}).version == versions[0]
