"""Downloads from Hugging Face, announced beforehand and with progress."""

import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import RepoFile, hf_hub_download, list_repo_tree
from huggingface_hub.utils.tqdm import tqdm

# RuntimeError comes from the Xet transfer library, ValueError from a name that the hub does not allow.
HUB_ERRORS = (OSError, httpx2.HTTPError, RuntimeError, ValueError)


def file_sizes(repo: str) -> dict[str, int]:
    return {entry.path: entry.size for entry in list_repo_tree(repo) if isinstance(entry, RepoFile)}


def download(repo: str, sizes: Mapping[str, int], report: Callable[[str], None]) -> Path:
    """Fetch the files that `sizes` names into the hub's cache, and return their folder."""
    total, done, shown = sum(sizes.values()), 0, 0

    class Progress(tqdm):
        """Reports whole lines, which read as well in a log as in a terminal."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"file": io.StringIO(), "disable": False})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            nonlocal shown
            super().update(n)
            percent = min(100, int(10 * (done + self.n) / total) * 10)
            if percent > shown:
                shown = percent
                report(f"  {percent}% of {total / 1e6:,.0f} MB")

    report(f"Downloading {repo} ({', '.join(sizes)}, {total / 1e6:,.0f} MB) from Hugging Face. This happens once.")
    for name, size in sizes.items():
        path = Path(hf_hub_download(repo, name, tqdm_class=Progress))
        done += size
    return path.parent
