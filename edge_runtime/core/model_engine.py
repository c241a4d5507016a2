"""A model at one place: readings to frames, frames to answers and a state, labels to frames' ids.

`now` is a clock that never jumps, and `wall` is Unix time. Both are given: nothing here reads a
clock, a file or a socket. Callers that have whole rows, and no messages, use row_engine.py.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edge_runtime.config.durations import format_duration
from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Label, Prediction, Snapshot
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.device_labels import DeviceLabels
from edge_runtime.core.events import Event, LabelGiven, LabelNotUsed, Served
from edge_runtime.core.join import LEAST_REACH
from edge_runtime.core.labels import parse_label
from edge_runtime.core.row_engine import NO_EVIDENCE, RowEngine
from edge_runtime.core.steady_state import PATIENCE, SteadyState
from edge_runtime.core.stored_frame import FOR_LABEL, SCHEDULED, StoredFrame, pack
from edge_runtime.sensing.frames import FrameBuilder, count_ticks, row_snapshot

# Seconds for which the newest frame stands for the present: on a timer, if no reading has changed.
TIMER_FRAME_LASTS, TRIGGER_FRAME_LASTS = 10.0, 90.0
PRESENT_FRAMES = 3  # a label for the newest frame may take so long to be joined


class _Newest(NamedTuple):
    """Of the newest frame, what stays true under another config."""

    id: int
    at: float
    had_evidence: bool


class ModelEngine(RowEngine):
    def __init__(
        self, config: ModelConfig, first_id: int = 1, snapshots_only: bool = False
    ) -> None:
        super().__init__(config, first_id, snapshots_only)
        self.layout = FrameLayout.of(config.spec)
        self.builder = FrameBuilder(config.sensors, config.every)
        self.device = DeviceLabels(config.label_from) if config.label_from else None
        present = [each for each in self.builder.sensors if each.config.name not in config.without]
        self.sensors = [*present, *([self.device.sensor] if self.device else [])]
        self.triggers = [each for each in present if each.config.name in config.trigger]
        # The weather alone says nothing of one room.
        self._own_sensors = [
            each for each in present if each.config.name not in config.common
        ] or present
        self.latest: Served | None = None
        self._newest = _Newest(0, -math.inf, False)
        self._uptime_offset = 0.0
        self._saved_state: dict[str, Any] = {}  # from `restore`, for `catch_up`
        self._is_stalled = False

    @property
    def newest_id(self) -> int:
        return self._newest.id

    def uptime(self, now: float) -> float:
        """Seconds that this model has run, over all restarts."""
        return now + self._uptime_offset

    # Time

    def tick(self, now: float, wall: float) -> list[Event]:
        """Make the frame that the timer or a trigger calls for."""
        frame = self.frame(snapshot := self.builder.snapshot(now, wall))
        has_evidence = self._snapshot_has_evidence()
        prediction = self.answer(frame, has_evidence)
        device = None if self._is_stalled else self.device
        has_spoken, label = device.label(frame.id, now) if device else (False, None)
        changes = self.settle(prediction, has_evidence, now, label)
        events = [self._served(snapshot, prediction, now), *changes]
        if label is not None:
            self.recent_label.note_label(frame.step, label, self.sensors_answer(prediction))
        # A trigger's message came after all that the device sent before it.
        if device and (has_spoken or self.triggers):
            events += self.confirm(now)
        return events

    def advance(self, now: float) -> list[Event]:
        """Let time pass, so that the state turns unknown even when no frame is made."""
        before = self.state.value
        self.state.advance(now, self._has_evidence(now), not self.objection)
        return [*self._state_change(before, is_event=False)]

    def age_gaps(self, seconds: float) -> None:
        """Let what was learned about the sensors' rhythms fade."""
        for sensor in self.sensors:
            sensor.cadence.fade(seconds)

    # The connection

    def confirm(self, until: float) -> list[Event]:
        """All that the broker had for us at `until` has arrived."""
        labels = self.device.release(until) if self.device else []
        return [self._given(each, until, from_device=True) for each in labels]

    def stall(self, is_stalled: bool) -> list[Event]:
        """Messages are held up, or have caught up again."""
        self._is_stalled = is_stalled
        for sensor in self.sensors:
            sensor.pause(is_stalled)
        refusal = self.device.discard() if self.device else None
        return [LabelNotUsed(self.config.title, refusal)] if refusal else []

    def lose_messages(self) -> list[Event]:
        for sensor in self.sensors:
            sensor.doubt()
        return self.stall(False)

    # Labels

    def label(
        self, payload: bytes, now: float, wall: float, *, retained: bool = False, late: bool = False
    ) -> list[Event]:
        """Take a label message, which if `late` was sent at some unknown time before now."""
        events: list[Event] = []
        try:
            label = parse_label(payload, self.task, retained)
            was_bare = label.is_bare
            if was_bare and (retained or late or self._is_stalled):
                why = "was retained, held up, or among those that came just after connecting"
                fault = f"the bare label {label.target!r} {why}, so its frame is unknown."
                raise LabelRefused("unknown_age", f'{fault} Add a "time".')
            if not self.task.has_network:
                return [self._normal_given(label, retained, now)]
            if was_bare:
                label = self._for_the_present(label, now, wall, events)
                if self.latest:
                    events += self.note_label(self.latest.stored, label, now, wall)
        except LabelRefused as refusal:
            return [LabelNotUsed(self.config.title, refusal)]
        return [*events, self._given(label, now, was_bare=was_bare)]

    def note_label(self, frame: StoredFrame, label: Label, now: float, wall: float) -> list[Event]:
        """Take a label as evidence, once its newest frame is known. Only the learner teaches it."""
        self.recent_label.note_label(frame.step, label.target, frame.sensors_answer)
        is_present = frame.id == self._newest.id or (
            self._step - frame.step <= PRESENT_FRAMES
            and self.uptime(now) - frame.uptime <= TIMER_FRAME_LASTS
        )
        if label.span:  # one that has just ended is often sent because the class has changed
            is_present &= label.span[1] >= wall - LEAST_REACH
        if self.recent_label.target != label.target:  # a newer frame has another
            return []
        if label.target != self.state.tracker.state:  # it corrects any label that set the state
            self.state.tracker.release()
        if not (is_present and self._has_evidence(now)) or frame.sensors_answer is None:
            return []
        before, inputs = self.state.value, frame.inputs_for(self.layout)
        is_event = self.state.follow(label.target, frame.sensors_answer, inputs, now)
        return [*self._state_change(before, is_event)]

    def forget_label(self) -> None:
        """The newest label may have been a mistake."""
        self.recent_label.forget()
        self.state.tracker.release()

    # Restarts

    def save(self, now: float = 0.0) -> dict[str, Any]:
        """Plain data. `history` and `gaps` are by input."""
        return {
            "task": self.spec.task,
            "next_id": self.next_id,
            "step": self._step,
            "is_unknown": self.state.is_unknown,
            "state": {
                "value": self.state.tracker.state,
                "sensors": self.spec.sensors,
                "tracker": self.state.tracker.save(now),
            },
            "recent_label": self.recent_label.save(),
            "history": dict(zip(self.spec.sensors, self._history.save(), strict=True)),
            "gaps": {each.config.inputs[0]: each.cadence.saved() for each in self.sensors},
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Sensors may have come and gone since `save`."""
        self.state.is_unknown = bool(saved.get("is_unknown"))
        self._step = int(saved.get("step", 0))
        if "recent_label" in saved and saved.get("task", "classify") == self.spec.task:
            self._saved_state = saved.get("state", {})
            self.recent_label.restore(saved["recent_label"])
        gaps, history = saved.get("gaps", {}), saved.get("history", {})
        for sensor in self.sensors:
            config = sensor.config
            sensor.cadence.restore(gaps.get(config.inputs[0]) or gaps.get(config.name, {}))
        for at, name in enumerate(self.spec.sensors):
            if name in history:
                self._history.restore(at, history[name])

    def catch_up(
        self, frames: Sequence[StoredFrame], unsaved: int, now: float, wall: float
    ) -> None:
        """Go on from the newest stored frames. Those from the id `unsaved` on came after `save`."""
        newest, previous = frames[-1], frames[0]
        saved = self._saved_state
        state = newest.state
        if newest.id < unsaved and self.task.encode(saved.get("value")) is not None:
            state = saved["value"]  # a label may have changed it after the newest frame
        tracker = self.task.state_tracker(self.config, state)
        is_unknown = self.state.is_unknown and (newest.id < unsaved or newest.answer is None)
        self.state = SteadyState(tracker, is_unknown or tracker.state != state)
        for stored in (each for each in frames if each.origin == SCHEDULED):
            inputs = stored.inputs_for(self.layout)
            if stored.id >= unsaved:
                seconds = stored.uptime - previous.uptime
                snapshot = row_snapshot(inputs.readings, stored.time, seconds)
                ticks = count_ticks(seconds, self.config.every)
                self._history.advance(snapshot._replace(ticks=ticks))
            if stored.answer is not None and stored.answer == stored.state == tracker.state:
                tracker.confirm(inputs, now)
            previous = stored
        if (saved.get("value"), saved.get("sensors")) == (state, list(self.spec.sensors)):
            tracker.restore(saved["tracker"], now, is_current=newest.id < unsaved)
        has_lost_frames = newest.step + 1 < self._step
        self._step, self._uptime_offset = newest.step + 1, newest.uptime - now
        self.builder.resume(now - max(wall - newest.time, 0))
        has_newer_label = newest.id >= unsaved and newest.last_label != self.recent_label.target
        if has_lost_frames or has_newer_label:  # either way, the newest label's age is unknown
            self.recent_label.forget()

    def keep_readings_of(self, other: "ModelEngine") -> None:
        """After a change of config while connected: no message was missed, so they still hold."""
        for sensor in self.builder.sensors:
            if sensor.config.name not in self.config.without:
                sensor.continue_from(other.builder.sensors)
        if self.device and other.device:
            self.device.continue_from(other.device)
        self._newest = other._newest
        if other._is_stalled:
            self.stall(True)

    def _normal_given(self, label: Label, retained: bool, now: float) -> LabelGiven:
        if retained:
            raise LabelRefused("unknown_age", "a retained label would be accepted at every start.")
        return self._given(label, now, was_bare=label.is_bare)

    def _given(self, label: Label, now: float, **how: bool) -> LabelGiven:
        config = self.config
        return LabelGiven(config.title, label, self.uptime(now), place=config.place, **how)

    def _for_the_present(self, label: Label, now: float, wall: float, events: list[Event]) -> Label:
        latest, age = self.latest, now - self._newest.at
        if self.triggers:
            if age > TRIGGER_FRAME_LASTS:
                since = (
                    f"for {format_duration(age)}"
                    if self._newest.id
                    else "since the gateway started"
                )
                raise LabelRefused("no_frame", f'there has been no frame {since}. Add a "time".')
            has_evidence = self._newest.had_evidence
            has_evidence &= age <= PATIENCE or self._has_evidence(now)
        else:
            snapshot = self.builder.preview(now, wall)._replace(for_label=True)
            has_evidence = self._snapshot_has_evidence()
            if has_evidence and not (
                latest
                and age <= TIMER_FRAME_LASTS
                and np.array_equal(snapshot.readings, latest.snapshot.readings, equal_nan=True)
            ):
                events.append(self._served(snapshot, self.answer(self.frame(snapshot), True), now))
        if not has_evidence:
            fault = f"{NO_EVIDENCE}, so {label.target!r} would teach nothing."
            raise LabelRefused("no_evidence", fault)
        return replace(label, id=self._newest.id)

    def _served(self, snapshot: Snapshot, prediction: Prediction, now: float) -> Event:
        frame, answer, output, version, *_ = prediction
        stored = StoredFrame(
            frame.id,
            frame.time,
            self.layout,
            pack(frame.inputs),
            answer,
            0.0 if answer is None or output is None else self.task.confidence(output, answer),
            version,
            self.state.tracker.state,
            self.recent_label.target,
            self.uptime(now),
            frame.step,
            FOR_LABEL if snapshot.for_label else SCHEDULED,
            self.config.place,
            self.sensors_answer(prediction),
        )
        missing = [name for name in self.builder.missing if name not in self.config.without]
        self.latest = Served(self.config.title, snapshot, prediction, stored, missing)
        self._newest = _Newest(frame.id, now, self._snapshot_has_evidence())
        return self.latest

    def _snapshot_has_evidence(self) -> bool:
        missing = set(self.builder.missing)
        return not missing or any(each.config.name not in missing for each in self._own_sensors)

    def _has_evidence(self, now: float) -> bool:
        """With a dead trigger no frame is made, so the other sensors are no evidence either."""
        if not any(sensor.fresh(now) is not None for sensor in self._own_sensors):
            return False
        return not self.triggers or any(
            sensor.fresh(now) is not None or now - self._newest.at <= sensor.max_age < math.inf
            for sensor in self.triggers
        )
