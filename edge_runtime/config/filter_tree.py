"""Many topic filters, among which those that cover a topic are found without trying each."""

from edge_runtime.config.topics import covers


class FilterTree:
    def __init__(self) -> None:
        self._below: dict[str, FilterTree] = {}
        self._filter: str | None = None

    def add(self, wide: str) -> None:
        tree = self
        for level in wide.split("/"):
            tree = tree._below.setdefault(level, FilterTree())
        tree._filter = wide

    def covering(self, narrow: str) -> list[str]:
        """The filters that match all that this topic or filter does."""
        trees, ends = [self], []
        for level in narrow.split("/"):
            ends += [tree._below["#"] for tree in trees if "#" in tree._below]
            keys = dict.fromkeys((level, "+"))
            trees = [tree._below[key] for tree in trees for key in keys if key in tree._below]
            if not trees:
                break
        ends += [*trees, *(tree._below["#"] for tree in trees if "#" in tree._below)]
        found = dict.fromkeys(tree._filter for tree in ends)
        return [wide for wide in found if wide and covers(wide, narrow)]
