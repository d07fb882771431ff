"""The line to the worker process. It never blocks, and replaces a worker that dies or will not stop."""

import contextlib
import itertools
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import eureca
from eureca.errors import Refusal
from eureca.worker.server import FOLDER_PREFIX, SCRATCH, Message
from EUReCASlicerLib.tasks import pause

_PATIENCE = 0.7
"""Seconds that a cancelled call has to stop in, before the worker is replaced."""
_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)


class WorkerError(Refusal):
    """`kind` names the exception in the worker, or is WorkerStopped. `missing` is OrientationNeeded's."""

    def __init__(self, message: str, kind: str, missing: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.kind, self.missing = kind, tuple(missing)


@dataclass
class _Call:
    request: Message
    onMessage: Callable[[Message], object]
    reply: Message | None = None


class Worker:
    """Started on first use. `folder` holds the arrays on their way, and goes when the worker is closed."""

    def __init__(self) -> None:
        self.pid: int | None = None
        """The interpreter's. The process that we start may be only its launcher."""
        self.isReady = False
        self._process: subprocess.Popen[bytes] | None = None
        self._folder: Path | None = None
        self._unsent = self._unread = b""
        self._numbers = itertools.count(1)
        self._calls: dict[int, _Call] = {}
        self._abandoned: dict[int, float] = {}

    @property
    def folder(self) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix=FOLDER_PREFIX))
        self._folder.mkdir(mode=0o700, exist_ok=True)  # in case the system has cleared it away
        return self._folder

    @property
    def isRunning(self) -> bool:
        return self._process is not None

    @property
    def isStopping(self) -> bool:
        """Whether a call that was cancelled is still running."""
        return bool(self._abandoned)

    async def call(self, name: str, arguments: Message, onMessage: Callable[[Message], object]) -> Any:
        """The call's value. `onMessage` is given its progress, partial answers and final reply."""
        self.poll()
        while self.isStopping and self.isReady:
            await pause()
        number = next(self._numbers)
        call = _Call({"id": number, "call": name, "arguments": arguments}, onMessage)
        self._send(call.request)
        self._calls[number] = call
        try:
            while call.reply is None:
                await pause()
        except BaseException:
            if call.reply is None and self._process is not None:
                self._abandoned[number] = time.monotonic()
                self._send({"cancel": number})
            self._discard(call.reply)
            raise
        finally:
            del self._calls[number]
        if error := call.reply.get("error"):
            if "trace" in error:
                logging.error("EUReCA's worker failed in %s: %s", name, "; ".join(error["trace"]))
            raise WorkerError(error["message"], error["kind"], error.get("missing", ()))
        onMessage(call.reply)
        return call.reply["value"]

    def poll(self) -> None:
        if self._process is None:
            return
        self._flush()
        ended = self._read()
        *lines, self._unread = self._unread.split(b"\n")
        for line in lines:
            if line.startswith(b"{"):  # a launcher may print lines of its own
                self._receive(json.loads(line))
        if ended:
            self._onDeath()
        elif self.isReady and any(time.monotonic() - at > _PATIENCE for at in self._abandoned.values()):
            self._kill()
            self._start()
            for call in self._calls.values():
                if call.reply is None:
                    self._send(call.request)

    def stop(self) -> None:
        """End the process and keep the folder. The next call starts a new one."""
        self._kill()
        self._fail("The computing process was restarted. Try again.")

    def close(self) -> None:
        self.stop()
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None

    def _start(self) -> None:
        paths = [str(Path(eureca.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "eureca.worker", str(self.folder)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
                start_new_session=True,  # so that it survives a signal to Slicer's group, and tidies up
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise WorkerError(f"The computing process cannot start: {error}.", "WorkerStopped") from None
        for stream in (self._process.stdin, self._process.stdout):
            assert stream is not None
            os.set_blocking(stream.fileno(), False)

    def _send(self, message: Message) -> None:
        line = json.dumps(message, default=lambda value: value.tolist()).encode() + b"\n"
        if self._process is None:
            self._start()
        self._unsent += line
        self._flush()

    def _flush(self) -> None:
        assert self._process is not None and self._process.stdin is not None
        with contextlib.suppress(OSError):  # the pipe is full, or the worker has died, which reading shows
            while self._unsent and (count := os.write(self._process.stdin.fileno(), self._unsent[:1024])):
                self._unsent = self._unsent[count:]

    def _read(self) -> bool:
        """Take what has arrived, and say whether the worker has gone."""
        assert self._process is not None and self._process.stdout is not None
        try:
            while chunk := os.read(self._process.stdout.fileno(), 1 << 16):
                self._unread += chunk
        except BlockingIOError:
            return False
        return True

    def _receive(self, message: Message) -> None:
        final = "value" in message or "error" in message
        if "pid" in message:
            self.pid = message["pid"]
        elif "ready" in message:
            self.isReady = True
            self._abandoned = dict.fromkeys(self._abandoned, time.monotonic())
        elif call := self._calls.get(message["id"]):
            if final:
                call.reply = message
            else:
                call.onMessage(message)
        elif final:
            self._abandoned.pop(message["id"], None)
            self._discard(message)

    def _discard(self, reply: Message | None) -> None:
        for name in (reply or {}).get("files", ()):
            (self.folder / name).unlink(missing_ok=True)

    def _onDeath(self) -> None:
        hadStarted, self.pid = self.isReady, None
        self._kill()
        if not hadStarted:
            self._fail("The computing process stopped as it started. Try again, or reinstall EUReCA.")
            return
        self._fail(
            "The computing process was stopped, perhaps because memory ran out. It has been restarted, and "
            "the scene is as it was. Try again, with larger voxels or fewer views if this recurs."
        )
        self._start()

    def _fail(self, text: str) -> None:
        for call in self._calls.values():
            call.reply = call.reply or {"error": {"kind": "WorkerStopped", "message": text}}

    def _kill(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        with contextlib.suppress(OSError):
            if self.pid is not None:
                os.kill(self.pid, _KILL)
        process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
        for stream in (process.stdin, process.stdout):
            assert stream is not None
            stream.close()
        shutil.rmtree(self.folder / SCRATCH, ignore_errors=True)
        self.pid, self.isReady, self._unsent, self._unread = None, False, b"", b""
        self._abandoned.clear()
