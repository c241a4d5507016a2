"""A Python caller's row, a dict or a sequence of numbers, as a model's readings."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.records import Floats
from edge_runtime.config.spec import ModelSpec

Row = Mapping[str, Any] | Sequence[float | None] | NDArray[Any]
ONE_OR_MANY = (
    "One row goes to update, predict or predict_proba; "
    "several to fit, predict_many or predict_proba_many."
)


def is_absent(value: object) -> bool:
    """None, NaN, an empty text or pandas' NA."""
    if isinstance(value, (float, np.floating)):
        return math.isnan(value)
    if isinstance(value, str):
        return not value
    return value is None or type(value).__name__ == "NAType"


def each_row(table: Iterable[Row]) -> Iterable[Row]:
    """The rows of a 2-D array, a pandas DataFrame or any other iterable of rows."""
    if hasattr(table, "columns") and hasattr(table, "to_dict"):
        records: list[Row] = table.to_dict("records")
        return records
    if isinstance(table, Mapping):
        raise InputError("Expected several rows, but got one dict. Put it in a list.")
    return table


def named_values(row: Row) -> dict[str, Any] | None:
    """A dict's values by input name, with a list spread over "key[0]", "key[1]" and so on."""
    if not hasattr(row, "items"):  # a pandas Series has items, but is no Mapping
        return None
    if hasattr(row, "columns"):
        raise InputError(f"Expected one row, but got a table. {ONE_OR_MANY}")
    named: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) == 1:
            named.update((f"{key}[{slot}]", item) for slot, item in enumerate(value))
        else:
            named[str(key)] = value
    return named


def as_numbers(row: Any) -> Floats:
    """A new array, in which None and anything beyond float32's range are missing."""
    try:
        with np.errstate(over="ignore"):
            readings = np.array(row, np.float32)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"A row holds one number, None or NaN for each sensor ({error}). {ONE_OR_MANY}"
        ) from error
    if readings.ndim != 1:
        raise InputError(
            f"Expected one row of numbers, but got the shape {readings.shape}. {ONE_OR_MANY}"
        )
    readings[np.isinf(readings)] = np.nan
    return readings


def pad_missing(array: Floats, length: int) -> Floats:
    """The array with NaN added along its first axis, if that is shorter than `length`."""
    if len(array) >= length:
        return array
    padded = np.full((length, *array.shape[1:]), np.nan, np.float32)
    padded[: len(array)] = array
    return padded


class RowReader:
    def __init__(self, spec: ModelSpec, warn_of_unknown: bool = True) -> None:
        self._sensors = spec.sensors
        self._any_length = spec.adapter.takes_lists
        self._warn_of_unknown = warn_of_unknown
        self._index = {name: at for at, name in enumerate(spec.sensors)}
        self._categories: dict[str, dict[str, int]] = {}  # the input "mode=heat" is one of "mode"
        for name, at in self._index.items():
            sensor, equals, category = name.partition("=")
            if equals:
                self._categories.setdefault(sensor, {})[category] = at

    def read(self, row: Row) -> Floats:
        """Readings [n]. Only a list for hapnet-pu may come out longer."""
        count = len(self._sensors)
        named = named_values(row)
        if named is not None:
            cells: list[float | None] = [None] * count
            for at, value in self._place(named):
                cells[at] = value
            return as_numbers(cells)
        readings = as_numbers(row)
        if len(readings) == count:
            return readings
        if not self._any_length:
            raise InputError(
                f"The row has {len(readings)} values, but the model has {count} sensors. "
                "Write NaN for a missing one, or pass a dict."
            )
        return pad_missing(readings, count)

    def _place(self, named: dict[str, Any]) -> Iterator[tuple[int, float]]:
        for name, value in named.items():
            if is_absent(value):
                continue
            if name in self._index:
                yield self._index[name], _number(name, value)
            elif name in self._categories:
                yield from self._one_hot(name, value)
            elif self._warn_of_unknown:
                choices = suggest(name, self._sensors)
                warnings.warn(f"Ignoring {name!r}, which is no sensor. {choices}", stacklevel=1)

    def _one_hot(self, name: str, value: Any) -> Iterator[tuple[int, float]]:
        categories = self._categories[name]
        if str(value) not in categories:
            raise InputError(
                f"{name!r} has no category {value!r}. {suggest(str(value), categories)}"
            )
        for category, at in categories.items():
            yield at, float(category == str(value))


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name!r} is {value!r:.40}, which is not a number. Write None for a missing reading. "
            f"A sensor with categories is named once for each, as '{name}=CATEGORY'."
        ) from error
