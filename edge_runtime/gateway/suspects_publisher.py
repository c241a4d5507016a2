"""What a frame's assessment adds to its prediction: stand-ins, an alarm's causes, and log lines."""

import logging
import math

import orjson

from edge_runtime.config.records import Assessment, Frame, as_reading
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.suspects import describe_suspects, suspects_in_words
from edge_runtime.gateway.alarm_history import AlarmHistory
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sensor_link import SensorLink


class SuspectsPublisher:
    def __init__(
        self,
        config: ModelConfig,
        link: SensorLink,
        problems: Problems,
        restored: Assessment,
        alarms: AlarmHistory,
    ) -> None:
        self._config, self._link, self._problems = config, link, problems
        self._alarms = alarms
        self._stand_ins = {
            config.spec.sensors.index(sensor.name): config.topic(f"value/{sensor.name}")
            for sensor in config.present_sensors
            if sensor.stand_in
        }
        # A watch model has no labels to tell a jump from a real failure, which must not be hidden.
        self._replaced = ("stuck", "unit", *("high", "low") * (config.spec.task != "watch"))
        self._was_alarm, self._liars = restored.is_alarm, set(restored.lying)

    def publish(self, frame: Frame, lacks_evidence: bool) -> None:
        config, assessment = self._config, frame.assessment
        for at, topic in () if lacks_evidence else self._stand_ins.items():
            value = float(frame.inputs.readings[at])
            if math.isnan(value) or assessment.lying.get(at) in self._replaced:
                value = assessment.estimates[at].value if at in assessment.estimates else math.nan
            if not math.isnan(value):
                self._link.publish(topic, f"{value:.7g}")
        has_begun = assessment.is_alarm > self._was_alarm
        if has_begun or not self._liars.issuperset(assessment.lying):
            text = suspects_in_words(config, assessment)
            self._problems.mention(
                f"{config.title} suspects", f"{config.title}: {text}.", logging.WARNING
            )
            if has_begun:
                about = {"id": frame.id, "time": frame.time, "score": round(assessment.score, 3)}
                message = about | describe_suspects(config, assessment) | {"text": text}
                self._link.publish(config.topic("alarm"), orjson.dumps(message), qos=1)
                readings = {
                    config.spec.sensors[at]: as_reading(float(frame.inputs.readings[at]))
                    for at in {*assessment.lying, *assessment.departing}
                }
                self._alarms.begin(message, readings)
        if assessment.is_alarm:
            self._alarms.go_on(frame)
        self._was_alarm, self._liars = assessment.is_alarm, set(assessment.lying)
