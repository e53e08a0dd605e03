"""Beside `deskbell consumer` in this folder: python shout.py"""

from parsers import Shout

from deskbell import ask

print(ask("Say hello.", Shout()).wait(timeout=300))
