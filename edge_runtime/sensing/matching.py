"""A sensor's `match`: whether a message is its own, or a neighbour's."""

from collections.abc import Callable

from edge_runtime.config.settings import SensorConfig
from edge_runtime.sensing.numbers import parse_number
from edge_runtime.sensing.paths import finder
from edge_runtime.sensing.values import Json, word_of


def matcher(sensor: SensorConfig) -> Callable[[Json], bool]:
    tests = [
        (finder(path, sensor.split), spellings(wanted)) for path, wanted in sensor.match.items()
    ]

    def matches(document: Json) -> bool:
        for find, spellings in tests:  # noqa: SIM110 (a generator costs more than the tests)
            if find(document) not in spellings:
                return False
        return True

    return matches


def spellings(wanted: str | float | bool) -> tuple[object, ...]:
    """An id is the same whether the config or the device puts it in quotes."""
    if not isinstance(wanted, str):
        return wanted, word_of(wanted)
    number = parse_number(wanted)
    return (
        (wanted, number) if isinstance(number, float) and word_of(number) == wanted else (wanted,)
    )
