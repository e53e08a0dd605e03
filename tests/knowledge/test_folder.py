import io
import os
import subprocess
import sys
import zipfile
from contextlib import closing

import docx
import psutil
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st

from deskbell.knowledge import extract
from deskbell.knowledge.documents import Document, Failure, Unchanged
from deskbell.knowledge.folder import Folder
from tests.support.documents import pdf, saved


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Saves a file and reads it. One extractor serves them all."""
    path = tmp_path_factory.mktemp("knowledge")

    def read(name, content):
        (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder.read(name, None)

    with closing(Folder(path)) as folder:
        yield read


@pytest.fixture
def folder(tmp_path):
    with closing(Folder(tmp_path)) as folder:
        yield folder


def sections(document):
    assert isinstance(document, Document), document
    return [(section.heading, section.text) for section in document.sections]


def test_markdown_keeps_headings_tables_and_its_address(read):
    document = read(
        "visit.MD",
        '---\ntitle: "Your visit"\nurl: https://example.org/visit\n---\nWelcome.\n# Visit\n## Prices\n'
        "| Who | Price |\n|--|--|\n| Adults | **5 €** |\n\n<!-- raise these -->\n"
        "## Wi-Fi\n```\n# no heading\n```\n- Ask [us](/x) &amp; <b>smile</b>\n## Closed on Mondays",
    )
    assert (document.title, document.url) == ("Your visit", "https://example.org/visit")
    assert sections(document) == [
        ("", "Welcome."),
        ("Visit › Prices", "Who: Adults | Price: 5 €"),
        ("Visit › Wi-Fi", "# no heading\n\nAsk us & smile"),
        ("Visit › Closed on Mondays", "Closed on Mondays"),
    ]


def test_only_a_web_address_becomes_a_link(read):
    assert read("a.md", "---\nurl: javascript:alert(1)\n---\nText").url is None
    assert read("a.html", "<link rel=canonical href=https://example.org/a><p>Text").url == "https://example.org/a"


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.HTM"])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((name, "Größere Gruppen zahlen 5 € – täglich.") for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        ("cp1252", "The café’s tour is £5."),
        ("cp1251", "Музей открыт с 9 до 17 часов."),
        ("cp932", "博物館は九時から開いています。"),
    ],
)
def test_text_as_editors_save_it(read, name, encoding, text):
    assert sections(read(name, f"{text}\r\n".encode(encoding))) == [("", text)]


@pytest.mark.parametrize(
    "page",
    [
        "<nav>Home</nav><main><h1>Hours</h1><p>Open <b>9</b>–5.</main><div>Newsletter</div>",
        "<header><h1><a href=/>Logo</a></h1></header><h1>Hours</h1>Open 9–5.<footer>Imprint</footer>",
        "<div><div class=m><a href=/>Home</a> | <a href=/s>Shop</a></div><h1>Hours</h1>Open 9–5.</div>",
        "<body class=sidebar><form><article><header><h1>Hours</h1></header>Open 9–5.</article><div id=footer>Legal",
        "<table><tr><td><p><a href=/>Home</a><br><a href=/s>Shop</a><td><h1>Hours</h1>Open 9–5.</table>",
        "<?xml version='1.0' encoding='utf-8'?><h1>Hours</h1><script>x()</script><!-- no --><div class=menu>Open 9–5.",
        "<meta charset=iso-8859-1><h1>Hours</h1>Open 9–5.",
    ],
)
def test_a_short_page_keeps_its_one_fact_and_nothing_else(read, page):
    assert sections(read("a.html", page)) == [("Hours", "Open 9–5.")]


def test_contacts_and_folded_answers_are_content(read):
    page = "<title>Help</title><p><a href=tel:1>0123</a> <a href=mailto:a@example.org>a@example.org</a></p>"
    document = read("a.html", page + "<button aria-expanded=false>Dogs?</button><div hidden>On a lead.</div>")
    assert (document.title, sections(document)) == ("Help", [("", "0123 a@example.org\n\nDogs?\n\nOn a lead.")])


def test_an_index_is_navigation_but_a_price_list_is_not(read):
    item = "<li><a href=/a>A rather long name of a thing</a>"
    assert sections(read("a.html", f"<main>Index<ul><li>keyword{item * 40}</ul>")) == [("", "Index")]
    assert sections(read("a.html", f"<main><ul>{f'{item} 5 €' * 40}</ul>"))[0][1].count("thing 5 €") == 40


def test_each_row_of_a_web_table_stands_alone(read):
    page = "<table><tr><th>Day<th>From<th>To<tr><td>Mon<td rowspan=2>9<td>17<tr><td>Tue<td>20"
    page += "<tr><td>Sun<td colspan=2>closed</table><table><tr><th>Adults<td>5<tr><th>Children<td>2</table>"
    assert sections(read("a.html", page))[0][1].split("\n\n") == [
        "Day: Mon | From: 9 | To: 17",
        "Day: Tue | From: 9 | To: 20",
        "Day: Sun | From: closed | To: closed",
        "Adults | 5",
        "Children | 2",
    ]


def test_word_gives_what_its_reader_sees(read):
    word = docx.Document()
    word.add_heading("Prices", 1)
    table = word.add_table(3, 2)
    for cell, text in zip(table._cells, ["Who", "Price", "Adults", "5", "Seniors", ""], strict=True):
        cell.text = text
    table.cell(1, 1).merge(table.cell(2, 1))
    table.rows[0]._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {nsdecls('w')}/>"))
    word.add_heading("Groups", 2)
    paragraph = word.add_paragraph("From ")
    for change in ("del><w:r><w:delText>8</w:delText></w:r></w:del", "ins><w:r><w:t>10</w:t></w:r></w:ins"):
        paragraph._p.append(parse_xml(f"<w:{change}>".replace(">", f" {nsdecls('w')}>", 1)))
    paragraph.add_run(" (haggle)").font.hidden = True
    assert sections(read("Prices.DOCX", saved(word))) == [
        ("Prices", "Who: Adults | Price: 5\n\nWho: Seniors | Price: 5"),
        ("Prices › Groups", "From 10"),
    ]


def test_a_pdf_takes_its_headings_from_its_bookmarks(read):
    document = read("Flyer.PDF", pdf("Welcome", "Prices", "Größere Gruppen: 5 €", bookmark="Prices"))
    assert (document.title, sections(document)) == ("Flyer", [("", "Welcome"), ("Prices", "Größere Gruppen: 5 €")])


def zip_of_zeros():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(201_000_000))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", pdf, "scanned"),
        ("a.pdf", lambda: pdf("Text", is_encrypted=True), "encrypted"),
        ("a.pdf", lambda: pdf("Text")[:40], "broken"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "encrypted"),
        ("a.docx", lambda: "Text", "broken"),
        ("a.docx", zip_of_zeros, "unpacks to more than 200 MB"),
        ("a.txt", lambda: bytes(range(256)) * 9, "not text"),
        ("a.txt", lambda: "word " * 1_100_000, "characters"),
        ("a.txt", lambda: bytes(50_000_001), "larger than 50 MB"),
        ("a.md", lambda: "", "no text"),
        ("a.html", lambda: "", "no text"),
        ("a.html", lambda: "Top" + "<div>" * 5000 + "Text", "nested"),
        ("a.xlsx", lambda: "PK", "Save it as"),
    ],
)
def test_an_unusable_file_is_named_with_its_cause(read, name, content, cause):
    failure = read(name, content())
    assert (failure.source, failure.is_temporary) == (name, False)
    assert cause in failure.problem


MARKUP = ["<table>", "<tr>", "<td rowspan=3>", "<th colspan=x>", "</table>", "<h1>", "<ul>", "<a href=x>", "<p>", "é"]
MARKUP += ["<pre>", "<main>", "<caption>", "\n", "# ", "|", "---\n", "> ", "```", "&#0;", "<button>", "word"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(MARKUP), max_size=25), st.sampled_from(["a.html", "a.md"]))
def test_no_tangle_of_markup_breaks_a_reader(read, pieces, name):
    finding = read(name, "".join(pieces))
    assert "no text" in finding.problem if isinstance(finding, Failure) else all(s.text for s in finding.sections)


def test_a_stalled_or_crashed_reader_costs_one_file(folder, tmp_path, monkeypatch):
    (tmp_path / "slow.md").write_text("*a* [b](c)\n\n" * 300_000)
    (tmp_path / "good.md").write_text("Text")
    others = set(psutil.Process().children())
    with monkeypatch.context() as patch:
        patch.setattr(extract, "MAX_SECONDS", 0.2)
        assert "took over 0.2 seconds" in folder.read("slow.md", None).problem
    assert sections(folder.read("good.md", None)) == [("", "Text")]
    (reader,) = set(psutil.Process().children()) - others
    reader.kill()
    crashed = folder.read("good.md", None)
    assert crashed.is_temporary and "crashed" in crashed.problem
    assert sections(folder.read("good.md", None)) == [("", "Text")]
    folder.close()
    assert set(psutil.Process().children()) <= others


def test_without_the_extra_markdown_is_read_and_the_rest_names_the_fix(folder, tmp_path, monkeypatch):
    (tmp_path / "lxml.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for name in ("a.md", "a.html", "a.docx"):
        (tmp_path / name).write_text("Text")
    assert sections(folder.read("a.md", None)) == [("", "Text")]
    for failure in (folder.read("a.html", None), folder.read("a.docx", None)):
        assert failure.is_temporary and 'pip install ".[knowledge]"' in failure.problem


def test_only_a_change_of_content_is_read_again(folder, tmp_path):
    (file := tmp_path / "a.txt").write_text("Open at 9")
    stamp, fingerprint, before = folder.read("a.txt", None).stamp, folder.fingerprint(), file.stat()
    (tmp_path / "~$a.docx").touch()
    assert folder.fingerprint() == fingerprint
    os.utime(file, (1, 1))
    assert folder.read("a.txt", stamp) == Unchanged("a.txt", stamp)
    file.write_text("Open at 8")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sections(folder.read("a.txt", stamp)) == [("", "Open at 8")]
    assert folder.fingerprint() != fingerprint


def test_litter_is_passed_over_and_odd_entries_are_named(tmp_path):
    (path := tmp_path / "knowledge").joinpath("sub").mkdir(parents=True)
    for name in ("sub/a.md", "~$a.docx", ".~lock.a.docx#", ".DS_Store", "Thumbs.db", "a.md~", "a.PNG", "\udce9.txt"):
        (path / name).write_text("Text")
    (tmp_path / ".env").write_text("KEY=secret")
    (path / "link.txt").symlink_to("../.env")
    (path / "loop.txt").symlink_to("loop.txt")
    os.mkfifo(path / "pipe.txt")
    with closing(Folder(path)) as folder:
        found = {source: type(folder.read(source, None)) for source in folder.list()}
    odd = dict.fromkeys(["link.txt", "loop.txt", "pipe.txt"], Failure)
    assert found == {"sub/a.md": Document, "\\xe9.txt": Document, **odd}
    assert Folder(tmp_path / "absent").list() == []


def test_watching_a_folder_loads_no_parser():
    code = "import sys, deskbell.knowledge.folder; print({'lxml', 'chardet', 'pypdfium2', 'docx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
