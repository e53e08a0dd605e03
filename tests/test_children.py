"""A child, and what it has started, ends with its parent."""

import os
import subprocess
import sys

import psutil
import pytest

PARENT = """
import os, sys, time
from deskbell.children import start_child
child = start_child("child", sys.argv[1])
if sys.argv[1] == "forked" and not os.fork():
    sys.stdin.read()  # the fork holds the pipe open until the test ends
    os._exit(0)
time.sleep(60)
"""
CHILD = """
import ctypes, os, subprocess, sys, time
from deskbell.children import exit_with_parent
exit_with_parent()
assert sys.stdin.read() == ""
print(os.getpid(), subprocess.Popen(["sleep", "60"]).pid)
ctypes.PyDLL(None).sleep(60) if sys.argv[1] == "stuck" else time.sleep(60)
"""


@pytest.mark.parametrize("case", ["idle", "forked", *(["stuck"] if sys.platform == "linux" else [])])
def test_a_child_and_its_own_children_end_when_the_parent_is_killed(tmp_path, case):
    (tmp_path / "child.py").write_text(CHILD)
    command, environment = [sys.executable, "-c", PARENT, case], os.environ | {"PYTHONPATH": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        processes = [psutil.Process(int(number)) for number in parent.stderr.readline().split()]
        parent.kill()
        _, alive = psutil.wait_procs(processes, timeout=5)
        assert len(processes) == 2 and [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
