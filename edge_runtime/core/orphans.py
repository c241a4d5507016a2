"""Whether a config still fits what was learned.

Adding and removing names is harmless. When one goes and another comes, it may be the same thing
under a new name, and the model would answer wrongly and be sure of it. Only the user knows.
"""

from collections.abc import Collection, Sequence

from edge_runtime.config.records import Target
from edge_runtime.config.settings import ModelConfig
from edge_runtime.config.spec import ModelSpec
from edge_runtime.tasks import task_for

MOST_NAMED = 5


def find_objection(
    config: ModelConfig, learned: ModelSpec, taught: Collection[Target]
) -> str | None:
    """Why a model that was `taught` these targets must neither answer nor learn under `config`."""
    spec = config.spec
    lost_targets, new_targets = task_for(spec).exchanged_targets(learned, taught)
    known, wanted = set(learned.sensors), set(spec.sensors)
    lost_inputs = [name for name in learned.sensors if name not in wanted]
    new_inputs = [name for name in spec.sensors if name not in known]
    owners = {_owner(name) for name in spec.sensors}
    # A list that grew shorter has lost nothing that could have been renamed.
    lost_inputs = [name for name in lost_inputs if "[" not in name or _owner(name) not in owners]
    for kind, lost, new in [
        ("class", lost_targets, new_targets),
        ("sensor", lost_inputs, new_inputs),
    ]:
        lost = [name for name in lost if not {name, _owner(name)} & set(config.dropped)]
        if lost and new:
            return _explain(config.name, kind, lost, new, owners)
    return None


def is_still_useful(spec: ModelSpec, learned: ModelSpec) -> bool:
    """False once all its sensors were dropped, so that it would only repeat one answer."""
    return not set(spec.sensors).isdisjoint(learned.sensors)


def _owner(input_name: str) -> str:
    """The sensor behind "mode=heat" or "peaks[3]"."""
    return input_name.partition("=")[0].partition("[")[0]


def _explain(
    model: str, kind: str, lost: Sequence[str], new: Sequence[str], owners: set[str]
) -> str:
    if kind == "sensor" and _owner(lost[0]) not in owners:
        lost, new = (list(dict.fromkeys(map(_owner, names))) for names in (lost, new))
    gone, come = (", ".join(map(repr, names[:MOST_NAMED])) for names in (lost, new))
    guess = new[0] if len(lost) == len(new) == 1 else "NEW NAME"
    return (
        f"it has learned the {kind} {gone}, and the config has {come} instead. In "
        f'[models.{model}], add renamed = {{ "{lost[0]}" = "{guess}" }} if that is a new name, '
        f'or dropped = ["{lost[0]}"] if it is gone for good. Then reload.'
    )
