"""The Sparkplug nodes that a command hears while it listens, with no config to name them."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from edge_runtime.config.records import Rejected
from edge_runtime.config.sparkplug import Address, NodeName
from edge_runtime.datafiles.recording import RecordedMessage
from edge_runtime.sensing.points import Batch

if TYPE_CHECKING:
    from edge_runtime.sensing.sparkplug.node import Node

MAX_NODES = 20_000
ALIASES_ONLY = Rejected("Sparkplug aliases without their birth")


class HeardNodes:
    def __init__(self, filters: Iterable[str] = ()) -> None:
        """A node that a filter names is known even while it says nothing."""
        self._nodes: dict[NodeName, Node] = {}
        for name in filter(None, map(_named_node, filters)):
            self._node(name)

    def read(self, address: Address, message: RecordedMessage) -> Batch | Rejected | None:
        """The metrics in a birth or a data message, by name."""
        from edge_runtime.sensing.sparkplug.metrics import batch_of

        if address.kind == "CMD" or (
            len(self._nodes) == MAX_NODES and address.node not in self._nodes
        ):
            return None
        node = self._node(address.node)
        news = node.take(address.kind, address.device, message.payload, message.retained)
        if news.metrics is None:
            return news.damage
        batch = batch_of(news.metrics)
        return ALIASES_ONLY if batch.damage and not batch.points else batch

    def lose_messages(self) -> None:
        for node in self._nodes.values():
            node.lose_messages()

    def rebirth_requests(self, now: float, wall: float) -> Iterator[tuple[str, bytes]]:
        for name, node in list(self._nodes.items()):  # another thread adds to them
            if request := node.rebirth_request(now, wall):
                yield name.topic("CMD"), request

    def _node(self, name: NodeName) -> "Node":
        from edge_runtime.sensing.sparkplug.node import Node

        if name not in self._nodes:
            self._nodes[name] = Node()
        return self._nodes[name]


def with_births(wanted: str) -> str:
    """A filter for Sparkplug data, widened to the births and deaths without which it is no use."""
    levels = wanted.split("/")
    if "spBv1.0" in levels:
        kind = levels.index("spBv1.0") + 2
        if levels[kind : kind + 1] in (["NDATA"], ["DDATA"]):
            node = [level for level in levels[kind + 1 : kind + 2] if level != "#"]
            return "/".join([*levels[:kind], "+", *node, "#"])
    return wanted


def _named_node(wanted: str) -> NodeName | None:
    found = re.fullmatch(r"([^+#]*spBv1\.0/[^/+#]+)/\+/([^/+#]+)/#", wanted)
    return found and NodeName(found[1], found[2])
