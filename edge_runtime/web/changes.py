"""What the page may change: labels, and what counts as normal. Each returns once it is on disk."""

import asyncio
import time
from functools import partial
from typing import Any

from edge_runtime.config.errors import InputError, LabelRefused
from edge_runtime.config.records import Label
from edge_runtime.core.labels import parse_label
from edge_runtime.gateway.label_link import SESSION_LOST
from edge_runtime.gateway.live_place import LivePlace
from edge_runtime.gateway.round_trips import STALLED_AFTER
from edge_runtime.store.label_writer import Joined
from edge_runtime.store.rollback import roll_back
from edge_runtime.web.label_list import labellable
from edge_runtime.web.place_status import options_for
from edge_runtime.web.shared_work import TooManyWaiting
from edge_runtime.web.views import Question, Views
from edge_runtime.web.window import Window

LABEL_WAIT = 10.0
MAX_WAITING_LABELS = 64


class Changes:
    def __init__(self, views: Views) -> None:
        self._views = views
        self._waiting_labels = 0
        self._undoing = asyncio.Lock()

    async def label(self, place: LivePlace, payload: bytes, sent: float | None) -> dict[str, Any]:
        """`sent` is by the gateway's clock. After TimeoutError it still waits to be stored."""
        if self._waiting_labels >= MAX_WAITING_LABELS:
            raise TooManyWaiting
        settled: asyncio.Future[Joined | LabelRefused] = asyncio.Future()

        def settle(outcome: Joined | LabelRefused) -> None:
            self._waiting_labels -= 1
            settled.set_result(outcome)

        self._waiting_labels += 1
        is_late = sent is not None and time.time() - sent > STALLED_AFTER
        place.take_label(payload, settle, late=is_late)
        outcome = await asyncio.wait_for(asyncio.shield(settled), LABEL_WAIT)
        if isinstance(outcome, LabelRefused):
            raise outcome
        label = parse_label(payload, place.engine.task)
        start, end = label.span or (None, None)
        window = self._views.window(place, Question(start=start, end=end))
        answer: dict[str, Any] = {
            "stored": True,
            "changed": outcome.changed,
            "id": outcome.newest_id,
        }
        if not place.engine.task.has_network:
            answer["version"] = place.sensor_model.number
        elif outcome.changed:
            answer["seqs"] = [outcome.last_seq - outcome.changed + 1, outcome.last_seq]
        times = await self._views.work.at_once(partial(_times, window, label, outcome.newest_id))
        return answer | {"label": label.target} | times

    async def withdraw(self, place: LivePlace, start: float, end: float) -> dict[str, Any]:
        if not place.engine.task.has_network:
            raise InputError("a watch model stores no labels, so there are none to withdraw.")
        async with self._undoing:
            return {"withdrawn": await place.withdraw(start, end)}

    async def undo(self, place: LivePlace, seqs: object) -> dict[str, Any]:
        """Take back the labels that a `seqs` names, and restore what they replaced."""
        match seqs:
            case [int(first), int(last)] if 0 < first <= last < 2**63:
                async with self._undoing:
                    return (await place.model.undo(first, last, place.config.place))._asdict()
        raise InputError('copy "seqs" from the answer to a label, or from /api/labels.')

    async def dismiss(self) -> dict[str, Any]:
        """The one problem that is about the past, and so cannot be mended."""
        self._views.gateway.problems.clear(SESSION_LOST)
        return {}

    async def accept(self, place: LivePlace, sensor: str) -> dict[str, Any]:
        """A sensor that is taken to be lying is right."""
        before = place.sensor_model.number
        place.sensor_model.take_accept(sensor.encode(), False)
        await asyncio.sleep(0)  # the change begins, and `refresh` then waits for its end
        await place.sensor_model.refresh()
        if place.sensor_model.number == before:
            raise InputError(f"the readings of {sensor!r:.60} are not in doubt at present.")
        return {"version": place.sensor_model.number}

    async def unaccept(self, place: LivePlace, version: int) -> dict[str, Any]:
        """Go back to before the change that made this version of the sensor model."""
        async with self._undoing:
            if version != place.sensor_model.number:
                command = (
                    f"edge-runtime rollback CONFIG --sensors {options_for(place, with_place=True)}"
                )
                raise InputError(f"there has been another change since. See `{command} --list`.")
            await asyncio.to_thread(roll_back, place.folder.sensor_models.versions, version - 1)
            await place.sensor_model.refresh()
        return {"version": place.sensor_model.number}


def _times(window: Window, label: Label, newest_id: int) -> dict[str, Any]:
    """Of the first and the last frame that a label has reached."""
    if label.span:
        return labellable(window)
    frame = window.frames.get(label.id or newest_id)
    return dict.fromkeys(("from", "to"), frame.time if frame else window.end)
