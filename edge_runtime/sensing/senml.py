"""SenML in JSON (RFC 8428). A record's field is its base name followed by its name."""

from edge_runtime.config.records import Rejected
from edge_runtime.sensing.documents import parse_json
from edge_runtime.sensing.points import Batch, Point
from edge_runtime.sensing.values import Json

MAX_NAME = 1000  # a base name is copied into every record, so its length multiplies
_BASE_DEFAULTS = {"bn": "", "bt": 0, "bv": 0, "bs": 0, "bu": None}


def parse_senml(payload: bytes) -> Batch:
    pack = parse_json(payload)
    if isinstance(pack, Rejected):
        return Batch({}, pack)
    if not isinstance(pack, list) or not all(isinstance(record, dict) for record in pack):
        return Batch({}, Rejected("SenML is a JSON list of objects"))
    points: dict[str, list[Point]] = {}
    damage = None
    base: dict[str, Json] = dict(_BASE_DEFAULTS)
    for record in pack:
        if any(key.endswith("_") for key in record):
            return Batch({}, Rejected("the SenML pack needs an extension that is not supported"))
        base.update((key, record[key]) for key in _BASE_DEFAULTS if key in record)
        try:
            name = "".join((base["bn"], record.get("n", "")))
            time = float(base["bt"] + 0.0 + record.get("t", 0))
            values = _values(record, base)
        except TypeError:
            damage = Rejected("a SenML name, time or base value has the wrong type")
            continue
        if len(name) > MAX_NAME:
            return Batch({}, Rejected(f"a SenML name is longer than {MAX_NAME} characters"))
        if values:
            tags = {"u": record.get("u", base["bu"]), "bn": base["bn"]}
            points.setdefault(name, []).append(Point(values[0], time, tags))
    return Batch(points, damage)


def _values(record: dict[str, Json], base: dict[str, Json]) -> list[Json]:
    """What the record carries, with the preferred value first."""
    values = []
    for key in ("v", "vb", "vs", "vd", "s"):
        if key not in record:
            continue
        value = record[key]
        if key == "vd":
            value = "(binary data)"  # base64 can look like a number
        elif (
            key in ("v", "s") and (offset := base["b" + key]) and value not in (None, "nan", "NaN")
        ):
            value = offset + 0.0 + value
        values.append(value)
    return values
