"""What a learner and a follower have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sharing.link import ShareLink
from edge_runtime.gateway.sharing.messages import shared_topic


class Role(ABC):
    """`name` is the gateway's for people, and `own_id` tells it from every other."""

    listeners: dict[str, Callable[[bytes, bool], object]]  # by topic

    def __init__(
        self, model: LiveModel, link: ShareLink, problems: Problems, name: str, own_id: str
    ) -> None:
        assert model.config.share
        self._model, self._link, self._problems = model, link, problems
        self._key, self._name, self._id = model.config.share.key, name, own_id
        self._version_topic = shared_topic(model.config, "version")
        self._labels_topic = shared_topic(model.config, "labels")

    @abstractmethod
    async def run(self) -> None: ...

    @abstractmethod
    def reconnected(self) -> None: ...

    @abstractmethod
    def status(self) -> dict[str, Any]: ...
