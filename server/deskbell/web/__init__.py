"""The web process: the visitors' API, the widget's files and the backend."""

from deskbell.web.app import create_app

__all__ = ["create_app"]
