"""Tells a page's content from what surrounds it. In doubt, text stays: a short page may hold a single fact."""

import re

from lxml.html import HtmlElement

_NEVER_TEXT = ("script", "style", "template", "noscript", "svg", "iframe", "select", "textarea", "nav", "dialog")
_ROLES = {"navigation", "search", "banner", "contentinfo", "menu", "menubar", "dialog", "alertdialog"}
_AIDS = re.compile(r"(?:^|\s)(?:breadcrumbs?|pagination|headerlink|skip-link|cookie-(?:banner|notice|consent))(?:\s|$)")
# A "menu" may be a restaurant's; one for navigation is known by its links.
_FRAME = re.compile(r"(?:^|\s)(?:(?:site|main|top|page)[-_]?)?(?:nav|navbar|navigation|footer|sidebar)(?:\s|$)")
_OWN_PARTS = "ancestor::article | ancestor::section"
_LINK = "a[@href][not(starts-with(@href, 'tel:') or starts-with(@href, 'mailto:'))]"
_HEADINGS = ".//h1 | .//h2 | .//h3 | .//h4"
# How many links, with no other word among them, are navigation.
_LINKS_IN_MAIN, _LINKS_ELSEWHERE = 8, 2
_LINKS_IN_AN_INDEX = 30
_CONTAINERS = ("ul", "ol", "div", "p", "table", "center", "header")


def content(page: HtmlElement) -> list[HtmlElement]:
    """Prunes the page, and gives the parts of it to read."""
    for element in page.xpath("body//*"):
        if _is_never_content(element):
            element.drop_tree()
    mains = [main for main in page.xpath(".//main | .//*[@role='main']") if main.text_content().strip()]
    mains = [main for main in mains if not any(above in mains for above in main.iterancestors())]
    for main in mains:
        _drop_link_lists(main, _LINKS_IN_MAIN)
    if mains:
        return mains
    for element in page.xpath("body//*"):
        if _is_frame(element):
            element.drop_tree()
    _drop_link_lists(page, _LINKS_ELSEWHERE)
    return [page]


def _names(element: HtmlElement) -> str:
    return f"{element.get('id', '')} {element.get('class', '')}".lower()


def _is_never_content(element: HtmlElement) -> bool:
    if element.tag in _NEVER_TEXT or element.get("role") in _ROLES:
        return True
    if element.tag == "button":  # unless it is the question of an accordion
        return element.get("aria-expanded") is None and element.getparent().tag not in ("h2", "h3", "h4", "dt")
    return bool(_AIDS.search(_names(element))) and element.find(".//h1") is None


def _is_frame(element: HtmlElement) -> bool:
    if element.tag in ("header", "footer", "aside") or _FRAME.search(_names(element)):
        return not element.xpath(f"{_OWN_PARTS} | .//article | .//h1[not(.//a or ancestor::a)]")
    return False


def _drop_link_lists(parent: HtmlElement, least: int) -> None:
    for element in list(parent):
        if element.tag in _CONTAINERS and _is_only_links(element, least):
            element.drop_tree()
        else:
            _drop_link_lists(element, least)


def _is_only_links(element: HtmlElement, least: int) -> bool:
    links = element.xpath(f"count(.//{_LINK})")
    if links < least or element.xpath(_HEADINGS):
        return False
    unlinked = "".join(element.xpath(f".//text()[not(ancestor::{_LINK})]", smart_strings=False))
    # An index has a few unlinked keywords; a list of linked products has prices.
    is_index = element.tag == "ul" and links >= _LINKS_IN_AN_INDEX and len(re.findall(r"\d+", unlinked)) < links / 10
    allowed = _letters(element.text_content()) / 5 if is_index else 0
    return _letters(unlinked) <= allowed


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
