"""Each server that is measured gets an environment with its own pinned requirements, and nothing else."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "deskbell" / "benchmarks"


def checked_out(commit):
    if not (folder := CACHE / commit).exists():
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=folder, check=True)
    return folder


def installed(pins):
    module = "deskbell" if pins.stem == "requirements" else pins.stem
    checkout = str(pins.parent) * (module == "deskbell")  # its install points at this one
    digest = hashlib.sha256(pins.read_bytes() + (sys.version + checkout).encode()).hexdigest()[:12]
    folder = CACHE / f"{module}-{digest}"
    if not (done := folder / "installed").exists():
        print(f"Installing {module} in {folder}", flush=True)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        # Linked files would be shared between the servers in memory, and lower each one's PSS.
        install = ["pip", "sync", "--link-mode=copy", "--python", folder / "bin/python", pins]
        subprocess.run([*uv, *install], cwd=pins.parent, check=True)
        done.touch()
    return folder
