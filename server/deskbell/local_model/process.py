"""Finds the site's model server, or starts it."""

from pathlib import Path

from deskbell.hosting.process import SharedServer

# llama.cpp's threads spin while they wait for each other, which is ruinous on cores that are shared.
ENVIRONMENT = {"GOMP_SPINCOUNT": "3000"}


class LocalModel(SharedServer):
    def __init__(self, var_dir: Path, choice: str | None) -> None:
        super().__init__(var_dir, "local model", "deskbell.local_model.server", choice or "", ENVIRONMENT)
