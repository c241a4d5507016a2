"""The gateway's status as Prometheus metrics. docs/status-page.md lists them."""

from collections.abc import Iterable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edge_runtime import __version__
from edge_runtime.sensing.health import HEALTHY

Row = tuple[str, dict[str, str], float | None]  # a metric, its labels, and its value if known
MEANINGS = {
    "build_info": "The release and the gateway's name.",
    "broker_connected": "1 while readings and labels can both arrive.",
    "problems": "Faults that last at present.",
    "messages_total": "MQTT messages, by what became of them.",
    "overloads_total": "Times that messages came faster than they could be read.",
    "label_sessions_lost_total": "Times that the broker had dropped the labels' session.",
    "learner_state": "1 for the learner's present state.",
    "learner_failures_total": "Times that the learner has failed.",
    "predictions_total": "Frames served.",
    "frames_not_stored_total": "Frames served that the disk did not take.",
    "state": "1 for the debounced class.",
    "model_version": "The version in use.",
    "labels_stored": "Labelled frames on disk.",
    "labels_learned": "Labelled frames that the version in use has learned.",
    "labels_refused_total": "Labels that could not be used.",
    "accuracy_ratio": "Share of right answers on recently labelled frames.",
    "sensors_accuracy_ratio": "The same share without the help of recent labels.",
    "baseline_accuracy_ratio": "The same share for a rule that needs no sensors.",
    "value": "The steady value of a number that is estimated.",
    "error": "Its mean absolute error on recently labelled frames.",
    "sensors_error": "The same error without the help of recent labels.",
    "baseline_error": "The same error for a rule that needs no sensors.",
    "drift": "1 when errors have risen lately.",
    "warm_up_ratio": "Share of the sensor model's warm-up that is done.",
    "score": "How far the sensors are from normal. Above 1 is a departure.",
    "alarm": "1 during a watch model's alarm.",
    "sensor_suspect": "1 while the sensor lies, or is named by an alarm.",
    "sensor_estimate": "What a missing or suspect sensor should read, and its 90% range.",
    "sensor_up": "1 while the sensor has a reading that is believed.",
    "sensor_value": "The sensor's reading, while it is a fresh number.",
    "sensor_age_seconds": "Age of the sensor's last reading.",
    "sensor_readings_total": "Readings accepted.",
    "sensor_rejected_total": "Payloads rejected.",
}


class _Rows(Collector):
    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = rows

    def collect(self) -> Iterable[Metric]:
        families: dict[str, CounterMetricFamily | GaugeMetricFamily] = {}
        for name, labels, value in self._rows:
            if name not in families:
                kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                families[name] = kind(f"edge_{name}", MEANINGS[name])
            if value is not None:
                named = {key: text for key, text in labels.items() if text}
                families[name].add_sample(f"edge_{name}", named, float(value))
        return families.values()


def render_metrics(status: dict[str, Any]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Rows(_gateway_rows(status)))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


def _gateway_rows(status: dict[str, Any]) -> Iterator[Row]:
    shared = next(iter(status["models"].values()))  # each model's status repeats these
    yield "build_info", {"gateway": status["gateway"], "version": __version__}, 1
    yield "broker_connected", {}, status["connected"]
    yield (
        "problems",
        {},
        len({text for each in status["models"].values() for text in each["problems"]}),
    )
    for kind, count in shared["messages"].items():
        if kind not in ("overloads", "sessions_lost"):
            yield "messages_total", {"kind": kind}, count
    yield "overloads_total", {}, shared["messages"]["overloads"]
    yield "label_sessions_lost_total", {}, shared["messages"]["sessions_lost"]
    yield "learner_state", {"state": shared["learner"]["state"]}, 1
    yield "learner_failures_total", {}, shared["learner"]["failures"]
    for name, model in status["models"].items():
        yield from _model_rows({"model": name}, model)
        for place, own in model.get("places", {"": model}).items():
            yield from _place_rows({"model": name, "place": place}, model, own)


def _model_rows(labels: dict[str, str], model: dict[str, Any]) -> Iterator[Row]:
    for key in ("model_version", "labels_stored", "labels_learned"):
        yield key, labels, model[key]
    for key in ("predictions", "frames_not_stored"):
        yield f"{key}_total", labels, model[key]
    for reason, count in model["labels_refused"].items():
        yield "labels_refused_total", {**labels, "reason": reason}, count
    if (quality := model.get("quality")) and "error" in quality:
        yield "error", labels, quality["error"]
        yield "sensors_error", labels, quality["sensors_alone"]
        yield "drift", labels, quality["drift"]
        for baseline, error in quality["baselines"].items():
            yield "baseline_error", {**labels, "baseline": baseline}, error
    elif quality:
        yield "accuracy_ratio", labels, quality["accuracy"]
        yield "sensors_accuracy_ratio", labels, quality["sensors_alone"]
        yield "drift", labels, quality["drift"]
        for baseline, accuracy in quality["baselines"].items():
            yield "baseline_accuracy_ratio", {**labels, "baseline": baseline}, accuracy


def _place_rows(
    labels: dict[str, str], model: dict[str, Any], place: dict[str, Any]
) -> Iterator[Row]:
    state = place["state"]
    yield "warm_up_ratio", labels, place["warm_up"]
    yield "score", labels, place["score"]
    if model["task"] == "watch":
        yield "alarm", labels, state == "alarm"
    if model["task"] == "estimate":
        yield "value", labels, None if isinstance(state, str) else state
    for name in model.get("quality", {}).get("classes", ()):
        yield "state", {**labels, "class": name}, name == state
    for sensor, described in place["sensors"].items():
        yield from _sensor_rows({**labels, "sensor": sensor}, described)


def _sensor_rows(labels: dict[str, str], sensor: dict[str, Any]) -> Iterator[Row]:
    up, value = sensor["health"] in HEALTHY, sensor["value"]
    yield "sensor_up", labels, up
    yield "sensor_value", labels, value if up and isinstance(value, int | float) else None
    yield "sensor_suspect", labels, bool(sensor["suspect"])
    for part, number in (sensor["estimate"] or {}).items():
        yield "sensor_estimate", {**labels, "part": part}, number
    yield "sensor_age_seconds", labels, sensor["age"]
    yield "sensor_readings_total", labels, sensor["received"]
    yield "sensor_rejected_total", labels, sensor["rejected"]
