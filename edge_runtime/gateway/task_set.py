"""Jobs that run side by side, and come and go. The failure of one is that of all."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

Job = Callable[[], Coroutine[Any, Any, object]]


class TaskSet:
    def __init__(self) -> None:
        self.failure: asyncio.Future[None] = asyncio.Future()
        self._tasks: dict[object, asyncio.Task[object]] = {}

    def start(self, job: Job, key: object = None) -> None:
        """Unless one with this key is running."""
        key = job if key is None else key
        if key not in self._tasks or self._tasks[key].done():
            self._tasks[key] = asyncio.create_task(job())
            self._tasks[key].add_done_callback(self._note_failure)

    def cancel(self, key: object) -> None:
        self._tasks.pop(key).cancel()

    async def cancel_all(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.wait(self._tasks.values())

    def _note_failure(self, task: asyncio.Task[object]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self.failure.done():
            self.failure.set_exception(error)
