"""Why a sensor finds nothing in the messages on its topic, in the words of `check`."""

from collections.abc import Sequence

from edge_runtime.config.settings import SensorConfig
from edge_runtime.datafiles.recording import RecordedMessage
from edge_runtime.discovery.nearest import Neighbourhood
from edge_runtime.discovery.survey import Survey


def hints(sensor: SensorConfig, overheard: Sequence[bytes]) -> list[str]:
    survey = Survey()
    for payload in overheard:
        survey.add(RecordedMessage(0, sensor.topic, payload))
    return Neighbourhood(survey).hints(sensor)
