import csv
import json

import pytest
from click.testing import CliRunner

from deskbell.cli import main


class Lab:
    """An experiment file in a site's directory, and the command that runs it."""

    def __init__(self, site):
        self.site, self.directory = site, site.directory

    def write(self, **fields):
        self.site.write("experiment.json", json.dumps({"experiment_name": "trial", **fields}))
        return self

    def run(self, *arguments):
        return CliRunner().invoke(main, ["experiment", *arguments], catch_exceptions=False)

    def folder(self, number="001"):
        return self.directory / "output/trial" / number

    def rows(self, number="001"):
        with (self.folder(number) / "metrics.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def lab(site, monkeypatch):
    monkeypatch.chdir(site.directory)
    return Lab(site)
