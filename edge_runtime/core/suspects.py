"""An assessment by sensors' names, for messages, the status and files."""

from collections.abc import Mapping
from typing import Any

from edge_runtime.config.records import Assessment, Estimate, as_reading
from edge_runtime.config.settings import ModelConfig
from edge_runtime.sensing.wording import printable

MOST_NAMED = 5
IN_WORDS = {
    "stuck": "is stuck",
    "unit": "seems to have changed its unit",
    "high": "is too high",
    "low": "is too low",
    "erratic": "moves erratically",
}


def by_sensor(config: ModelConfig, hows: Mapping[int, str]) -> dict[str, str]:
    """A sensor with categories has no high or low."""
    names, owners = config.spec.sensors, config.owners
    return {owners[at]: how if owners[at] == names[at] else "erratic" for at, how in hows.items()}


def suspects_of(config: ModelConfig, assessment: Assessment) -> dict[str, str]:
    """How each departs: the liars first, and then the furthest."""
    return by_sensor(config, {**assessment.lying, **assessment.departing})


def named_estimates(config: ModelConfig, estimates: Mapping[int, Estimate]) -> dict[str, Any]:
    """To the digits that a reading has."""
    return {
        config.spec.sensors[at]: {
            key: as_reading(number) for key, number in zip(Estimate._fields, each, strict=True)
        }
        for at, each in estimates.items()
    }


def describe_suspects(config: ModelConfig, assessment: Assessment) -> dict[str, Any]:
    """A message's fields. Those that would be empty are left out, but for `suspects`."""
    fields: dict[str, Any] = {"suspects": []}
    if assessment.lying or assessment.departing:
        suspects = suspects_of(config, assessment)
        fields = {"suspects": list(suspects), "how": suspects}
    if assessment.estimates:
        fields["estimates"] = named_estimates(config, assessment.estimates)
    return fields


def in_words(name: str, how: str, estimate: Mapping[str, float] | None) -> str:
    if not estimate:
        return f"{name} {IN_WORDS[how]}"
    ends = ([f"{estimate[end]:.{digits}g}" for end in ("low", "high")] for digits in range(4, 8))
    apart = next((each for each in ends if each[0] != each[1]), [f"{estimate['value']:g}"])
    return f"{name} {IN_WORDS[how]}, expected {' to '.join(apart)}"


def suspects_in_words(config: ModelConfig, assessment: Assessment) -> str:
    suspects = list(suspects_of(config, assessment).items())
    estimates = named_estimates(config, assessment.estimates)
    parts = [in_words(name, how, estimates.get(name)) for name, how in suspects[:MOST_NAMED]]
    more = f"; and {len(suspects) - MOST_NAMED} more" if suspects[MOST_NAMED:] else ""
    return printable("; ".join(parts)) + more
