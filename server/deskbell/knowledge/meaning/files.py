"""Turns the operator's choice of embedding model into a folder on this machine."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path

from deskbell.errors import DeskbellError

DEFAULT_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
SETTINGS = ("config.json", "1_Pooling/config.json")
LARGE_FILES = ("tokenizer.json", "model.safetensors")
REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
CHOOSE = f"Set DESKBELL_EMBEDDING_MODEL to {DEFAULT_MODEL}, to a folder with its files, or to off."
FINGERPRINT_BYTES = 1 << 20


def resolve(choice: str | None, site_dir: Path) -> str:
    """Return a hub's name as it is, and a folder as an absolute path."""
    choice = choice or DEFAULT_MODEL
    folder = site_dir / Path(choice).expanduser()
    return choice if REPO_ID.fullmatch(choice) and not folder.is_dir() else str(folder)


def prepare(choice: str, report: Callable[[str], None]) -> Path:
    """Find the folder of a resolved choice. A hub's model is downloaded once, and used offline from then on."""
    folder = Path(choice) if Path(choice).is_absolute() else _from_hub(choice, report)
    check_folder(folder)
    return folder


def check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise DeskbellError(f"There is no folder {folder}. {CHOOSE}")
    if missing := _missing(folder):
        raise DeskbellError(f"{folder} lacks {', '.join(missing)}. {CHOOSE}")
    _check_family(folder, str(folder))


def fingerprint(folder: Path) -> str:
    """Identify the model by hashing the end of its weights, so that vectors of two models are never compared."""
    weights = folder / "model.safetensors"
    with weights.open("rb") as file:
        file.seek(max(0, weights.stat().st_size - FINGERPRINT_BYTES))
        return hashlib.sha256(file.read()).hexdigest()[:16]


def _missing(folder: Path) -> list[str]:
    return [name for name in (*SETTINGS, *LARGE_FILES) if not (folder / name).is_file()]


def _check_family(folder: Path, name: str) -> None:
    """Refuse other model families, which would give vectors without an error but rank passages at random."""
    try:
        config, pooling = (json.loads((folder / file).read_bytes()) for file in SETTINGS)
    except (OSError, ValueError) as error:
        raise DeskbellError(f"Cannot read the settings of {name}: {error}. {CHOOSE}") from None
    kind = config.get("model_type"), config.get("hidden_activation"), pooling.get("pooling_mode_cls_token")
    if kind != ("modernbert", "silu", True):
        raise DeskbellError(f"{name} is not a ModernBERT model with SiLU and CLS pooling. {CHOOSE}")


def _from_hub(repo: str, report: Callable[[str], None]) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    from deskbell.hosting import hub

    try:
        cached = try_to_load_from_cache(repo, SETTINGS[0])
        if isinstance(cached, str) and not _missing(Path(cached).parent):
            return Path(cached).parent
        sizes = hub.file_sizes(repo)
        if missing := [name for name in LARGE_FILES if name not in sizes]:
            raise DeskbellError(f"{repo} lacks {', '.join(missing)}. {CHOOSE}")
        config, _ = (Path(hf_hub_download(repo, name)) for name in SETTINGS)
        _check_family(config.parent, repo)
        return hub.download(repo, {name: sizes[name] for name in LARGE_FILES}, report)
    except hub.HUB_ERRORS as error:
        raise DeskbellError(
            f"Cannot download {repo} from Hugging Face: {' '.join(str(error).split()).rstrip('.')}. Check the name, "
            "the connection, and that this user can write to ~/.cache (or to XDG_CACHE_HOME). Or set "
            "DESKBELL_EMBEDDING_MODEL to a folder with the model's files, or to off."
        ) from error
