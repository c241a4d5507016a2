"""Labels that are sent to a model with places, and to none of those."""

from dataclasses import dataclass

from edge_runtime.config.errors import LabelRefused, suggest
from edge_runtime.config.topics import PLACE_LEVELS
from edge_runtime.gateway.label_queue import Done
from edge_runtime.gateway.live_model import LiveModel


def label_filters(model: LiveModel) -> list[str]:
    """They match its places' labels, and a misspelt place's. A shared model's may be another's."""
    if not model.config.listed_places or model.config.share:
        return []
    return [model.config.topic(f"{'+/' * levels}label") for levels in range(PLACE_LEVELS + 1)]


@dataclass
class StrayLabels:
    """Stands for a place that the model does not have."""

    model: LiveModel
    topic: str

    def take_label(self, _payload: bytes, done: Done | None, **_how: bool) -> None:
        config, place = self.model.config, "/".join(self.topic.split("/")[2:-1])
        if place in self.model.places:
            fault = f"{place}'s labels go to {self.model.places[place].config.label_topic}."
        elif place:
            fault = f"{place!r:.80} is no place. {suggest(place[:80], self.model.places)}"
        else:
            fault = f"it names no place. Publish it to {config.topic('PLACE/label')}."
        self.model.labels.refuse(LabelRefused("no_place", fault), done)
