"""Improving a bot: drafts and versions, corrections, and saved tests."""
