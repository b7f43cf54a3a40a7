"""The file of raw times. It has a line of JSON for each fact, written as soon as that is known."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .rows import Scene


class Task(NamedTuple):
    """One program's times of one operation, over the sizes."""

    scene: Scene
    ranks: int
    program: str
    operation: str

    def __str__(self) -> str:
        scene = ", ".join(filter(None, self.scene))
        return f"{self.program}, {self.operation} on {self.ranks} ranks ({scene})"


@dataclass
class Heading:
    """How a run was made. Empty ranks or sizes leave each row its own."""

    command: str = ""
    machine: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    ranks: list[int] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    algorithms: dict[str, list[str]] = field(default_factory=dict)


class Run:
    """What one command measured. With a path, it adds each fact to that file."""

    def __init__(self, heading: Heading, path: Path | None = None) -> None:
        self.heading = heading
        self.failures: list[str] = []
        self._values: dict[tuple[Task, int], dict[int, float]] = {}
        self._path = path
        # An earlier run may have been cut off in the middle of a line.
        self._write({"kind": "run", **asdict(heading)}, before="\n")

    def add_value(self, task: Task, size: int, round_number: int, value: float) -> None:
        self._values.setdefault((task, size), {})[round_number] = value
        facts = {**task._asdict(), "bytes": size, "round": round_number, "value": value}
        self._write({"kind": "value", **facts})

    def add_failure(self, text: str, command: str = "", output: str = "") -> None:
        self.failures.append(text)
        self._write({"kind": "failure", "text": text, "command": command, "output": output})

    def values(self, task: Task, size: int) -> dict[int, float]:
        """By round. They are microseconds, or for memory MiB."""
        return self._values.get((task, size), {})

    def _write(self, record: dict[str, Any], before: str = "") -> None:
        if self._path:
            with self._path.open("a", encoding="utf-8") as file:
                file.write((before if file.tell() else "") + json.dumps(record) + "\n")


def _take_record(runs: list[Run], record: dict[str, Any]) -> None:
    kind = record.pop("kind")
    if kind == "run":
        runs.append(Run(Heading(**record)))
    elif kind == "failure":
        runs[-1].add_failure(record["text"])
    else:
        scene = Scene(*record["scene"])
        task = Task(scene, record["ranks"], record["program"], record["operation"])
        runs[-1].add_value(task, record["bytes"], record["round"], float(record["value"]))


def read_runs(path: Path) -> list[Run]:
    runs: list[Run] = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        cut_off = bool(runs) and line.startswith("{") and not line.endswith("}")
        if not line or cut_off:
            continue
        try:
            _take_record(runs, json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"{path}, line {number}, is no record of bench/compare") from error
    if not runs:
        raise ValueError(f"{path} holds no run of bench/compare")
    return runs
