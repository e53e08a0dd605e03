"""Puts a backup in place of a site's database and functions' data: all of it, or nothing."""

import contextlib
import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from deskbell.errors import DeskbellError
from deskbell.runs import transitions
from deskbell.service.archive import erasure, erasure_record
from deskbell.service.operations import serving
from deskbell.service.operations.backup import DATA, DATABASE, MANIFEST, flush_to_disk
from deskbell.site import Site
from deskbell.store import copying
from deskbell.store.audit import COMMAND
from deskbell.store.migrations import FORMAT_VERSION

UNDER_WAY = "It was under way when the backup was taken from which the site was restored."
# What zipfile and json raise on damaged bytes.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, RuntimeError)


class Restored(NamedTuple):
    taken_at: str
    ended_runs: int
    erased_again: int  # conversations
    unrecorded: tuple[str, str] | None  # erasures between these times are unknown here


def restore(site: Site, file: Path, replace: bool = False) -> Restored:
    data = (site.var_dir / DATA).resolve()
    try:
        with (
            serving.excluding_servers(site),
            tempfile.TemporaryDirectory(prefix=".deskbell-restore-", dir=data.parent) as folder,
        ):
            _check_site(site, data, replace)
            if file.resolve().is_relative_to(data):
                raise DeskbellError(f"{file} is in var/data, which a restore replaces. Move it elsewhere first.")
            taken_at = _unpack(file, Path(folder))
            record = erasure_record.read(site)
            counts = _put_in_place(site, Path(folder), data, replace, record)
    except OSError as error:
        fix = "Check that this user may read the backup and write to var/, and that the disk has room."
        raise DeskbellError(f"Nothing was restored: {error}. {fix}") from None
    except copying.SqliteError as error:
        fix = f"If var/{DATABASE} is damaged, move it and its -wal and -shm files away. If not, use another backup."
        raise DeskbellError(f"Nothing was restored: {error}. {fix}") from None
    site.store.database.scrub()
    start, end = (datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds") for moment in record.gap)
    return Restored(taken_at, *counts, (max(start, taken_at), end) if end > taken_at else None)


def _check_site(site: Site, data: Path, replace: bool) -> None:
    if site.store.consumers.served_queues():
        raise DeskbellError(
            "The site is being served: a consumer is alive. Stop deskbell on every machine. "
            f"One that was killed counts as alive for {site.settings.lease_seconds} seconds."
        )
    if not replace and (copying.has_data(site.store.database) or any(data.glob("*"))):
        raise DeskbellError("The site has data already. Back that up, then pass --replace to discard it.")


def _unpack(file: Path, folder: Path) -> str:
    """Extract the backup, which tests every checksum, and return the time at which it was taken."""
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] > FORMAT_VERSION:
                raise DeskbellError(
                    f"{file} has format {manifest['format']}, but this deskbell knows only {FORMAT_VERSION}. "
                    "Upgrade deskbell."
                )
            if len(archive.namelist()) != manifest["entries"] or DATABASE not in archive.namelist():
                raise zipfile.BadZipFile("files are missing")
            (folder / DATA).mkdir(0o700)
            for entry in archive.infolist():
                path = Path(archive.extract(entry, folder))
                path.chmod(0o700 if entry.is_dir() or entry.external_attr >> 16 & 0o100 else 0o600)
            taken_at = str(manifest["taken_at"])
    except DAMAGE as error:
        raise DeskbellError(f"{file} is damaged or no deskbell backup ({error}). Use another copy.") from None
    for path in (folder / DATA, *(folder / DATA).rglob("*")):
        flush_to_disk(path)
    return taken_at


def _put_in_place(
    site: Site, folder: Path, data: Path, replace: bool, record: erasure_record.Record
) -> tuple[int, int]:
    """Replace the tables and var/data. Return the numbers of runs ended and of conversations erased again."""
    database = site.store.database
    # The moves end after the transaction, so that a failed commit undoes them.
    with copying.opened_copy(folder) as copy, contextlib.ExitStack() as moves, database.transaction():
        database.lock_schema()
        with copying.keeping_accounts_and_spending(database) if replace else contextlib.nullcontext():
            copying.replace_rows(copy, database)
        run_ids = copying.unfinished_runs(database)
        for run_id in run_ids:
            _end(site, run_id)
        erasure_record.write_back(site, record)
        erased = erasure.erase_again(site)
        site.store.audit.add(COMMAND, "restored")
        if data.exists():
            moves.enter_context(_moved(data, folder / "replaced"))
        moves.enter_context(_moved(folder / DATA, data))
        flush_to_disk(data.parent)
    database.flush()
    return len(run_ids), erased


@contextlib.contextmanager
def _moved(source: Path, target: Path) -> Iterator[None]:
    source.rename(target)
    try:
        yield
    except BaseException:
        target.rename(source)
        raise


def _end(site: Site, run_id: str) -> None:
    """End a run that was under way in the backup, and mark its open calls as unknown.

    The run went on after the backup was taken, so even a call that had not started by then may have been made.
    """
    if run := site.store.runs.lock(run_id):
        for call in site.store.calls.in_run(run.conversation_id, run.id):
            if call.is_open:
                transitions.close_call(site, call, "unknown", transitions.OUTCOME_UNKNOWN, UNDER_WAY)
        transitions.abort(site, run, "failed", "interrupted", UNDER_WAY)
