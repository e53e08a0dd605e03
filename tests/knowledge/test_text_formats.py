"""Markdown, text and CSV, as people save them."""

import pytest

from tests.support.documents import sections, text_of

TIMETABLE = [["Kurs", "Montag", "Mittwoch", "Gebühr"], ["Yoga", "", "18:00", "7,50 €"], ["Chor", "19:30", "", "4,00 €"]]
ROWS = "Kurs: Yoga | Mittwoch: 18:00 | Gebühr: 7,50 €\nKurs: Chor | Montag: 19:30 | Gebühr: 4,00 €"


def test_markdown_keeps_headings_tables_links_and_its_address(read):
    document = read(
        "visit.MD",
        '---\ntitle: "Your visit"\nurl: https://example.org/visit\n---\nWelcome.\n# Visit\n## Prices\n'
        "| Who | Price |\n|--|--|\n| Adults | ~~6 €~~ **5 €** |\n\n<!-- raise these -->\n"
        "## Wi-Fi\n```\n# no heading\n```\n- Ask [us][1] &amp; <b>smile</b>\n## Dates\n3. März\n17. März\n"
        "## Closed on Mondays\n[1]: /x",
    )
    assert (document.title, document.url) == ("Your visit", "https://example.org/visit")
    assert sections(document) == [
        ("", "Welcome."),
        ("Visit › Prices", "Who: Adults | Price: ~~6 €~~ 5 €"),
        ("Visit › Wi-Fi", "```\n# no heading\n```\n\n- Ask [us](https://example.org/x) & smile"),
        ("Visit › Dates", "3. März\n\n17. März"),
        ("Visit › Closed on Mondays", "Closed on Mondays"),
    ]


def test_only_a_web_address_becomes_a_link(read):
    assert read("a.md", "---\nurl: javascript:alert(1)\n---\nText").url is None
    assert read("a.html", "<link rel=canonical href=https://example.org/a><p>Text").url == "https://example.org/a"


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.csv", "a.HTM"])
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


@pytest.mark.parametrize(("declared", "used"), [("iso-8859-1", "utf-8"), ("utf-8", "cp1252")])
def test_a_page_that_declares_the_wrong_encoding_is_not_misread_in_silence(read, declared, used):
    assert "garbled" in read("a.html", f"<meta charset={declared}>Täglich 5 €".encode(used)).content.problem


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize(
    ("above", "end"), [("", "\n"), ("Kursplan, Herbst\r\n\r\n", "\r\n"), ("Kursplan{0}{0}{0}\r", "\r")]
)
def test_a_csv_file_gives_the_same_rows_however_it_was_saved(read, separator, above, end):
    lines = (separator.join(f'"{cell}"' if separator in cell else cell for cell in row) + end for row in TIMETABLE)
    assert sections(read("a.csv", above.format(separator) + "".join(lines)))[0].text.endswith(ROWS)


@pytest.mark.parametrize("row", ["Sat;Closed;By appointment", "Sauna;closed;on request", "Sauna;Closed;On request"])
def test_a_row_of_words_after_an_empty_line_is_no_header(read, row):
    text = text_of(read("a.csv", f"Day;Morning;Afternoon\nMon;9-12;14-18\n\n{row}\nSun;10-12;14-16\n"))
    assert all(cell in text and f"{cell}:" not in text for cell in row.split(";"))


def test_a_placeholder_in_markdown_is_text(read):
    assert text_of(read("a.md", "Use <your name> as <b>subject</b>")) == "Use <your name> as subject"


def test_a_row_of_two_cells_above_a_narrow_table_is_not_its_header(read):
    text = text_of(read("a.csv", "Exported;2027-01-08;\nWho;Day;Year\nAdults;;90\n"))
    assert text == "Exported | 2027-01-08\n\nWho: Adults | Year: 90"


def test_a_csv_file_without_a_header_gets_no_labels(read):
    assert ":" not in text_of(read("a.csv", "sep=;\nMonday;closed\nTuesday;9–17\n"))
    assert ":" not in text_of(read("a.csv", "Monday,Closed,On request\nTuesday,9-12,14-18\n"))


def test_a_csv_file_whose_columns_are_in_doubt_says_so(read):
    assert "Row 3 has more cells" in read("a.csv", "Room,Price,Seats\nHall,300,120\nStudio,80,50,25\n").content.problem
    assert "quotation mark" in read("a.csv", 'Room,Price\n"Hall,300\nStudio,80\n').problem
