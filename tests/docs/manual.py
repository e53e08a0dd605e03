"""The manual's pages, and the examples on them."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DRAWINGS = ("text", "mermaid")


def page(name):
    return (ROOT / name).read_text("utf-8")


EXAMPLES = sorted(
    {
        token.content
        for path in PAGES
        if path.name != "tutorial.md"  # test_tutorial.py runs all of it
        for token in MarkdownIt().parse(page(path))
        if token.type in ("fence", "code_block") and token.info not in DRAWINGS
    }
)


def examples_with(words):
    return [example for example in EXAMPLES if words in example]
