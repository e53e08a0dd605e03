"""The Tests pages."""
