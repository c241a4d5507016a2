"""A fixed rule in a served model's place, for tests of what is done with its answers."""

import numpy as np

from edge_runtime.core.network import Output


class Rule:
    version, lack = 1, None

    def __init__(self, chance):
        """`chance(readings)` is that of the second of two classes."""
        self.chance = chance

    def predict(self, inputs):
        return Output(self.predict_values(inputs))

    def predict_values(self, inputs):
        chance = self.chance(inputs.readings)
        return np.float32([1 - chance, chance])
