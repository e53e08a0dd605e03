"""Themes: from a conf.json to a `Theme`, or to the faults that stand in the way."""

from deskbell.themes.catalog import THEME_NAME, Themes
from deskbell.themes.parse import parse_theme, parse_tools
from deskbell.themes.shape import SCHEMA_FILE

__all__ = ["SCHEMA_FILE", "THEME_NAME", "Themes", "parse_theme", "parse_tools"]
