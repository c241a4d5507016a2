"""Stock online learners at their default settings, behind one small interface."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from river import forest, linear_model, multiclass, optim, preprocessing, tree
from vowpalwabbit import Workspace  # type: ignore[import-untyped]

from edge_runtime.config.records import Floats
from edge_runtime.harness.streams import Stream

Features = dict[int, float]
Odds = dict[int, float]  # by class; empty for no answer


class Peer(Protocol):
    def predict(self, features: Features) -> Odds: ...

    def learn(self, features: Features, target: int) -> None: ...


class Majority:
    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()

    def predict(self, features: Features) -> Odds:
        return dict(self._counts)

    def learn(self, features: Features, target: int) -> None:
        self._counts[target] += 1


class LastLabel:
    def __init__(self) -> None:
        self._odds: Odds = {}

    def predict(self, features: Features) -> Odds:
        return self._odds

    def learn(self, features: Features, target: int) -> None:
        self._odds = {target: 1.0}


class River:
    def __init__(self, model: Any) -> None:
        self._model = model

    def predict(self, features: Features) -> Odds:
        return dict(self._model.predict_proba_one(features))

    def learn(self, features: Features, target: int) -> None:
        if features:  # the forest crashes if its first frame is empty
            self._model.learn_one(features, target)


class VowpalWabbit:
    def __init__(self, classes: int) -> None:
        self._binary = classes == 2
        task = "--link logistic" if self._binary else f"--oaa {classes} --probabilities"
        self._model = Workspace(f"--quiet --loss_function logistic {task}")

    def predict(self, features: Features) -> Odds:
        answer = self._model.predict(self._line("", features))
        return dict(enumerate([1 - answer, answer] if self._binary else answer))

    def learn(self, features: Features, target: int) -> None:
        self._model.learn(self._line(2 * target - 1 if self._binary else target + 1, features))

    @staticmethod
    def _line(label: int | str, features: Features) -> str:
        return f"{label} | " + " ".join(f"f{at}:{x:.9g}" for at, x in features.items() if x)


def _linear(classes: int, optimizer: Any) -> Peer:
    model: Any = linear_model.LogisticRegression(optimizer)
    if classes > 2:
        model = multiclass.OneVsRestClassifier(model)
    return River(preprocessing.StandardScaler() | model)


# Each is built from the number of classes and a seed.
PEERS: dict[str, Callable[[int, int], Peer]] = {
    "majority": lambda k, seed: Majority(),
    "last label": lambda k, seed: LastLabel(),
    "linear SGD": lambda k, seed: _linear(k, optim.SGD(0.01)),
    "linear AdaGrad": lambda k, seed: _linear(k, optim.AdaGrad()),
    "Hoeffding tree": lambda k, seed: River(tree.HoeffdingTreeClassifier()),
    "adaptive tree": lambda k, seed: River(tree.HoeffdingAdaptiveTreeClassifier(seed=seed)),
    "adaptive forest": lambda k, seed: River(forest.ARFClassifier(seed=seed)),
    "Vowpal Wabbit": lambda k, seed: VowpalWabbit(k),
}
# What a careful user would feed them: ", held" repeats each sensor's last value, and
# ", both ends" indexes a closed-up list from its end as well as from its start.
HELD = ", held"
BOTH_ENDS = ", both ends"


def answers(name: str, stream: Stream, classes: int, seed: int) -> Iterator[Floats | None]:
    """Each row's probabilities, under the same predict-then-learn order as our model's."""
    peer = PEERS[name.removesuffix(HELD).removesuffix(BOTH_ENDS)](classes, seed)
    late: deque[tuple[int, Features]] = deque()
    features: Features = {}
    for row, readings in enumerate(stream.readings.tolist()):
        fresh = {at: x for at, x in enumerate(readings) if x == x}
        features = {**features, **fresh} if name.endswith(HELD) else fresh
        if name.endswith(BOTH_ENDS):
            features = {**fresh, **{at - len(fresh): x for at, x in fresh.items()}}
        odds = peer.predict(features)
        shares = np.array([odds.get(at, 0) for at in range(classes)], np.float32)
        yield shares / shares.sum() if shares.sum() > 0 else None
        if stream.labelled[row]:
            late.append((row, features))
        if late and late[0][0] + stream.label_delay == row:
            seen, seen_features = late.popleft()
            peer.learn(seen_features, int(stream.targets[seen]))
