"""This gateway's role in each of its shared models."""

from typing import Any

from edge_runtime.config.settings import BrokerConfig, ModelConfig
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sharing.follower import Follower
from edge_runtime.gateway.sharing.learner import Learner
from edge_runtime.gateway.sharing.link import ShareLink
from edge_runtime.gateway.sharing.messages import shared_topic
from edge_runtime.gateway.sharing.role import Role
from edge_runtime.gateway.task_set import TaskSet


class SharedModels:
    """For a model that is not shared, each call does nothing."""

    def __init__(
        self, broker: BrokerConfig, name: str, client_id: str, problems: Problems, tasks: TaskSet
    ) -> None:
        self.link = ShareLink(broker, f"{client_id}-m", problems)
        self._name, self._id, self._problems, self._tasks = name, client_id, problems, tasks
        self._roles: dict[LiveModel, Role] = {}

    def join(self, model: LiveModel) -> None:
        if model.config.share:
            kind = Follower if model.config.is_follower else Learner
            self._roles[model] = role = kind(model, self.link, self._problems, self._name, self._id)
            self.link.listeners |= role.listeners
            self.link.on_subscribing[model] = role.reconnected
            self._tasks.start(self.link.run, key=self.link)

    def leave(self, model: LiveModel) -> None:
        if role := self._roles.pop(model, None):
            del self.link.on_subscribing[model]
            for topic in role.listeners:
                del self.link.listeners[topic]

    async def run(self, model: LiveModel) -> None:
        if role := self._roles.get(model):
            await role.run()

    def wake(self, model: LiveModel) -> None:
        """A follower's labels may have changed."""
        if isinstance(role := self._roles.get(model), Follower):
            role.wake()

    def status(self, model: LiveModel) -> dict[str, Any]:
        role = self._roles.get(model)
        return {"share": role.status()} if role else {}

    def status_topic(self, config: ModelConfig) -> str:
        """For a model that lists places."""
        if config.share:
            return shared_topic(config, f"status/{self._name}")
        return config.topic("status")
