"""The splitter."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from deskbell.knowledge.passages import LONGEST, blocks, passages


def split(markdown):
    return [text for _, text in passages(blocks(markdown))]


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(["word ", "End. ", "\n\n", "字", "。"]), st.integers(1, 900)), max_size=8))
def test_passages_are_short_and_lose_nothing(runs):
    text = "".join(piece * times for piece, times in runs)
    assert all(0 < len(passage) <= LONGEST for passage in split(text))
    assert "".join("".join(split(text)).split()) == "".join(text.split())


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["| a ", "|\n", "| --- ", "~~", "b: c | ", "d "]), st.integers(1, 400)), max_size=8
    )
)
def test_what_a_piece_repeats_never_makes_it_too_long(runs):
    assert all(len(passage) <= LONGEST for passage in split("".join(piece * times for piece, times in runs)))


def test_each_passage_of_a_table_begins_with_its_first_row():
    top = "| Room | 2026 | 2027 |\n| --- | --- | --- |\n"
    rows = [f"| Room {n} |  | {n} € |" for n in range(300)]
    cut = split(top + "\n".join(rows))
    assert len(cut) > 3 and all(passage.startswith(top) for passage in cut)
    assert [row for passage in cut for row in passage.splitlines()[2:]] == rows


def test_a_long_cell_keeps_its_row_and_column():
    cut = split("Course: Yoga | Room: Hall | Notes: " + "Bring a mat. " * 400)
    assert len(cut) > 2 and all(passage.startswith("Course: Yoga | Notes: Bring") for passage in cut[1:])


def test_a_long_struck_text_is_struck_in_every_passage():
    cut = split("~~" + "Parking is free. " * 300 + "Really.~~ It costs 2 €.")
    assert len(cut) > 2 and re.sub(r"~~.*?~~", "", "\n".join(cut)).strip() == "It costs 2 €."


def test_a_question_stays_with_its_answer():
    assert split(f"{'word ' * 270}\n\nIs there a lift?\n\n{'Yes. ' * 50}")[1].startswith("Is there a lift?\n\nYes.")
