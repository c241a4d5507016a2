"""Labels as files spell them: the class "1" is "1.0", and " On" is "on"."""

from collections import Counter
from collections.abc import Mapping, Sequence

from edge_runtime.config.errors import InputError, LabelRefused, suggest
from edge_runtime.config.records import Gap, Rejected
from edge_runtime.config.settings import MAX_CLASSES, SensorConfig
from edge_runtime.datafiles.cells import fold, from_text, is_blank, plain_number
from edge_runtime.sensing.decoder import text_reader
from edge_runtime.tasks.estimate.task import EstimateNumber


def key_of(spelling: str) -> float | str:
    word = fold(from_text(spelling.strip()))
    number = plain_number(word.replace(",", "."))
    return word if number is None else number


class Classes:
    """The classes that a config `fixed`, or else those that `add` meets."""

    def __init__(self, fixed: Sequence[str] | None, renames: Mapping[str, str]) -> None:
        self._is_fixed = fixed is not None
        self._names = {key_of(name): name for name in fixed or ()}
        self._exact = {name: name for name in fixed or ()}
        self._renames = {key_of(word): name for word, name in renames.items()}

    @property
    def names(self) -> tuple[str, ...]:
        # Sorted, so that the order in which classes turn up cannot matter.
        keys = sorted(self._names, key=lambda key: (isinstance(key, str), key))
        return tuple(self._exact if self._is_fixed else map(self._names.__getitem__, keys))

    def add(self, spellings: Counter[str], place: str, blanks: Sequence[str] = ()) -> None:
        """Checks every label of a column. `blanks` also mean "no label" there."""
        for spelling, _ in spellings.most_common():
            name = self._renames.get(key_of(spelling), from_text(spelling.strip()))
            if self.read(spelling) or is_blank(name) or name.casefold() in blanks:
                continue
            if self._is_fixed:
                raise InputError(
                    f"{place}: the label {name[:60]!r} is not one of the classes. "
                    f"{suggest(name, self.names)} To translate it, add "
                    f"`--label-map '{spelling.strip()[:60]}=CLASS'`; with no CLASS it is left out."
                )
            self._names[key_of(name)] = name
            if len(self._names) > MAX_CLASSES:
                raise InputError(
                    f"{place} has more than {MAX_CLASSES} different labels, the limit. "
                    "For a measurement, use the task `estimate`; or name another column."
                )

    def read(self, spelling: str) -> str | None:
        name = self._renames.get(key_of(spelling), spelling)
        return self._exact.get(name) or self._names.get(key_of(name))


class NumberLabels:
    """A cell is read as a sensor's is, and then held against the range."""

    names: tuple[str, ...] = ()

    def __init__(self, bounds: Sequence[float], missing_values: tuple[float, ...]) -> None:
        self._task = EstimateNumber(bounds)
        self._read = text_reader(SensorConfig(name="label", missing_values=missing_values))

    def read(self, cell: str) -> float | Rejected | None:
        try:
            is_missing = not cell or isinstance(self._read(cell), Gap)
            return None if is_missing else self._task.read_target(cell)
        except LabelRefused as refusal:
            return Rejected(str(refusal))


Labels = Classes | NumberLabels
