"""A pool's process. It reads a JSON array of requests a line and writes an array of outcomes, until its input ends."""

import json
import logging
import os
import signal
import sys

from .local import Engine
from .messages import Request, outcome_to_json


def main() -> None:
    # Ctrl-C reaches the whole group, but the pool decides when we stop. SIG_IGN would pass on to the compiler.
    signal.signal(signal.SIGINT, lambda *_: None)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    # Whatever a library prints must not land among the answers.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8") as answers:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        engine = Engine(**json.loads(sys.argv[1]))
        for line in sys.stdin.buffer:
            outcomes = engine.answer([Request.from_json(fields) for fields in json.loads(line)])
            print(json.dumps([outcome_to_json(outcome) for outcome in outcomes]), file=answers, flush=True)


if __name__ == "__main__":
    main()
