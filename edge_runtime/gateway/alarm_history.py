"""A watch model's last alarms at one place: how long each went on, and whether it was accepted."""

from typing import Any

from edge_runtime.config.records import Frame, Label

KEPT_ALARMS = 20


class AlarmHistory:
    """An entry's `accepted` is the version of the sensor model that took it as normal."""

    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []  # the newest first

    @property
    def has_accepted(self) -> bool:
        return any(each["accepted"] for each in self.entries)

    def begin(self, message: dict[str, Any], readings: dict[str, Any]) -> None:
        entry = {"readings": readings, "accepted": None, "accepted_up_to": 0}
        entry |= {"last_id": message["id"], "last_time": message["time"]}
        self.entries = [message | entry, *self.entries][:KEPT_ALARMS]

    def go_on(self, frame: Frame) -> None:
        for newest in self.entries[:1]:
            newest.update(last_id=frame.id, last_time=frame.time)

    def is_accepted(self, frame_id: int) -> bool:
        return any(each["id"] <= frame_id <= each["accepted_up_to"] for each in self.entries)

    def accept(self, label: Label, ids: range, version: int) -> None:
        """A range accepts the alarms that began in it, and a moment those of the frames `ids`."""
        for each in self.entries:
            if label.span:
                is_meant = label.span[0] <= each["time"] <= label.span[1]
            else:
                is_meant = each["id"] <= ids[-1] and each["last_id"] >= ids[0]
            if is_meant:
                each.update(accepted=each["accepted"] or version, accepted_up_to=ids[-1])

    def roll_back(self, restored: int, copy: int) -> None:
        """The version `copy` has gone back to the version `restored`."""
        for each in self.entries:
            if restored < (each["accepted"] or 0) < copy:
                each.update(accepted=None, accepted_up_to=0)
