"""Frames with or without a label, which show a trainer what the sensors usually read."""

from collections.abc import Callable
from functools import cache

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Inputs, stack
from edge_runtime.config.spec import ModelSpec
from edge_runtime.store.folder import ModelFolder

SAMPLED = 512  # at most, and at least half as many
SAMPLED_PLACES = 24
SampleFrames = Callable[[], Inputs | None]


class FrameSample:
    """Spread evenly over a stream of any length."""

    def __init__(self) -> None:
        self.frames: list[Inputs] = []
        self._seen, self._stride = 0, 1

    def add(self, inputs: Inputs) -> None:
        if self._seen % self._stride == 0:
            if len(self.frames) == SAMPLED:
                self.frames, self._stride = self.frames[::2], 2 * self._stride
            self.frames.append(inputs)
        self._seen += 1

    def __call__(self) -> Inputs | None:
        return stack(self.frames) if self.frames else None


def served_frames(folder: ModelFolder, spec: ModelSpec) -> SampleFrames:
    """Those that the gateway still has stored."""
    layout, log_of = FrameLayout.of(spec), cache(lambda place: folder.at(place).frames())

    def sample() -> Inputs | None:
        places = folder.place_names()
        places = places[:: len(places) // SAMPLED_PLACES + 1] or [""]
        stored = (each for place in places for each in log_of(place).sample(SAMPLED // len(places)))
        frames = [each.inputs_for(layout) for each in stored]
        return stack(frames) if frames else None

    return sample
