"""Copying files from huggingface.co, with consent, progress and cancelling."""

import io
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from eureca.errors import Refusal
from eureca.progress import Progress

Consent = Callable[[str], bool]
"""Shows a notice to the user, and says whether they agree."""

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class RemoteFolder:
    """Some files of one folder of a repository. `size` is about their bytes in all."""

    repository: str
    kind: str  # "model" or "dataset"
    name: str
    files: tuple[str, ...]
    size: int
    terms: str
    optional_files: tuple[str, ...] = ()

    @property
    def address(self) -> str:
        return f"https://huggingface.co/{'datasets/' if self.kind == 'dataset' else ''}{self.repository}"

    @property
    def notice(self) -> str:
        return f"This downloads {self.name} ({self.size / 1e9:.2f} GB) from {self.address}.\n{self.terms}"


def fetch(remote: RemoteFolder, staging: Path, consent: Consent, progress: Progress) -> Path:
    """Download into `staging` and return the folder. Files that an earlier try completed are kept."""
    if not consent(remote.notice):
        raise Refusal(f"{remote.name} was not downloaded, as its terms were not accepted.")
    transfer = _Transfer(remote, staging)
    pool = ThreadPoolExecutor(1)
    try:
        job = pool.submit(transfer.run)
        while True:
            progress(min(transfer.received / remote.size, 1), f"Downloading {remote.name}")
            if wait([job], _POLL_SECONDS).done:
                break
    finally:
        transfer.cancelled.set()
        pool.shutdown(wait=False)
    if failure := job.exception():  # each of the hub's transports has its own kinds
        cause = " ".join(str(failure.__cause__ or failure).split())[:200]
        raise Refusal(
            f"{remote.name} could not be downloaded ({cause}). Try again, or copy its folder from "
            f"{remote.address} on another computer and name that folder."
        )
    return staging / remote.name


class _Transfer:
    """Runs on its own thread, because the hub's client is silent for as long as the network is."""

    def __init__(self, remote: RemoteFolder, staging: Path) -> None:
        self.remote, self.staging = remote, staging
        self.received = 0
        self.cancelled = threading.Event()

    def count(self, received: int) -> None:
        if self.cancelled.is_set():
            raise InterruptedError("the download was cancelled")
        self.received = received

    def run(self) -> None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError
        from tqdm import tqdm

        remote, count, finished = self.remote, self.count, 0

        class Counter(tqdm):
            def __init__(self, *args: object, **options: object) -> None:
                super().__init__(*args, **{**options, "file": io.StringIO()})

            def update(self, n: float | None = 1) -> None:
                super().update(n)
                count(finished + int(self.n))

        for file in (*remote.files, *remote.optional_files):
            count(finished)
            try:
                path = hf_hub_download(
                    remote.repository,
                    f"{remote.name}/{file}",
                    repo_type=remote.kind,
                    local_dir=self.staging,
                    tqdm_class=Counter,
                )
            except RemoteEntryNotFoundError:
                if file not in remote.optional_files:
                    raise
            else:
                finished += Path(path).stat().st_size
