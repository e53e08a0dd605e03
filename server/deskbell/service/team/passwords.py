"""Choosing and checking passwords. Only their scrypt hashes are kept."""

import functools
import secrets

from werkzeug.security import check_password_hash, generate_password_hash

from deskbell.blocking import run_blocking
from deskbell.errors import Refused
from deskbell.settings import MIN_PASSWORD_CHARACTERS

ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"  # no look-alikes


def generate() -> str:
    return "-".join("".join(secrets.choice(ALPHABET) for _ in range(5)) for _ in range(4))


def checked(password: str) -> str:
    if len(password.strip()) < MIN_PASSWORD_CHARACTERS:
        raise Refused("short_password", f"A password needs at least {MIN_PASSWORD_CHARACTERS} characters.")
    return password


def hashed(password: str) -> str:
    return run_blocking(lambda: generate_password_hash(_plain(password)))


def matches(password_hash: str, attempt: str) -> bool:
    """Check a password. A missing account or password takes just as long, so that timing reveals no names."""
    compared = password_hash or _decoy()
    return run_blocking(lambda: check_password_hash(compared, _plain(attempt))) and bool(password_hash)


@functools.cache
def _decoy() -> str:
    return hashed(generate())


def _plain(password: str) -> str:
    """Strip the spaces that often come along with a pasted password."""
    return password.strip().encode(errors="replace").decode()
