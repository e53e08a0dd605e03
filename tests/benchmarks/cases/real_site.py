"""Debian's python3-doc, served on loopback: a pass with nothing changed against the first, and its navigation once."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.site import own_settings
from tests.support.website import PYTHON_DOCS, PYTHON_DOCS_NAVIGATION, Website

from ..report import Comparison


async def run(repeats):
    if not PYTHON_DOCS.is_dir():
        print("Skipped: Debian's python3-doc is not installed.")
        return
    with Website(PYTHON_DOCS) as web:
        first, second = zip(*(two_passes(web.url) for _ in range(repeats)), strict=True)
    yield Comparison("A second crawl from the home page, by conditional requests", second, "first", first, 0.1)


def two_passes(address):
    with tempfile.TemporaryDirectory(prefix="deskbell-bench-") as directory:
        conf = Path(directory, "themes/default/conf.json")
        conf.parent.mkdir(parents=True)
        conf.write_text(json.dumps({"chatbot": {"knowledge": {"sites": [address]}}}))
        times = []
        for _ in range(2):
            started = time.monotonic()
            deskbell(directory, "index")
            times.append((time.monotonic() - started) * 1000)
        queries = "\n".join(["prompt for a password without echoing", *PYTHON_DOCS_NAVIGATION])
        found, *others = map(json.loads, deskbell(directory, "search", "-", "--json", input=queries).splitlines())
    assert found[0]["source"].endswith("/library/getpass.html")
    for words, hits in zip(PYTHON_DOCS_NAVIGATION, others, strict=True):
        assert sum(words in hit["text"] for hit in hits) <= 1, words
    return times


def deskbell(directory, *arguments, **options):
    environment = {name: value for name, value in os.environ.items() if name not in own_settings()}
    environment["DESKBELL_EMBEDDING_MODEL"] = "off"  # only the reading is measured
    command = [Path(sys.executable).with_name("deskbell"), "--site", directory, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900, **options)
    if done.returncode:
        raise RuntimeError(f"deskbell {arguments[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout
