# SPDX-License-Identifier: BSD-3-Clause
"""Programs that the lab starts and watches, on the host or in a guest."""

import re
import shlex
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Callable, Optional, Sequence, TypeVar, Union

Command = Sequence[Union[str, Path]]
Self = TypeVar("Self", bound="Task")

# Enough for an emulated guest on a busy machine.
DEFAULT_TIMEOUT = 180.0


class LabError(Exception):
    """Something in the lab failed. The text says what, and holds the output that shows it."""


def wait_until(condition: Callable[[], object], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def read_text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


class Task(ABC):
    """A running program whose standard output and error go to one file."""

    def __init__(self, name: str, log: Path) -> None:
        self.name = name
        self.log = log

    @abstractmethod
    def poll(self) -> Optional[int]:
        """The exit status, or None while it runs."""

    @abstractmethod
    def send_signal(self, number: int) -> None:
        """Does nothing if it has ended."""

    @property
    def output(self) -> str:
        return read_text(self.log)

    def failure(self, what: str) -> LabError:
        return LabError(f"{self.name}\n{what}. Its output ends:\n{self.output[-6000:]}")

    def wait(self, timeout: float = DEFAULT_TIMEOUT) -> int:
        """The exit status. Past the deadline the program is killed and this raises."""
        wait_until(lambda: self.poll() is not None, timeout)
        status = self.poll()
        if status is None:
            self.send_signal(signal.SIGKILL)
            raise self.failure(f"did not end within {timeout:g} s")
        return status

    def check(self, timeout: float = DEFAULT_TIMEOUT) -> str:
        """The output, once it has ended with status 0."""
        status = self.wait(timeout)
        if status != 0:
            raise self.failure(f"ended with status {status}")
        return self.output

    def wait_for(self, condition: Callable[[], object], timeout: float = DEFAULT_TIMEOUT) -> None:
        """Waits for something that the program should bring about before it ends."""
        wait_until(lambda: self.poll() is not None or condition(), timeout)
        if not condition():
            raise self.failure(f"did not do what was awaited (status: {self.poll()})")

    def expect(self, pattern: str, timeout: float = DEFAULT_TIMEOUT) -> "re.Match[str]":
        """Waits until the output matches a regular expression."""
        wanted = re.compile(pattern, re.MULTILINE)
        wait_until(lambda: self.poll() is not None or wanted.search(self.output), timeout)
        match = wanted.search(self.output)
        if match is None:
            raise self.failure(f"did not print {pattern!r} (status: {self.poll()})")
        return match

    def stop(self, timeout: float = 30) -> int:
        """Asks it to end, and gives its status."""
        self.send_signal(signal.SIGTERM)
        self.send_signal(signal.SIGCONT)
        return self.wait(timeout)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Process(Task):
    """A program on the host. It dies with the thread that started it."""

    def __init__(self, command: Command, log: Path, pass_fds: Sequence[int] = ()) -> None:
        words = [str(word) for word in command]
        super().__init__(shlex.join(words), log)
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *words], stdin=subprocess.DEVNULL,
                stdout=output, stderr=subprocess.STDOUT, pass_fds=pass_fds)
        self.pid = self._child.pid

    def poll(self) -> Optional[int]:
        return self._child.poll()

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)


def run(command: Command, timeout: float = DEFAULT_TIMEOUT) -> str:
    """The output of a short command on the host, which must succeed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, timeout=timeout, check=False)
    if result.returncode != 0:
        raise LabError(f"{shlex.join(words)}\nended with status {result.returncode}:\n"
                       f"{result.stdout[-6000:]}")
    return result.stdout
