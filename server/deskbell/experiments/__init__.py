"""Experiments: a prompt or a theme, tried on cases and variants, checked, and reported.

`fields` and `sheet` read the files, `plan` makes trials of them, `runner` plays each against `prompts` or `bot` and
applies `checks`, `folder` keeps the record, and `summary` and `reports` tell the outcome.
"""
