"""Reads a site's .env file."""

import io
import re
from pathlib import Path

from dotenv.parser import parse_stream

from deskbell.errors import DeskbellError, Fault


def read_env_file(site_dir: Path) -> dict[str, str]:
    return _parse_env(_read_env(site_dir))


def _read_env(site_dir: Path) -> str:
    try:
        return (site_dir / ".env").read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):  # some call their virtual environment .env
        return ""
    except OSError as error:
        raise DeskbellError(f".env cannot be read: {error.strerror}. Let this user read it.") from None
    except UnicodeDecodeError:
        raise DeskbellError(".env is not UTF-8 text. Save it as UTF-8.") from None


def _parse_env(text: str) -> dict[str, str]:
    """Parse the lines, and raise if one is broken, since it may hold the API key. No message repeats a value."""
    values: dict[str, str] = {}
    lines: dict[str, int] = {}
    faults = []
    for name, value, original, is_broken in parse_stream(io.StringIO(text)):
        if name is None and not is_broken:
            continue
        # dotenv's line number is that of the first empty line before the entry.
        line = original.line + original.string.removesuffix(original.string.lstrip()).count("\n")
        if name is None or value is None or not re.fullmatch(r"[\w.-]+", name) or "\0" in value:
            fix = "Write NAME=value, close any quote, or begin a comment with #."
            faults.append(Fault(".env", f"line {line}", "This line cannot be read.", fix))
        elif value.strip():
            lines.setdefault(name, line)
            if values.setdefault(name, value) != value:
                problem = f"{name} has another value in line {lines[name]}."
                faults.append(Fault(".env", f"line {line}", problem, "Keep one."))
    if faults:
        raise DeskbellError("\n".join(map(str, faults)))
    return values
