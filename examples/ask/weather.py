"""Beside `deskbell consumer` in this folder: python weather.py"""

from parsers import Weather

from deskbell import ask

for piece in ask("What is the weather in Vilnius?", Weather({"Vilnius": 25})).stream():
    print(piece, end="", flush=True)
print()
