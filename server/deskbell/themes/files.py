"""Files that a theme keeps beside its conf.json."""

from pathlib import Path

from deskbell.records.theme import Theme


def theme_file(theme: Theme, name: str) -> Path | None:
    """Find a file in the theme's folder. Return None if it is missing, or if the name leads out of the folder."""
    if theme.folder is None:
        return None
    path = (theme.folder / name).resolve()
    return path if path.is_relative_to(theme.folder.resolve()) and path.is_file() else None
