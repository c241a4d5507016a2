"""The page's one thread, and the limits on what any number of clients can make it do."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")
REUSE_FOR = 20  # times what an answer cost, so that asking for it takes at most 5% of a core
CPU_SHARE, CPU_BURST = 0.2, 2.0  # of a core, for all answers together, after so many seconds
MAX_ANSWERS = 64  # waiting or kept


class TooManyWaiting(Exception):
    pass


@dataclass
class _Answer:
    result: asyncio.Task[Any]
    expires: float = math.inf


class SharedWork:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "page")
        self._answers: dict[Hashable, _Answer] = {}
        self._turn = asyncio.Lock()
        self._paid_at = -math.inf  # when the work so far is within its share

    async def shared(self, key: Hashable, job: Callable[[], T]) -> T:
        """The job's result. All who ask for `key` meanwhile, or soon after, share one run."""
        now = time.monotonic()
        self._answers = {each: kept for each, kept in self._answers.items() if kept.expires > now}
        if key not in self._answers:
            if len(self._answers) >= MAX_ANSWERS:
                soonest = min(self._answers, key=lambda each: self._answers[each].expires)
                if not self._answers[soonest].result.done():
                    raise TooManyWaiting
                del self._answers[soonest]
            self._answers[key] = _Answer(asyncio.create_task(self._in_turn(key, job)))
        result: T = await asyncio.shield(self._answers[key].result)
        return result

    async def at_once(self, job: Callable[[], T]) -> T:
        """For a small job that must not wait for others' share."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, job)

    async def _in_turn(self, key: Hashable, job: Callable[[], T]) -> T:
        def timed() -> tuple[T, float]:
            began = time.thread_time()
            return job(), time.thread_time() - began

        cost = 0.0
        async with self._turn:
            await asyncio.sleep(self._paid_at - time.monotonic() - CPU_BURST / CPU_SHARE)
            try:
                result, cost = await self.at_once(timed)
            finally:
                now = time.monotonic()
                self._paid_at = max(self._paid_at, now) + cost / CPU_SHARE
                self._answers[key].expires = now + REUSE_FOR * cost
        return result
