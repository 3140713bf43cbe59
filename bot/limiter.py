"""How often one member may make the bot work."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable

WINDOW_SECONDS = 60


class Limiter:
    """Counts uses in the minute that follows a key's first one."""

    def __init__(self, limit: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._limit, self._clock = limit, clock
        self._windows: OrderedDict[Hashable, tuple[float, int]] = OrderedDict()  # start and uses, oldest first

    def excess(self, *key: Hashable) -> int:
        """Count one use. Returns how far past the limit it is: 0 within it, 1 for the first refused."""
        now = self._clock()
        while self._windows and next(iter(self._windows.values()))[0] <= now - WINDOW_SECONDS:
            self._windows.popitem(last=False)
        start, uses = self._windows.get(key, (now, 0))
        self._windows[key] = start, uses + 1
        return max(0, uses + 1 - self._limit)
