"""Labels from a device. Its word goes to the first frame after it, which saw what it saw.

With `hold` the later frames get it too, since the device has not said otherwise. That is known only
once the connection proves to have been up, so those labels wait for `release`.
"""

from collections import deque

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.records import Label, Target
from edge_runtime.config.settings import LabelDevice
from edge_runtime.sensing.sensor import Sensor


class DeviceLabels:
    def __init__(self, device: LabelDevice) -> None:
        self.sensor = Sensor(device.sensor, held=device.hold)
        self._holds = device.hold
        self._messages = 0
        self._waiting: deque[tuple[float, Label]] = deque()

    def label(self, frame_id: int, now: float) -> tuple[bool, Target | None]:
        """Label a new frame. Whether the device has just spoken, which proves the connection."""
        spoke, value = self._has_spoken(), self.sensor.fresh(now)
        target: Target | None = None
        if (spoke or self._holds) and isinstance(value, float | int):
            classes = self.sensor.config.categories
            target = classes[int(value)] if classes else float(value)
            self._waiting.append((now, Label(target, id=frame_id, corrects=False)))
        return spoke, target

    def release(self, until: float) -> list[Label]:
        labels = []
        while self._waiting and self._waiting[0][0] <= until:
            labels.append(self._waiting.popleft()[1])
        return labels

    def discard(self) -> LabelRefused | None:
        """Drop whatever a gap or a stall has made uncertain."""
        self._waiting.clear()
        if self._has_spoken() and not self._holds:
            why = "its message was held up, or the broker was lost before the next frame."
            return LabelRefused("unknown_age", f"the label device's frame is unknown: {why}")
        return None

    def continue_from(self, other: "DeviceLabels") -> None:
        self.sensor.continue_from([other.sensor])
        self._messages = min(other._messages, self.sensor.received)

    def _has_spoken(self) -> bool:
        before, self._messages = self._messages, self.sensor.received
        return self._messages > before
