"""What the widget may know about a theme. All of it is public."""

from deskbell.records import Json
from deskbell.records.theme import Theme
from deskbell.service.chat import consent
from deskbell.site import Site
from deskbell.web.markdown import render
from deskbell.web.widget.look import look_of
from deskbell.web.widget.strings import direction_of, strings_for


def describe(site: Site, theme: Theme) -> Json:
    strings = strings_for(theme)
    return {
        "name": theme.name,
        "title": theme.title or strings["title"],
        "greeting": theme.greeting,
        "greeting_blocks": render(theme.greeting),
        "starters": list(theme.starters),
        "language": theme.visitor_language,
        "languages": list(theme.languages),
        "timezone": theme.timezone,
        "direction": direction_of(theme),
        "strings": strings,
        "look": look_of(theme),
        "attachments": bool(theme.widget.get("attachments")),
        "handover": theme.handover,
        "consent": _describe_consent(theme),
        "offline": theme.is_offline,
        "demo": site.uses_local_model(theme),
    }


def _describe_consent(theme: Theme) -> Json | None:
    version, text = consent.current_version(theme), consent.wording(theme)
    return {"version": version, "text": text, "blocks": render(text)} if version else None


def describe_launcher(theme: Theme) -> Json:
    """Give the little that the button needs before anyone opens the chat."""
    look = look_of(theme)
    labels = {language: strings_for(theme.in_language(language))["open"] for language in theme.languages}
    words = {"labels": labels, "failed": strings_for(theme)["error_offline"]}
    return {key: look[key] for key in ("color", "ink", "position", "stylesheet") if look[key]} | words
