"""The ids of what was erased: in the database for every machine, and in a file in case the database is lost."""

import contextlib
import os
from collections.abc import Collection
from typing import NamedTuple

from deskbell.site import Site

FILE = "erasures.txt"
SINCE = "erasures_recorded_since"


class Record(NamedTuple):
    since: float
    ids: set[str]


def begin(site: Site) -> float:
    """Note from when on the record is complete."""
    since = site.store.values.set_default(SINCE, str(site.store.database.now()))
    with contextlib.suppress(FileExistsError), (site.var_dir / FILE).open("x") as file:
        file.write(f"{since}\n")
    return float(since)


def add(site: Site, ids: Collection[str]) -> None:
    if ids:
        site.store.erasures.add(ids)
        # A full disk must not stand in the way of an erasure, and the database has the ids.
        with contextlib.suppress(OSError):
            begin(site)
            with (site.var_dir / FILE).open("a") as file:
                file.write("".join(f"{each}\n" for each in ids))
                file.flush()
                os.fsync(file.fileno())


def read(site: Site) -> Record:
    since = begin(site)
    lines = (site.var_dir / FILE).read_text("utf-8-sig", errors="replace").split()
    with contextlib.suppress(ValueError, IndexError):
        since = min(since, float(lines[0]))
    return Record(since, site.store.erasures.all() | {line for line in lines if "_" in line})


def write_back(site: Site, record: Record) -> None:
    site.store.erasures.add(record.ids)
    site.store.values.set(SINCE, str(record.since))
