"""The Knowledge pages."""
