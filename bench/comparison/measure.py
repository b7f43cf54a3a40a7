"""Starts the programs round by round, and records their times and their failures.

A program prints a time only once it has checked that size's result, so what it printed before a
failure stands. It is then started again for the tasks that it did not reach.
"""

import math
import re
import shlex
import sys
import time
from dataclasses import dataclass, replace

from .plan import Start
from .process import Process
from .programs import Missing, Programs
from .records import Run, Task
from .rows import SIZELESS

SECONDS_TO_START_A_PROCESS = 1.5
RESULT = re.compile(r"\s*([0-9]+)\s+([0-9]+(?:\.[0-9]+)?)(?:\s|$)")
HEADING = re.compile(r"([a-z_]+)(?:$| of .*?(?:, algorithm (\w+))?$)")


@dataclass(frozen=True)
class Limits:
    """In seconds; --help says what each is."""

    timeout: float
    patience: float
    grace: float
    budget: float = math.inf


class Listener:
    """Follows what one start of a program prints."""

    def __init__(self, start: Start, run: Run, round_number: int) -> None:
        self._start, self._run, self._round = start, run, round_number
        self._task: Task | None = start.tasks[0]
        self._awaited = {task: set(start.sizes_of(task)) for task in start.tasks}
        self.has_begun = False

    def unfinished(self) -> list[Task]:
        return [task for task, sizes in self._awaited.items() if sizes]

    def hear(self, line: str) -> bool:
        """Says whether the line was a result."""
        heading = HEADING.match(line)
        if heading and heading[1] in (*self._start.operations, *SIZELESS):
            program = self._start.program + (f":{heading[2]}" if heading[2] else "")
            named = self._start.tasks[0]._replace(program=program, operation=heading[1])
            self._task = named if named in self._awaited else None
            self.has_begun |= self._task is not None
        result = RESULT.match(line)
        if not result or not self._task or int(result[1]) not in self._awaited[self._task]:
            return False
        size = int(result[1])
        self._awaited[self._task].remove(size)
        self.has_begun = True
        if line.endswith("WRONG"):
            fail(self._run, f"{self._task}: the result of {size} bytes is wrong")
        else:
            self._run.add_value(self._task, size, self._round, float(result[2]))
        return True


def say(text: str) -> None:
    print(f"compare: {text}", file=sys.stderr, flush=True)


def fail(run: Run, text: str, command: str = "", output: str = "") -> None:
    run.add_failure(text, command, output)
    say("\n".join(filter(None, (text, command, output))))


class Measurer:
    def __init__(self, programs: Programs, limits: Limits, run: Run) -> None:
        self._programs, self._limits, self._run = programs, limits, run
        self._began = time.monotonic()
        self._end = self._began + limits.budget
        self._given_up: set[Task] = set()

    def measure(self, starts: list[Start], rounds: int) -> None:
        for round_number in range(1, rounds + 1):
            for start in starts:
                tasks = [task for task in start.tasks if task not in self._given_up]
                while tasks and time.monotonic() < self._end:
                    tasks = self._try(replace(start, tasks=tuple(tasks)), round_number)
                if tasks:
                    fail(self._run, f"the budget ran out in round {round_number}, at {tasks[0]}")
                    return

    def _follow(self, process: Process, start: Start, listener: Listener) -> bool:
        """Says whether it exited in time."""
        limits, now = self._limits, time.monotonic()
        last = min(now + limits.timeout, self._end)
        deadline = now + limits.patience + SECONDS_TO_START_A_PROCESS * start.processes
        try:
            while (line := process.next_line(min(deadline, last))) is not None:
                if listener.hear(line):
                    wait = limits.grace if _may_linger(start, listener) else limits.patience
                    deadline = time.monotonic() + wait
        except TimeoutError:
            return False
        return True

    def _try(self, start: Start, round_number: int) -> list[Task]:
        """Gives the tasks that are still worth a start in this round."""
        try:
            command = self._programs.command(start)
        except Missing as missing:
            fail(self._run, f"{_name(start.tasks)}: {missing}")
            self._given_up.update(start.tasks)
            return []
        say(f"{time.monotonic() - self._began:.0f} s, round {round_number}: {_name(start.tasks)}")
        listener = Listener(start, self._run, round_number)
        process = Process(command, self._programs.folder)
        try:
            exited = self._follow(process, start, listener)
        finally:
            output = process.end()

        unfinished = listener.unfinished()
        if not exited and _may_linger(start, listener):
            say(f"{start.program} gave all its results but did not exit, and was ended")
        elif not exited and time.monotonic() >= self._end:
            return unfinished
        elif not exited or process.status or unfinished:
            lost = unfinished[:1] if listener.has_begun else unfinished
            how = f"ended with status {process.status}" if exited else "ran out of time"
            when = "before its last result" if lost else "after its last result"
            text = f"{_name(tuple(lost) or start.tasks)}: {how} {when}, in round {round_number}"
            fail(self._run, text, shlex.join(command), output)
            # A crash costs little, and is tried again in the next round.
            self._given_up.update([] if exited else lost)
            return unfinished[len(lost) :]
        return []


def _may_linger(start: Start, listener: Listener) -> bool:
    """Open MPI with UCC can hang on its way out. Rondo gets no pardon."""
    return not listener.unfinished() and not start.program.startswith("rondo")


def _name(tasks: tuple[Task, ...]) -> str:
    if len(tasks) == 1:
        return str(tasks[0])
    start = Start(tasks, ())
    return str(tasks[0]._replace(program=start.program, operation=" ".join(start.operations)))
