"""Tells that a file is unchanged without reading it."""

import os

FileStamp = tuple[int, int, int, int]
_SETTLE_NS = 2_000_000_000


def file_stamp(stat: os.stat_result) -> FileStamp:
    return stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size, stat.st_ino


def has_settled(stamp: FileStamp, now_ns: int) -> bool:
    """Tell whether the stamp can be trusted. File times are coarse, so a fresh file can change and keep its stamp."""
    return now_ns - stamp[0] > _SETTLE_NS
