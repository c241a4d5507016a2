"""Which of a model's places differ, kept up to date as their labels come.

Such a place's labels do not teach the shared network. They fit its own adaptation instead.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from edge_runtime.config.records import Arrays, Examples
from edge_runtime.config.spec import ModelSpec
from edge_runtime.core.adaptation import Adaptation, read_adaptations, write_adaptations
from edge_runtime.learning.places.conflict import evidence_of_conflict, joined, taken
from edge_runtime.learning.places.fitting import Shared, fit_adaptation
from edge_runtime.learning.replay_restore import as_examples
from edge_runtime.learning.schedule import to_examples
from edge_runtime.store.labels import LabelStore

DIFFERS_ABOVE, AGREES_BELOW = 5.0, 1.0  # log odds; they are apart, so that no place wavers
FEWEST_LABELS = 4
FEWEST_OF_ONE_CLASS = 24  # fewer are likely to be corrections, which should teach every place
SAMPLED = 48  # of a place's labels, for a test...
FITTED = 128  # ...and for its adaptation
LOOKED_BACK = 20_000  # labels
COMPARED = 4  # other places
ALL_TESTED_UP_TO = 8  # places; among so few, one's labels can change the verdict on another
GROWTH, MOST_UNTESTED = 0.15, 1000  # a place is tested again when its labels have grown by this
REFITTED = 4  # adaptations at each version without new labels, since the network moves under them


class Differences:
    def __init__(self, spec: ModelSpec, learned: ModelSpec, state: Mapping[str, Any]) -> None:
        """`state` is that of a version which was learned under the spec `learned`."""
        self._spec = spec
        self._adaptations: dict[str, Adaptation] = read_adaptations(state)
        self.differing = set(self._adaptations)
        self._outdated = set() if learned == spec else set(self.differing)
        self._untested: Counter[str] = Counter()
        self._samples: dict[str, Examples | None] = {}
        self._counts: dict[str, int] = {}

    def review(self, labels: LabelStore, new: Iterable[str]) -> set[str]:
        """Given the places of new labels. Returns those whose verdict has changed."""
        arrived = Counter(new)
        self._untested += arrived
        self._outdated |= arrived.keys() & self.differing
        if not arrived or self._spec.preset != "edge":  # the paper's model is kept as it is there
            return set()
        self._counts = counts = labels.places()
        due = [
            place
            for place, count in self._untested.items()
            if count >= min(GROWTH * counts.get(place, 0), MOST_UNTESTED)
        ]
        for place in due:
            del self._untested[place]
            self._samples.pop(place, None)
        if not due or (len(counts) < 2 and not self.differing):
            return set()
        before = self.differing
        self.differing = self._judge(
            labels, list(counts) if len(counts) <= ALL_TESTED_UP_TO else due
        )
        self._outdated |= self.differing - before
        return before ^ self.differing

    def arrays(self, labels: LabelStore, shared: Shared) -> Arrays:
        """For the state of a version whose network is `shared`."""
        self._counts = labels.places()
        kept = {place: each for place, each in self._adaptations.items() if place in self.differing}
        for place in (self._outdated & self.differing) | set(list(kept)[:REFITTED]):
            kept.pop(place, None)  # so that the one that was fitted longest ago comes first
            own, others = self._read(labels, place, FITTED), self._others(labels, self.differing)
            if own is not None and others:
                kept[place] = fit_adaptation(own, joined(others), self._spec, shared)
        self._adaptations, self._outdated = kept, set()
        return write_adaptations(kept)

    def _judge(self, labels: LabelStore, places: list[str]) -> set[str]:
        """The worst goes first, since the others may conflict only with that one."""
        differing = (self.differing & self._counts.keys()) - set(places)
        excess = {place: self._excess(labels, place, differing) for place in places}
        suspects = sorted(
            (p for p in places if excess[p] > 0), key=excess.__getitem__, reverse=True
        )
        for place in suspects:
            rest = [each for each in self._judged_places() if each not in differing]
            if place not in differing and self._excess(labels, place, differing) > 0:
                differing.add(self._newer_of(labels, rest) if len(rest) == 2 else place)
        return differing

    def _excess(self, labels: LabelStore, place: str, left_out: set[str]) -> float:
        """Above 0 if it differs."""
        if self._counts.get(place, 0) < FEWEST_LABELS:
            return 0.0
        own, others = self._sample(labels, place), self._others(labels, {place, *left_out})
        if own is None or not others:
            return 0.0
        pool, classes = joined(others), len(self._spec.classes)
        if classes:  # a class that only this place has met is news, and no contradiction
            own = taken(own, np.isin(own.targets, pool.targets))
        is_of_one_class = len(set(own.targets)) < 2
        if len(own.targets) < (FEWEST_OF_ONE_CLASS if is_of_one_class else FEWEST_LABELS):
            return 0.0
        needed = AGREES_BELOW if place in self.differing else DIFFERS_ABOVE
        return evidence_of_conflict(own, pool, classes) - needed

    def _newer_of(self, labels: LabelStore, two: list[str]) -> str:
        """Of two, nothing says which is like the rest. So the rest stay as they were taught."""
        return max(two, key=lambda place: (place in self.differing, labels.first_of(place)))

    def _judged_places(self) -> list[str]:
        return [place for place, count in self._counts.items() if count >= FEWEST_LABELS]

    def _others(self, labels: LabelStore, left_out: set[str]) -> list[Examples]:
        """Those with most labels. One that was found to differ comes last."""
        others = [place for place in self._judged_places() if place not in left_out]
        others.sort(key=lambda place: (place in self.differing, -self._counts[place]))
        samples = (self._sample(labels, place) for place in others[:COMPARED])
        return [each for each in samples if each is not None]

    def _sample(self, labels: LabelStore, place: str) -> Examples | None:
        if place not in self._samples:
            if len(self._samples) > 4 * ALL_TESTED_UP_TO:
                del self._samples[next(iter(self._samples))]
            self._samples[place] = self._read(labels, place, SAMPLED)
        return self._samples[place]

    def _read(self, labels: LabelStore, place: str, count: int) -> Examples | None:
        """As many of each class, spread over its past, and closer together toward the present."""
        by_kind = defaultdict(list)
        for seq, kind in labels.newest_of(place, LOOKED_BACK):
            by_kind[kind].append(seq)
        chosen = []
        for seqs in list(by_kind.values())[: count // 2]:
            share = min(len(seqs), max(2, count // len(by_kind)))
            extra = np.linspace(0, 1, share) ** 2 * (len(seqs) - share)
            chosen += [seqs[at + int(more)] for at, more in enumerate(extra)]
        rows = list(as_examples(labels.with_seqs(chosen), self._spec))
        return to_examples(rows) if rows else None
