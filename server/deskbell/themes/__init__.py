"""Turns a conf.json into a `Theme`, or into the list of its faults."""

from deskbell.themes.catalog import THEME_NAME, Themes
from deskbell.themes.parse import parse_theme, parse_tools
from deskbell.themes.shape import conf_schema

__all__ = ["THEME_NAME", "Themes", "conf_schema", "parse_theme", "parse_tools"]
