"""A theme's knowledge as runs, commands and the backend use it: searching it, and keeping its vectors current."""
