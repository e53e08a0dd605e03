"""The API for Python programs: `ask()`, its parsers and the handle that it returns."""
