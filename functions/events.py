"""get_events: takes a dict, with its schema in conf.json. Searches the programme by topic and period."""

import re
from datetime import date, timedelta
from typing import Any

from deskbell import Context, ToolResult

from . import programme

MOST_RESULTS = 6
# Small models put these in the query, where they would match nothing or everything.
FILLER = re.compile(
    r"all|and|any|anything|are|events?|for|from|next|the|there|this|week|what|"
    r"alle|bis|das|der|die|diese[mnrs]?|etwas|für|gibt|läuft|los|nächste[mnrs]?|programm?e?|und|"
    r"veranstaltung(en)?|was|woche"
)
PHRASES = {
    "en": {
        "free": "free",
        "none": "There are no upcoming events in that period.",
        "unmatched": "Nothing matches the topic in that period. Other events:",
        "more": "More dates follow; these are the first {}.",
    },
    "de": {
        "free": "Eintritt frei",
        "none": "In diesem Zeitraum stehen keine Veranstaltungen an.",
        "unmatched": "Zum Thema gibt es in diesem Zeitraum nichts. Andere Veranstaltungen:",
        "more": "Weitere Termine folgen; dies sind die ersten {}.",
    },
}


def get_events(arguments: dict[str, Any], context: Context) -> ToolResult:
    language = programme.language_for(context.language)
    phrases = PHRASES[language]
    today = context.now.date()
    named = _named_periods(today)
    words = re.findall(r"[^\W\d_]{3,}", arguments["query"].lower())
    topics = [word for word in words if word not in named and not FILLER.fullmatch(word)]

    days = [today + timedelta(days=ahead) for ahead in range(programme.DAYS_AHEAD + 1)]
    mentioned = [day for word in words for day in named.get(word, ())]
    mentioned += map(programme.read_date, re.findall(r"\d{4}-\d\d-\d\d", arguments["query"]))
    unstated = (min(mentioned, default=date.min), max(mentioned, default=date.max))
    first, last = sorted((_day(arguments["start"], unstated[0]), _day(arguments["end"], unstated[1])))
    events = programme.load()
    dates = [(e, day) for day in days if first <= day <= last for e in events if e.is_ahead_on(day, context.now)]
    if not dates:
        return ToolResult(phrases["none"])

    matches = [(event, day) for event, day in dates if not topics or _is_about(event, topics)]
    found = matches or dates
    cards = [_card(event, day, language) for event, day in found[:MOST_RESULTS]]
    lines = [] if matches else [phrases["unmatched"]]
    lines += [f"{card['title']}: {card['subtitle']}" for card in cards]
    if len(found) > MOST_RESULTS:
        lines.append(phrases["more"].format(MOST_RESULTS))
    return ToolResult("\n".join(lines), cards=cards)


def _named_periods(today: date) -> dict[str, tuple[date, date]]:
    """The first and last day meant by words such as "tomorrow"."""
    spans = dict.fromkeys(("today", "tonight", "heute"), (0, 0))
    spans |= dict.fromkeys(("tomorrow", "morgen"), (1, 1))
    spans |= dict.fromkeys(("weekend", "wochenende"), (5 - today.weekday(), 6 - today.weekday()))
    for names in programme.WEEKDAYS.values():
        for weekday, name in enumerate(names):
            ahead = (weekday - today.weekday()) % 7
            spans[name.lower()] = (ahead, ahead)
    return {word: (today + timedelta(first), today + timedelta(last)) for word, (first, last) in spans.items()}


def _day(text: str, unstated: date) -> date:
    return unstated if text.strip() in ("", "*") else programme.read_date(text)


def _is_about(event: programme.Event, topics: list[str]) -> bool:
    text = " ".join(f"{w.title} {w.description} {w.keywords}" for w in event.wording.values()).lower()
    # Without its plural ending, a topic has to begin a word: "films" finds "film", "art" not "party".
    stems = [re.sub(r"(?<=\w{4})(en|e|n|s)$", "", topic) for topic in topics]
    return any(re.search(rf"\b{re.escape(stem)}", text) for stem in stems)


def _card(event: programme.Event, day: date, language: str) -> dict[str, str]:
    wording = event.wording[language]
    details = (
        programme.when(event, day, language),
        wording.room,
        programme.price(event.price_eur, language) if event.price_eur else PHRASES[language]["free"],
    )
    return {"title": wording.title, "subtitle": ", ".join(details), "text": wording.description}
