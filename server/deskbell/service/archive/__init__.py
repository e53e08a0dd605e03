"""Conversations afterwards: reading, finding, exporting and erasing them."""
