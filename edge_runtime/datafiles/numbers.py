"""Labels that are numbers, as files spell them."""

from collections import Counter
from collections.abc import Sequence

from edge_runtime.config.errors import InputError, LabelRefused
from edge_runtime.config.records import Gap, Reading, Rejected
from edge_runtime.config.settings import SensorConfig
from edge_runtime.sensing.decoder import text_reader
from edge_runtime.tasks.estimate.task import EstimateNumber


class NumberLabels:
    """In place of `Classes`. A cell is read as a sensor's is, and then held against the range."""

    names: tuple[str, ...] = ()

    def __init__(self, bounds: Sequence[float], missing_values: tuple[float, ...]) -> None:
        self._task = EstimateNumber(bounds)
        self._read = text_reader(SensorConfig(name="label", missing_values=missing_values))

    def read(self, cell: str) -> float | Rejected | None:
        reading: Reading = self._read(cell) if cell else Gap.MISSING
        try:
            return None if isinstance(reading, Gap) else self._task.read_target(cell)
        except LabelRefused as refusal:
            return Rejected(str(refusal))

    def add(self, spellings: Counter[str], place: str) -> None:
        """Checks the labels of a file of ranges."""
        for spelling in spellings:
            if isinstance(refusal := self.read(spelling), Rejected):
                raise InputError(f"{place}: {refusal.reason}")

    def find(self, spelling: str) -> float | None:
        number = self.read(spelling)
        return number if isinstance(number, float) else None
