import json
import os
import pty
import re
import subprocess
import sys

import pytest

from deskbell.settings import Settings
from tests.doubles.model import Call, Reply
from tests.support.site import tool

LOGGING = """
import logging, sys
from deskbell.logs import configure_server_logging
configure_server_logging(sys.argv[1] or None)
logging.getLogger("psycopg.pool").warning("Lost")
try:
    1 / 0
except ZeroDivisionError:
    logging.getLogger("huey.consumer").exception("Two\\nlines on run_%s", "a" * 27)
"""


def test_a_served_site_logs_json_with_run_ids_and_shows_its_password(site, model):
    site.set(DESKBELL_LOG_FORMAT="", DESKBELL_ADMIN_PASSWORD="")
    site.theme(tools=[tool("crash")]).functions("def crash(arguments):\n    return 1 / 0\n")
    model.script(Reply(calls=[Call("crash")]))
    visitor = site.serve().visitor()
    visitor.ask("Crash")
    site.http.post("/api/v1/themes/default/conversations", json={"identity": "forged"})
    entries = [json.loads(line) for line in site.log.splitlines() if line.startswith("{")]
    (crash,) = (entry for entry in entries if entry.get("run_id") == visitor.run_id)
    assert crash["level"] == "error" and "ZeroDivisionError" in crash["message"]
    assert any("identity was refused" in entry["message"] and entry["pid"] != crash["pid"] for entry in entries)
    assert re.search(r"password for /admin.*: \w{5}-", site.log)


def test_libraries_log_one_object_a_line_with_the_traceback_inside():
    log = subprocess.run([sys.executable, "-c", LOGGING, ""], capture_output=True, text=True, check=True).stderr
    pool, huey = map(json.loads, log.splitlines())
    assert (pool["logger"], pool["message"], "run_id" in pool) == ("psycopg.pool", "Lost", False)
    assert huey["run_id"] == "run_" + "a" * 27 and "ZeroDivisionError" in huey["traceback"]


@pytest.mark.parametrize(("chosen", "expected"), [("", b" WARNING Lost"), ("json", b'"message": "Lost"')])
def test_a_terminal_gets_text_unless_json_is_chosen(chosen, expected):
    screen, terminal = pty.openpty()
    try:
        subprocess.run([sys.executable, "-c", LOGGING, chosen], stderr=terminal, check=True)
        assert expected in os.read(screen, 4096)
    finally:
        os.close(screen)
        os.close(terminal)


def test_an_unknown_format_is_a_fault():
    assert Settings({"DESKBELL_LOG_FORMAT": "JSON"}).log_format == "json"
    assert "json or text" in str(*Settings({"DESKBELL_LOG_FORMAT": "xml"}).faults())
