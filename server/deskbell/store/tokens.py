"""How secret tokens are stored: as hashes, so that a copy of the database gives none of them away."""

import hashlib


def hash_token(token: str) -> str:
    """Hash a random token. A fast hash is enough, since a token, unlike a password, is too long to guess."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
