"""Downloads from Hugging Face, announced beforehand and with progress."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import RepoFile, hf_hub_download, list_repo_tree
from huggingface_hub.utils.tqdm import tqdm

from deskbell.errors import DeskbellError
from deskbell.local_model import convert

QUANTISATIONS = ("q8_0.gguf", "q4_k_m.gguf")  # best first
# RuntimeError comes from the Xet transfer library, ValueError from a name that the hub does not allow.
HUB_ERRORS = (OSError, httpx2.HTTPError, RuntimeError, ValueError)


def publishers_gguf(repo: str, report: Callable[[str], None]) -> Path | None:
    """A ready file from the repository itself or from its `-GGUF` sibling, if one downloads."""
    for source in (repo, f"{repo}-GGUF"):
        try:
            sizes = _file_sizes(source)
            names = [name for ending in QUANTISATIONS for name in sizes if _is_model(name, ending)]
            if names:
                return _download(source, names[0], sizes[names[0]], report)
        except HUB_ERRORS:
            continue  # converting is the way out, and it reports a hub that is out of reach
    return None


def weights(repo: str, report: Callable[[str], None]) -> Path:
    """A folder with the files that the converter reads."""
    try:
        sizes = _file_sizes(repo)
        if missing := [name for name in (*convert.SETTINGS, convert.WEIGHTS) if name not in sizes]:
            raise DeskbellError(f"{repo} has neither a Q8_0 or Q4_K_M GGUF file nor {missing[0]}. {convert.USE_GGUF}")
        folder = [Path(hf_hub_download(repo, name)) for name in convert.SETTINGS][-1].parent
        convert.check_supported(folder)  # before gigabytes are spent on it
        return _download(repo, convert.WEIGHTS, sizes[convert.WEIGHTS], report).parent
    except HUB_ERRORS as error:
        raise DeskbellError(
            f"Cannot download {repo} from Hugging Face: {' '.join(str(error).split())} Check the name, the "
            "connection and the free disk space, or set DESKBELL_LOCAL_MODEL to a GGUF file."
        ) from error


def _is_model(name: str, ending: str) -> bool:
    return name.lower().endswith(ending) and "mmproj" not in name.lower()  # that is an image encoder


def _file_sizes(repo: str) -> dict[str, int]:
    return {entry.path: entry.size for entry in list_repo_tree(repo) if isinstance(entry, RepoFile)}


def _download(repo: str, name: str, size: int, report: Callable[[str], None]) -> Path:
    shown = 0

    class Progress(tqdm):
        """Reports whole lines, which read as well in a log as in a terminal."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"file": io.StringIO(), "disable": False})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            nonlocal shown
            super().update(n)
            percent = min(100, int(10 * self.n / size) * 10)
            if percent > shown:
                shown = percent
                report(f"  {percent}% of {size / 1e6:,.0f} MB")

    report(f"Downloading {repo} ({name}, {size / 1e6:,.0f} MB) from Hugging Face. This happens once.")
    return Path(hf_hub_download(repo, name, tqdm_class=Progress))
