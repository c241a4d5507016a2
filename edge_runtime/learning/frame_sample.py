"""Frames with or without a label, which show a trainer what the sensors usually read."""

from collections.abc import Callable

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.records import Inputs, stack
from edge_runtime.config.spec import ModelSpec
from edge_runtime.store.folder import ModelFolder

SAMPLED = 512  # at most, and at least half as many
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
    log, layout = folder.frames(), FrameLayout.of(spec)

    def sample() -> Inputs | None:
        frames = [each.inputs_for(layout) for each in log.sample(SAMPLED)]
        return stack(frames) if frames else None

    return sample
