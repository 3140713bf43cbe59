"""How a pool reaches a worker."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from typing import Any, Protocol, Self, TypedDict

from .settings import EngineSettings

LONGEST_REPORT = 2**24  # bytes


class Report(TypedDict):
    done: list[tuple[Any, dict[str, Any]]]
    preparing: list[str]  # the models that are being fetched or compiled


class Link(Protocol):
    """Carries the lines of `worker.serve`. Any exception means that the worker is lost."""

    def send(self, line: bytes) -> None: ...

    async def receive(self) -> bytes: ...

    async def close(self) -> None: ...


class ProcessLink:
    """A fresh interpreter on this machine, so it never imports the host's main module."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process

    @classmethod
    async def open(cls, settings: EngineSettings) -> Self:
        command = sys.executable, "-P", "-m", f"{__package__}.worker", settings.model_dump_json()
        try:
            return cls(await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=LONGEST_REPORT))
        except NotImplementedError:  # Windows's selector event loop
            raise OSError("this event loop cannot run subprocesses") from None

    def send(self, line: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(line)

    async def receive(self) -> bytes:
        assert self.process.stdout
        return await self.process.stdout.readuntil()

    async def close(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.communicate()
