"""The labels that a gateway would have stored from a recording's traffic.

They arrive after their frames, so the recording is played once beforehand, into a temporary state
folder and through the gateway's own join. Only the frames' times are kept there.
"""

import tempfile
import weakref
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Sample
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.events import Event, LabelGiven, LabelNotUsed, Served
from edge_runtime.datafiles.playback import Feed, Playback
from edge_runtime.datafiles.recording_feed import RecordingFeed
from edge_runtime.store.folder import ModelFolder
from edge_runtime.store.frame_writer import FrameWriter
from edge_runtime.store.label_writer import LabelWriter

JOINED_AT_ONCE = 1000
UNLIMITED = 2**60  # bytes


class RecordedLabels:
    def __init__(self, feeds: Sequence[Feed], config: ModelConfig, step: float | None) -> None:
        self.refused: Counter[str] = Counter()
        temporary = tempfile.TemporaryDirectory()
        weakref.finalize(self, temporary.cleanup)
        folder = ModelFolder(Path(temporary.name))
        self._layout = FrameLayout((), config.spec.classes)
        self._frames = FrameWriter(folder.frames(), UNLIMITED)
        self._writer = LabelWriter(folder, config, scratch=True)
        self._waiting: list[LabelGiven] = []
        for _ in Playback(config, step, self._observe).play(feeds):
            pass
        self._ids = [feed.ids for feed in feeds if isinstance(feed, RecordingFeed)]
        self._join()
        self._frames.close()
        self._writer.close()
        self._labels = folder.labels()
        weakref.finalize(self, self._labels.close)

    def label(self, frame_id: int, sample: Sample) -> Sample:
        row = self._labels.get(frame_id)
        if row is None:
            return sample
        recorded_id = next(filter(None, (ids.recorded(frame_id) for ids in self._ids)), None)
        return Sample(sample.snapshot, row.target, row.target, row.weight, frame_id=recorded_id)

    def _observe(self, event: Event) -> None:
        if isinstance(event, Served):
            self._frames.append(event.stored._replace(layout=self._layout, packed=b""))
        elif isinstance(event, LabelNotUsed):
            self.refused[event.refusal.kind] += 1
        elif isinstance(event, LabelGiven):
            self._waiting.append(event)
            # A time or a range means the frames that there are when it arrives.
            if event.label.id is None or len(self._waiting) >= JOINED_AT_ONCE:
                self._join()

    def _join(self) -> None:
        while self._waiting:
            outcomes = self._writer.commit(self._waiting)
            del self._waiting[: len(outcomes)]
            self.refused.update(each.kind for each in outcomes if isinstance(each, LabelRefused))
