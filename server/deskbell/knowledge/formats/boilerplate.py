"""Removes a page's navigation and cookie notice. Doubtful text stays, since the index keeps repeats only once."""

import re

from turbohtml import Element

from deskbell.knowledge.formats import is_document

_CONTENT = "main, [role=main], article, h1:not(:has(a), a h1)"
_NAVIGATION = "nav, [role=navigation], [role=menu], [role=menubar], [role=search], search"
# These names prove nothing, since a "menu" may be a restaurant's.
_MAY_BE_NAVIGATION = (
    ":is(div, ul, ol, p, table):is([class*=nav i], [id*=nav i], [class*=menu i], [id*=menu i], [class*=pagination]), "
    "body > header :is(ul, div), [role=banner] :is(ul, div)"
)
_AIDS = (
    ":is([class*=breadcrumb i], [id*=breadcrumb i]):not(body, :has(h1, h2, p, main, article)), "
    "a:is(.headerlink, .anchorjs-link, .hash-link, [class*=skip])[href^='#']"
)
_CONTACT = "a:is([href^='tel:'], [href^='mailto:'])"
_PAGE_LINK = f"a[href]:not({_CONTACT})"
MOST_LETTERS_IN_NAVIGATION = 100  # outside its links
LEAST_LINKS_IN_AN_INDEX = 100

_CONSENT_NAMES = (
    "cookie",
    "consent",
    "gdpr",
    "dsgvo",
    "cmplz",
    "onetrust",
    "borlabs",
    "usercentrics",
    "didomi",
    "klaro",
)
_MAY_BE_NOTICE = ", ".join(f"[{key}*={name} i]" for name in _CONSENT_NAMES for key in ("id", "class", "aria-label"))
_NOTICE_NAME = re.compile(
    r"(?i)(?:cookie|consent|gdpr)s?[-_ ]*(?:banner|notice|notif|consent|law|popup|modal|hinweis|message|warning|dialog)"
    r"|cookiebot|cmplz|onetrust|borlabs|usercentrics|didomi|klaro"
)
_ABOUT_CONSENT = re.compile(r"(?i)cookie|consent|privacy|datenschutz|tracking")
_NOTICE_WORDING = re.compile(
    r"(?i)\b(?:uses?|using|verwende[nt]|nutz(?:t|en)|benutz(?:t|en)|setz(?:t|en)|utilis\w+|utiliz\w+|usamos|gebruik\w*)"
    r"(?: \w+){0,2} cookies?\b|\bcookies (?:\w+ ){0,6}(?:verwendet|gesetzt|genutzt|are used)"
)
_AGREEMENT = re.compile(
    r"(?i)\W*(?:ok\b|okay|got it|ich bin einv|ich stimme|i? ?agree|allow|ac+ept"
    r"|akzept|alle |zustimm|einverst|verstanden)"
)
LONGEST_UNNAMED_NOTICE = 800
_MORE_THAN_A_NOTICE = f"html, body, :has({_CONTENT}, footer)"


def remove(body: Element, has_unclosed_nav: bool) -> None:
    _remove_cookie_notices(body)
    body.remove(_AIDS)
    for element in body.select(_NAVIGATION):
        is_unclosed = has_unclosed_nav and element.tag == "nav" and element.next_sibling is None
        if not is_unclosed and not _holds_facts(element):
            element.extract()
            continue
        # A <nav> that was never closed holds the rest of the page.
        for part in element.select(":scope > :is(a, button), ul, ol"):
            if not part.closest("main, article") and not part.matches(_CONTACT) and not _unlinked(part):
                part.extract()
    for element in body.select(_MAY_BE_NAVIGATION):
        if _is_only_links(element, least=2, unlinked_share=0) and not element.closest("main, article"):
            element.extract()
    for element in body.select("ul:not(ul ul)"):
        if _is_only_links(element, least=LEAST_LINKS_IN_AN_INDEX, unlinked_share=0.25):
            element.extract()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _unlinked(element: Element) -> str:
    """Collect the letters and digits that are neither in links to pages nor on buttons."""
    if element.closest(f"{_PAGE_LINK}, button"):
        return ""
    outside = "ancestor::a[@href][not(starts-with(@href, 'tel:') or starts-with(@href, 'mailto:'))] or ancestor::button"
    return _letters("".join(map(str, element.xpath_iter(f".//text()[not({outside})]"))))


def _holds_facts(navigation: Element) -> bool:
    """Tell whether a navigation element also holds content, contact details or much unlinked text."""
    if navigation.select_one(f"{_CONTENT}, {_CONTACT}") or any(map(_unlinked, navigation.select("p, td, dd, address"))):
        return True
    unlinked = _unlinked(navigation)
    return len(unlinked) > MOST_LETTERS_IN_NAVIGATION and len(unlinked) * 2 > len(_letters(navigation.text))


def _is_only_links(element: Element, least: int, unlinked_share: float) -> bool:
    links = element.select("a[href]")
    if len(links) < least or element.select_one(f"{_CONTENT}, {_CONTACT}"):
        return False
    unlinked = _unlinked(element)
    # An index has a few unlinked keywords. A list of linked products has prices.
    if len(unlinked) > unlinked_share * len(_letters(element.text)) or sum(map(str.isdigit, unlinked)) > len(links) / 4:
        return False
    return not any(is_document(re.split("[?#]", link.attr("href") or "")[0]) for link in links)


def _remove_cookie_notices(body: Element) -> None:
    for element in body.select(f"{_MAY_BE_NOTICE}, dialog, [role=dialog], [role=alertdialog]"):
        if element.select_one("main, [role=main], article") or not _ABOUT_CONSENT.search(element.text):
            continue
        is_named = _NOTICE_NAME.search(" ".join(element.attr(key) or "" for key in ("id", "class", "aria-label")))
        has_buttons = any(_AGREEMENT.match(each.text) for each in element.select("button, a"))
        is_worded = _NOTICE_WORDING.search(element.text) and not element.closest("main, article")
        is_wrapper = element.select_one("h1") and len(element.text) * 2 > len(body.text)
        if (is_named or has_buttons or is_worded) and not is_wrapper:
            element.extract()
    buttons = (
        each for each in body.select("button, a, [class*=accept i], [role=button]") if _AGREEMENT.match(each.text)
    )
    for above in dict.fromkeys(above for button in buttons for above in list(button.ancestors)[:3]):
        text = " ".join(above.text.split())
        is_notice = len(text) < LONGEST_UNNAMED_NOTICE and _NOTICE_WORDING.search(text)
        if is_notice and isinstance(above, Element) and above.parent and not above.matches(_MORE_THAN_A_NOTICE):
            above.extract()
