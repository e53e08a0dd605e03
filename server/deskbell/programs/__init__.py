"""The door for Python programs: `ask()`, its parsers and the handle it returns."""
