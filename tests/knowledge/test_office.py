"""Word, Excel, PowerPoint and OpenDocument files."""

import datetime
import io
import zipfile
from pathlib import Path

import docx
import openpyxl
import pptx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.support.documents import saved, sections, text_of, workbook


def test_word_gives_what_its_reader_sees(read):
    word = docx.Document()
    word.add_heading("Prices", 1)
    table = word.add_table(3, 3)
    for cell, text in zip(table._cells, ["Who", "Day", "Year", "Adults", "5", "90", "Seniors", "", ""], strict=True):
        cell.text = text
    table.cell(1, 1).merge(table.cell(2, 1))
    word.add_heading("Groups", 2)
    paragraph = word.add_paragraph("From ")
    for change in ("del><w:r><w:delText>8</w:delText></w:r></w:del", "ins><w:r><w:t>10</w:t></w:r></w:ins"):
        paragraph._p.append(parse_xml(f"<w:{change}>".replace(">", f" {nsdecls('w')}>", 1)))
    paragraph.add_run("50").font.superscript = True
    paragraph.add_run(" (haggle)").font.hidden = True
    paragraph.add_run(" on Fridays").font.strike = True
    word.styles.add_style("Secret", 1).font.hidden = True
    word.styles.add_style("Aside", 1).base_style = word.styles["Secret"]
    word.add_paragraph("The code is 4711.", "Aside")
    assert sections(read("Prices.DOCX", saved(word))) == [
        ("Prices", "Who: Adults | Day: 5 | Year: 90\nWho: Seniors | Day: 5"),
        ("Prices › Groups", "From 10^50^ ~~on Fridays~~"),
    ]


def test_a_sheet_keeps_its_tables_apart_and_its_hidden_rows_out(read):
    book = workbook(
        ["Autumn term"],
        ["Exported", datetime.date(2027, 1, 8)],
        ["Course", "Monday", "Tuesday", "Wednesday"],
        ["Yoga", None, None, datetime.time(18)],
        [],
        ["Choir", "19:30", datetime.time(20)],
        ["Staff only", "12:00"],
        [],
        ["Room", "Seats", "Price"],
        ["Hall", 120, 300],
    )
    book.active.merge_cells("A1:D1")
    book.active.row_dimensions[7].hidden = True
    book.active["A10"].hyperlink = "https://example.org/hall"
    book.active["B6"].font = book.active["C6"].font = openpyxl.styles.Font(strike=True)
    assert text_of(read("a.xlsx", saved(book))).split("\n\n") == [
        "Autumn term",
        "Exported | 2027-01-08",
        "Course: Yoga | Wednesday: 18:00\nCourse: Choir | Monday: ~~19:30~~ | Tuesday: (struck out)",
        "Room: Hall <https://example.org/hall> | Seats: 120 | Price: 300",
    ]


def test_merged_cells_above_a_header_join_its_labels(read):
    book = workbook(
        ["Pool", "Adults", None, "Children"], [None, "Day", "Year", "Day", "Year"], ["Indoor", 5, 90, None, 40]
    )
    for cells in ("A1:A2", "B1:C1", "D1:E1"):
        book.active.merge_cells(cells)
    assert text_of(read("a.xlsx", saved(book))) == "Pool: Indoor | Adults Day: 5 | Adults Year: 90 | Children Year: 40"


def test_a_formula_without_a_result_is_named(read):
    assert "no stored result" in read("a.xlsx", saved(workbook(["Total", "=1+1"]))).content.problem


def test_slides_are_read_without_notes_and_hidden_ones(read):
    deck = pptx.Presentation()
    for title in ("Prices", "Draft"):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, "€12"
        cents = slide.placeholders[1].text_frame.paragraphs[0].add_run()
        cents.text = "50"
        cents.font._element.set("baseline", "30000")
        slide.notes_slide.notes_text_frame.text = "Do not mention the discount."
    slide._element.set("show", "0")
    assert sections(read("a.pptx", saved(deck))) == [("Prices", "- €12^50^")]


def test_opendocument_text_gets_the_same_repairs(read):
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "text", "style"))
    styles = "".join(
        f'<style:style style:name="{name}" style:family="text"><style:text-properties {setting}/></style:style>'
        for name, setting in (("up", 'style:text-position="super 58%"'), ("off", 'text:display="none"'))
    )
    text = '<text:p>€12<text:span text:style-name="up">50</text:span><text:span text:style-name="off">No</text:span>!'
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.text")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:automatic-styles>{styles}</office:automatic-styles>"
            f"<office:body><office:text>{text}</text:p></office:text></office:body></office:document-content>",
        )
    assert text_of(read("a.odt", file.getvalue())) == "€12^50^!"


def test_an_old_workbook_is_refused_if_a_strike_or_raised_digits_would_be_lost(read):
    """The three files were written with xlwt, and differ in the font of their second cell."""
    folder = Path(__file__).with_name("old_excel")
    plain, struck, raised = (
        read(f"{name}.xls", (folder / f"{name}.xls").read_bytes()) for name in ("plain", "struck", "raised")
    )
    assert plain.content.text == "Ticket | 48 EUR"
    assert struck.problem == raised.problem and "Save it as .xlsx" in struck.problem
