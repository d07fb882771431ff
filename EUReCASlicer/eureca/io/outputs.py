"""Writing files safely: checked before the work, never over an input, and whole or not at all."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from eureca.errors import Refusal


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that could not be written, or that is or holds one of the inputs."""
    if path.exists() and any(
        part.samefile(path)
        for source in inputs
        if source.exists()
        for part in (source, *source.resolve().parents)
    ):
        raise Refusal(f"Writing {path} would overwrite an input. Choose another name for the output.")
    with _scratch_beside(path):
        pass


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A temporary path of the same name, for a file or a folder. It replaces `path` if all goes well."""
    target = path.resolve()
    with _scratch_beside(path) as scratch:
        (scratch / "new").mkdir()
        draft = scratch / "new" / path.name
        yield draft
        if not (draft.is_dir() and target.is_dir()):
            draft.replace(target)
            return
        target.rename(scratch / "old")  # a folder cannot be replaced in one step
        try:
            draft.rename(target)
        except BaseException:
            (scratch / "old").rename(target)
            raise


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix=".eureca-", dir=path.resolve().parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise Refusal(
            f"Cannot write {path}: {error.strerror}. Choose an existing folder that you can write to."
        ) from None
