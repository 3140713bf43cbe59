"""What our child processes share."""

import os
import sys
import threading
from collections.abc import Callable


def follow_parent(on_line: Callable[[bytes], object] = len) -> None:
    """Hand on each line of standard input, and exit when it closes. It does when the parent dies, even by SIGKILL."""

    def read() -> None:
        try:
            # Not sys.stdin, whose lock this thread would still hold when the interpreter shuts down.
            for line in os.fdopen(os.dup(sys.stdin.fileno()), "rb"):
                on_line(line)
        finally:
            os._exit(0)

    threading.Thread(target=read, daemon=True).start()
