"""A program whose lines are read as they come, and which can always be ended."""

import os
import select
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

POLL_SECONDS = 0.1
SECONDS_TO_END = 3
LINES_KEPT = 8


def _descendants(ancestor: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            parent = stat.read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(stat.parent.name))
    family = [ancestor]
    for member in family:
        family += children.get(member, [])
    return family[1:]


class Process:
    def __init__(self, command: list[str], folder: Path) -> None:
        # A file, since nobody reads it until the end.
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            process_group=0,
        )
        assert self._child.stdout
        self._output = self._child.stdout
        self._unread = b""
        self._last_lines: list[str] = []

    def next_line(self, deadline: float) -> str | None:
        """None once it has exited. Raises TimeoutError at that time on the monotonic clock."""
        while b"\n" not in self._unread:
            exited = self._child.poll() is not None
            if not exited and time.monotonic() > deadline:
                raise TimeoutError
            ready = select.select([self._output], [], [], 0 if exited else POLL_SECONDS)[0]
            bytes_read = os.read(self._output.fileno(), 1 << 16) if ready else b""
            self._unread += bytes_read
            if exited and not bytes_read:
                return None
            if ready and not bytes_read:
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(POLL_SECONDS)
        first, _, self._unread = self._unread.partition(b"\n")
        line = first.decode(errors="replace")
        self._last_lines = [*self._last_lines, line][-LINES_KEPT:]
        return line

    @property
    def status(self) -> int | None:
        return self._child.poll()

    def end(self) -> str:
        """Gives its last lines. Ranks may leave their launcher's group, so it lists them."""
        ranks = []
        if self.status is None:
            ranks = _descendants(self._child.pid)
            self._child.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(SECONDS_TO_END)
        for target in (-self._child.pid, *ranks):
            with suppress(ProcessLookupError):
                os.kill(target, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(SECONDS_TO_END)
        with self._output, self._errors:
            self._errors.seek(0)
            errors = self._errors.read().decode(errors="replace").splitlines()
        return "\n".join(self._last_lines + errors[-LINES_KEPT:])
