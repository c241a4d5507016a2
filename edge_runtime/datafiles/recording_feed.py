"""A recording as events. Its messages and labels go to the engine as a gateway would give them."""

from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import orjson

from edge_runtime.config.records import Label
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.events import LabelGiven
from edge_runtime.datafiles.playback import FileEvent, Playback
from edge_runtime.datafiles.progress import progress
from edge_runtime.datafiles.recording import GAP_TOPIC, RecordedMessage, read_recording

SAME_CLOCK = 0.5  # seconds: a prediction that is recorded this close to its time was timed alike
JITTER = 0.05
RECENT_FRAMES = 32
NO_SUCH_ID = 2**62


class _Prediction(NamedTuple):
    id: int
    time: float
    for_label: bool


class RecordingFeed:
    is_continuous = True

    def __init__(self, path: Path, model: ModelConfig) -> None:
        self._path, self._model = path, model
        self._prediction_topic = model.topic("prediction")
        self._period: float | None = None
        self.ids, self.notes = FrameIds(), list[str]()  # complete once it has been played

    def times(self) -> Iterator[float]:
        return (message.time for message in self._messages())

    def has_ticks(self, step: float) -> bool:
        """Whether it holds the predictions of a gateway whose timer had this period."""
        if self._period is None:
            found = filter(None, map(self._prediction, self._messages()))
            times = [each.time for each in islice((p for p in found if not p.for_label), 20)]
            self._period = median([b - a for a, b in pairwise(times)] or [0.0])
        return abs(self._period - step) < step / 4

    def events(self, playback: Playback) -> Iterator[FileEvent]:
        engine, model, ids = playback.engine, playback.model, FrameIds()

        def apply(time: float, content: tuple[RecordedMessage, _Prediction | None]) -> None:
            (_, topic, payload, retained), prediction = content
            if model.latest:
                ids.note_frame(model.latest.stored.id, model.latest.stored.time)
            if prediction:
                ids.note_prediction(prediction, time)
            if topic == GAP_TOPIC:
                playback.handle(engine.lose_messages())
            elif topic != self._model.label_topic:
                playback.handle(engine.receive(topic, payload, time, time, retained))
            elif payload:
                events = model.label(payload, time, time, retained=retained)
                last = events[-1]
                if isinstance(last, LabelGiven) and last.label.id and not last.was_bare:
                    events[-1] = last._replace(label=ids.translate(last.label))
                playback.handle(events)

        for message in self._messages():
            prediction = self._prediction(message)
            is_tick = prediction is not None and not prediction.for_label
            yield FileEvent(message.time, apply, (message, prediction), is_tick)
        self.ids = ids
        unread = (each for each in model.sensors if each.rejected and not each.received)
        self.notes = [f"{each.config.name} was never read: {each.rejection}" for each in unread]

    def _prediction(self, message: RecordedMessage) -> _Prediction | None:
        if message.topic == self._prediction_topic and not message.retained:
            with suppress(ValueError, KeyError, TypeError):
                fields = orjson.loads(message.payload)
                if 0 <= (frame_id := fields["id"]) < NO_SUCH_ID:
                    return _Prediction(int(frame_id), float(fields["time"]), "for_label" in fields)
        return None

    def _messages(self) -> Iterator[RecordedMessage]:
        latest = 0.0
        title = f"reading {self._path.name}"
        for message in progress(title, "messages", read_recording(self._path)):
            latest = max(latest, message.time)  # the recorder's clock may have been set back
            yield message._replace(time=latest)


class FrameIds:
    """From a recorded gateway's ids to ours. Both count up, so runs of them are kept."""

    def __init__(self) -> None:
        self._firsts, self._lasts, self._offsets, self._our_firsts = (array("q") for _ in range(4))
        self._recent: deque[tuple[int, float]] = deque(maxlen=RECENT_FRAMES)

    def note_frame(self, frame_id: int, time: float) -> None:
        if not self._recent or self._recent[-1][0] != frame_id:
            self._recent.append((frame_id, time))

    def note_prediction(self, prediction: _Prediction, arrival: float) -> None:
        if not self._recent or (self._lasts and prediction.id <= self._lasts[-1]):
            return
        # Where the two machines' clocks differ, it is about the frame that was only just made.
        is_skewed = abs(prediction.time - arrival) > SAME_CLOCK > arrival - self._recent[-1][1]
        time = arrival if is_skewed else prediction.time
        distances = {frame_id: abs(made - time) for frame_id, made in self._recent}
        nearest = min(distances, key=distances.__getitem__)
        expected = prediction.id - self._offsets[-1] if self._offsets else None
        if expected in distances and distances[expected] <= distances[nearest] + JITTER:
            self._lasts[-1] = prediction.id
            return
        self._firsts.append(prediction.id)
        self._our_firsts.append(nearest)
        self._lasts.append(prediction.id)
        self._offsets.append(prediction.id - nearest)

    def recorded(self, frame_id: int) -> int | None:
        """The gateway's id for a frame of ours."""
        run = bisect_right(self._our_firsts, frame_id) - 1
        is_known = run >= 0 and frame_id + self._offsets[run] <= self._lasts[run]
        return frame_id + self._offsets[run] if is_known else None

    def translate(self, label: Label) -> Label:
        """An id means something only if its prediction was recorded too."""
        run = bisect_right(self._firsts, label.id or 0) - 1
        is_known = label.id is not None and run >= 0 and label.id <= self._lasts[run]
        return replace(label, id=(label.id or 0) - self._offsets[run] if is_known else NO_SUCH_ID)
