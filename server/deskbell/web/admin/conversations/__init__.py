"""The Conversations pages."""
