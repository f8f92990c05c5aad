"""An event loop whose clock jumps to the next timer."""

import asyncio
import selectors
from datetime import UTC, datetime, timedelta

EPOCH = datetime(2026, 3, 1, tzinfo=UTC)


class _Jump(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout + 1e-6  # even a busy loop takes time
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """It is also the pass's Clock."""

    def __init__(self):
        self._jump = _Jump()
        super().__init__(self._jump)

    def time(self):
        return self._jump.now

    def skip(self, time):
        self._jump.now += time.total_seconds()

    def now(self):
        return EPOCH + timedelta(seconds=self._jump.now)
