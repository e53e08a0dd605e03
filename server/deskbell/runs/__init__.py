"""The engine: how a stored message becomes an answer."""
