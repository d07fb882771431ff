"""The worker's message loop. It starts before the heavy imports, so it can always be told to stop."""

import contextlib
import json
import logging
import os
import shutil
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, NoReturn

from eureca.errors import Refusal

FOLDER_PREFIX = "eureca-session-"
SCRATCH = "scratch"
"""The subfolder for the worker's own temporary files, such as an unpacked zip."""

_PROGRESS_INTERVAL = 0.05
_REQUESTS_AT_ONCE = 8

Message = dict[str, Any]


class Cancelled(Exception):
    """Raised from the progress callback of a request that is no longer wanted."""


class Request(logging.Handler):
    """One call's line to the application. It also collects the warnings that the call logs."""

    def __init__(self, number: int, send: Callable[[Message], None]) -> None:
        super().__init__(logging.WARNING)
        self.number, self.cancelled = number, False
        self.files: list[Path] = []
        self.warnings: list[str] = []
        self._send, self._reported, self._thread = send, 0.0, 0

    def progress(self, fraction: float, step: str) -> None:
        if self.cancelled:
            raise Cancelled
        if time.monotonic() - self._reported > _PROGRESS_INTERVAL:
            self._reported = time.monotonic()
            self._send({"id": self.number, "fraction": float(fraction), "step": step})

    def partial(self, value: object) -> None:
        self._send({"id": self.number, "partial": value})

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread and record.getMessage() not in self.warnings:
            self.warnings.append(record.getMessage())

    def answer(self, work: Callable[[], object]) -> None:
        self._thread = threading.get_ident()
        logging.getLogger("eureca").addHandler(self)
        try:
            value = work()
            names = [file.name for file in self.files]
            self._send({"id": self.number, "value": value, "files": names, "warnings": self.warnings})
        except Exception as error:  # whatever it is, the application is waiting for an answer
            for file in self.files:
                file.unlink(missing_ok=True)
            self._send({"id": self.number, "error": _describe(error)})
        finally:
            logging.getLogger("eureca").removeHandler(self)


def serve(folder: Path) -> NoReturn:
    if not (folder.is_dir() and folder.name.startswith(FOLDER_PREFIX)):
        raise SystemExit(f"The worker deletes its folder, so that must exist and be named {FOLDER_PREFIX}*.")
    incoming, outgoing = _private_streams()
    lock, requests = threading.Lock(), dict[int, Request]()

    def send(message: Message) -> None:
        line = json.dumps(message, default=_plain).encode() + b"\n"
        with lock, contextlib.suppress(OSError):  # the application has gone, as the loop below will find
            outgoing.write(line)
            outgoing.flush()

    def run(request: Request, message: Message) -> None:
        request.answer(lambda: dispatcher.result()(request, message["call"], message["arguments"]))
        del requests[request.number]

    try:
        send({"pid": os.getpid()})
        (folder / SCRATCH).mkdir(exist_ok=True)
        tempfile.tempdir = str(folder / SCRATCH)
        with contextlib.suppress(OSError):  # if Linux runs out of memory, it ends us and not the application
            Path("/proc/self/oom_score_adj").write_text("1000")
        pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE, thread_name_prefix="request")
        dispatcher: Future[Callable[[Request, str, Message], object]] = pool.submit(_dispatcher, folder)
        dispatcher.add_done_callback(lambda _: send({"ready": True}))
        for line in incoming:
            message = json.loads(line)
            if "cancel" not in message:
                requests[message["id"]] = Request(message["id"], send)
                pool.submit(run, requests[message["id"]], message)
            elif request := requests.get(message["cancel"]):
                request.cancelled = True
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)  # without waiting for the threads that are still computing


def _dispatcher(folder: Path) -> Callable[[Request, str, Message], object]:
    from eureca.worker.calls import CALLS
    from eureca.worker.session import Job, Session

    session = Session(folder)
    return lambda request, name, arguments: CALLS[name](Job(session, request), **arguments)


def _private_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Take the pipes away from the standard streams, so that a library that prints cannot garble them."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nothing, stream)
    return incoming, outgoing


def _plain(value: Any) -> object:
    """NumPy's arrays and scalars as JSON."""
    return value.tolist()


def _describe(error: Exception) -> Message:
    kind = type(error).__name__
    if isinstance(error, Refusal | Cancelled):
        return {"kind": kind, "message": str(error), "missing": getattr(error, "missing", ())}
    if isinstance(error, MemoryError) or "OutOfMemory" in kind or "allocate memory" in str(error):
        return {
            "kind": "OutOfMemory",
            "message": "There is not enough memory for this. "
            "Use larger voxels, a smaller grid or fewer views.",
        }
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "kind": "Fault",
        "message": f"The computation failed unexpectedly ({kind}: {error}).",
        # For the log, so without the message and the folders, which could name a patient.
        "trace": [kind, *(f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames)],
    }
