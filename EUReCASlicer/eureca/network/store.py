"""The published models on this computer: finding, downloading and removing them."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from eureca.errors import Refusal
from eureca.network.catalogue import PUBLISHED, published_model
from eureca.network.folder import MANIFEST_FILE, OPTIONS_FILE, WEIGHT_FILES, ModelFolder
from eureca.network.hub import Consent, RemoteFolder, fetch
from eureca.progress import Progress, silent

REPOSITORY = "jzhu35/EUReCA"
MODEL_BYTES = 841_000_000
LICENCE = (
    "The weights belong to the authors of EUReCA and are licensed CC BY-NC 4.0: give credit, and make no "
    "commercial use of them. They are for research only, and not for clinical decisions."
)


def cache_folder() -> Path:
    """EURECA_MODELS, or a folder in the user's cache."""
    if chosen := os.environ.get("EURECA_MODELS"):
        return Path(chosen).expanduser()
    cache = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "eureca", "models")


def is_downloaded(name: str) -> bool:
    return (cache_folder() / name).is_dir()


def find_model(model: str | Path) -> ModelFolder:
    """A model's folder, or the name of a published model that has been downloaded. Never downloads."""
    path, name = Path(model).expanduser(), str(model)
    if path.is_dir():
        return ModelFolder.open(path)
    if name not in PUBLISHED:
        raise Refusal(f"{name!r} is not a model. Give a model's folder, or one of {', '.join(PUBLISHED)}.")
    if not is_downloaded(name):
        raise Refusal(
            f"The model {name} is not on this computer. Run `eureca models download {name}`, "
            "or give the folder of a copy as the model."
        )
    return ModelFolder.open(cache_folder() / name)


def download_model(name: str, consent: Consent, progress: Progress = silent) -> ModelFolder:
    """Download a published model, if it is not here yet and `consent` accepts its licence notice."""
    files = (OPTIONS_FILE, *WEIGHT_FILES.values())
    remote = RemoteFolder(
        REPOSITORY, "model", published_model(name).name, files, MODEL_BYTES, LICENCE, (MANIFEST_FILE,)
    )
    return ModelFolder.open(cached(remote, consent, progress, check=ModelFolder.open))


def remove_model(name: str) -> bool:
    """Delete a published model, or its unfinished download, from the cache. False if there was neither."""
    folders = [
        path for path in (cache_folder() / published_model(name).name, _staging(name)) if path.exists()
    ]
    try:
        for folder in folders:
            if folder.is_symlink():
                folder.unlink()
            else:
                shutil.rmtree(folder)
    except OSError as problem:
        raise Refusal(f"{name} could not be removed ({problem}). Delete {folder} by hand.") from None
    return bool(folders)


def cached(
    remote: RemoteFolder, consent: Consent, progress: Progress, check: Callable[[Path], object]
) -> Path:
    """The folder in the cache. It appears there only when it is complete and `check` has not refused it."""
    target, staging = cache_folder() / remote.name, _staging(remote.name)
    if target.is_dir():
        return target
    existing = next(folder for folder in target.absolute().parents if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise Refusal(f"{existing} cannot be written to. Set EURECA_MODELS to a folder that can.")
    folder = fetch(remote, staging, consent, progress)
    try:
        check(folder)
        folder.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return target


def _staging(name: str) -> Path:
    return cache_folder() / f".{name}.partial"
