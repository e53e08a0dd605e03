"""What the widget may know about a theme. All of it is public."""

from deskbell.records import Json
from deskbell.records.theme import Theme
from deskbell.site import Site
from deskbell.web.markdown import render
from deskbell.web.widget.look import look_of
from deskbell.web.widget.strings import direction_of, strings_for, translation_for


def describe(site: Site, theme: Theme) -> Json:
    strings = strings_for(theme)
    return {
        "name": theme.name,
        "title": theme.title or strings["title"],
        "greeting": theme.greeting,
        "greeting_blocks": render(theme.greeting),
        "starters": list(theme.starters),
        "language": theme.language,
        "direction": direction_of(theme),
        "strings": strings,
        "look": look_of(theme),
        "attachments": bool(theme.widget.get("attachments")),
        "offline": theme.is_offline,
        "demo": site.uses_local_model(theme),
    }


def describe_launcher(theme: Theme) -> Json:
    """The little that the button needs before anyone opens the chat."""
    strings, look = strings_for(theme), look_of(theme)
    return {key: look[key] for key in ("color", "ink", "position", "stylesheet")} | {
        "language": theme.language,
        "strings": translation_for(theme),
        "label": strings["open"],
        "failed": strings["error_offline"],
    }
