"""A pool's worker: `python -m beamchat.engine.worker SETTINGS`.

It reads a JSON array of `[number, request]` a line, at any time. It writes a `Report` a line as replies are done, and
at least one a second, so that silence means a hang.
"""

import json
import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NoReturn

from ..models.processes import follow_parent
from .links import Report
from .messages import Request, outcome_to_json
from .scheduler import Scheduler
from .settings import EngineSettings

HEARTBEAT_SECONDS = 1.0


def serve(settings: EngineSettings, inbox: SimpleQueue[bytes], send: Callable[[bytes], object]) -> NoReturn:
    scheduler = Scheduler(settings, wake=lambda: inbox.put(b""))
    next_beat = 0.0
    while True:
        with suppress(Empty):
            while not (scheduler.busy and inbox.empty()):
                if not (line := inbox.get(timeout=max(0, next_beat - time.monotonic()))):
                    next_beat = 0  # a model's news goes out at once
                for number, fields in json.loads(line or b"[]"):
                    scheduler.add(number, Request.from_json(fields))
        if (done := scheduler.step()) or time.monotonic() >= next_beat:
            report = Report(done=[(n, outcome_to_json(outcome)) for n, outcome in done], preparing=scheduler.preparing)
            send(json.dumps(report).encode() + b"\n")
            next_beat = time.monotonic() + HEARTBEAT_SECONDS
            scheduler.drop_idle()


def main() -> None:
    # These reach the whole group, but the pool decides when we stop. SIG_IGN would pass on to the compiler.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: None)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("beamchat").setLevel(logging.INFO)
    # Whatever a library prints must not land among the reports.
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    inbox: SimpleQueue[bytes] = SimpleQueue()
    follow_parent(inbox.put)

    def send(line: bytes) -> None:
        try:
            reports.write(line)
            reports.flush()
        except OSError:  # the pool has gone
            os._exit(0)

    serve(EngineSettings.model_validate_json(sys.argv[1]), inbox, send)


if __name__ == "__main__":
    main()
