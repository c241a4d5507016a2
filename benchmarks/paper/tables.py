"""The paper's nine tables: the experiment behind each row, and the figures printed there.

Every number here is quoted from "Hedging Is Not All You Need: A Simple Baseline for Online
Learning Under Haphazard Inputs". None was measured by this project.
"""

from dataclasses import dataclass, replace

from benchmarks.datasets import AVAILABILITY
from edge_runtime.config.spec import ModelSpec


@dataclass(frozen=True)
class Experiment:
    dataset: str
    protocol: str = "haphazard"
    p: float | None = None
    model: str = "hapnet"  # or "hapnet-pu", or the baseline "hedged"
    blocks: int = ModelSpec.blocks
    dropout: float = ModelSpec.dropout
    learning_rate: float = ModelSpec.learning_rate
    copies: int = ModelSpec.copies

    @property
    def baseline(self) -> "Experiment":
        return Experiment(self.dataset, self.protocol, self.p, model="hedged")


@dataclass(frozen=True)
class Row:
    name: str
    experiment: Experiment
    errors: float  # as published
    loss: float | None = None
    others: tuple[float, ...] = ()  # as published, for `Table.others`


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    others: tuple[str, ...] = ()  # further published columns
    has_baseline: bool = False
    is_ablation: bool = False


def _usual(dataset: str) -> Experiment:
    return Experiment(dataset, p=AVAILABILITY[dataset])


def _trapezoid(dataset: str) -> Experiment:
    return Experiment(dataset, "trapezoid")


def _dropped(dataset: str) -> Experiment:
    return Experiment(dataset, "dropped", AVAILABILITY[dataset], "hapnet-pu")


TABLES = {
    1: Table(
        "Italy power demand, by availability",
        [
            Row(f"p={p}", Experiment("italy", p=p), errors, loss, (aux_net, aux_drop))
            for p, aux_net, aux_drop, loss, errors in [
                (0.5, 0.6975, 0.6031, 0.4512, 234.92),
                (0.6, 0.6831, 0.5839, 0.4092, 204.30),
                (0.7, 0.6788, 0.5497, 0.3726, 179.14),
                (0.8, 0.6130, 0.5321, 0.3203, 146.10),
                (0.9, 0.5456, 0.5149, 0.2780, 119.50),
                (0.95, 0.5168, 0.5013, 0.2462, 100.78),
                (0.99, 0.5165, 0.4788, 0.2254, 89.26),
            ]
        ],
        others=("Aux-Net loss", "Aux-Drop (ODL) loss"),
        has_baseline=True,
    ),
    2: Table(
        "Haphazard streams",
        [
            Row(f"{name} p={AVAILABILITY[name]}", _usual(name), errors, others=others)
            for name, others, errors in [
                ("german", (333.4, 300.4, 312.8), 307.6),
                ("svmguide3", (346.4, 297.2, 297.5), 299.8),
                ("magic04", (6152.4, 5536.7, 5382.8), 6391.7),
                ("a8a", (8993.8, 6710.7, 7313.5), 6514.4),
            ]
        ],
        others=("OLVF errors", "Aux-Drop (ODL) errors", "Aux-Drop (OGD) errors"),
        has_baseline=True,
    ),
    3: Table(
        "Trapezoid streams",
        [
            Row(name, _trapezoid(name), errors, others=others)
            for name, others, errors in [
                ("german", (385.5, 329.2, 312.2, 320.9), 301.2),
                ("svmguide3", (361.7, 351.6, 296.9, 297.0), 295.7),
                ("magic04", (6147.4, 5784.0, 6361.25, 5635.8), 6671.5),
                ("a8a", (9420.4, 8649.8, 7850.9, 7848.8), 7831.5),
            ]
        ],
        others=("OLSF errors", "OLVF errors", "Aux-Drop (ODL) errors", "Aux-Drop (OGD) errors"),
        has_baseline=True,
    ),
    4: Table(
        "HapNetPU, dropped positions",
        [
            Row(f"{name} p={AVAILABILITY[name]}", _dropped(name), errors, loss)
            for name, errors, loss in [
                ("italy", 512.7, 0.7086),
                ("german", 326.4, 0.6470),
                ("svmguide3", 301.0, 0.5695),
            ]
        ],
    ),
    5: Table(
        "Dropout, on german",
        [
            Row(f"{stream.protocol} {rate}", replace(stream, dropout=rate), errors, loss)
            for stream, rate, errors, loss in [
                (_trapezoid("german"), 0.5, 322.8, 0.6433),
                (_trapezoid("german"), 0.3, 305.4, 0.6241),
                (_usual("german"), 0.5, 325.6, 0.6389),
                (_usual("german"), 0.3, 317.2, 0.6305),
            ]
        ],
        is_ablation=True,
    ),
    6: Table(
        "Availability, on german",
        [
            Row(f"p={p}", Experiment("german", p=p), errors, loss, (macro_f1, accuracy))
            for p, loss, errors, macro_f1, accuracy in [
                (0.6, 0.6268, 310.1, 0.4772, 0.6898),
                (0.7, 0.6209, 308.4, 0.4841, 0.6915),
                (0.8, 0.6193, 303.9, 0.4959, 0.6960),
                (0.9, 0.6091, 294.4, 0.5101, 0.7055),
            ]
        ],
        others=("HapNet macro F1", "HapNet accuracy and micro F1"),
        is_ablation=True,
    ),
    7: Table(
        "Learning rate",
        [
            Row(f"{name} {rate:g}", replace(_usual(name), learning_rate=rate), errors, loss)
            # The paper prints 0.001 twice for each data set. The second is read as 0.0001.
            for name, rate, errors, loss in [
                ("german", 1e-3, 325.2, 0.6473),
                ("german", 1e-4, 319.9, 0.6403),
                ("german", 1e-5, 316.4, 0.6219),
                ("svmguide3", 1e-3, 303.6, 0.5762),
                ("svmguide3", 1e-4, 300.8, 0.5657),
                ("svmguide3", 1e-5, 299.3, 0.5552),
            ]
        ],
        is_ablation=True,
    ),
    8: Table(
        "Encoder blocks",
        [
            Row(f"{name} {blocks}", replace(_usual(name), blocks=blocks), errors, loss)
            for name, blocks, errors, loss in [
                ("german", 12, 306.5, 0.6205),
                ("german", 24, 306.6, 0.6197),
                ("svmguide3", 12, 301.2, 0.5615),
                ("svmguide3", 24, 301.7, 0.5616),
            ]
        ],
        is_ablation=True,
    ),
    9: Table(
        "Copies (the paper's batch size)",
        [
            Row(f"{name} {copies}", replace(_usual(name), copies=copies), errors, loss)
            for name, copies, errors, loss in [
                ("german", 16, 306.9, 0.6193),
                ("german", 32, 309.8, 0.6211),
                ("german", 128, 306.1, 0.6184),
                ("svmguide3", 16, 300.1, 0.5605),
                ("svmguide3", 32, 301.6, 0.5616),
                ("svmguide3", 128, 301.1, 0.5619),
            ]
        ],
        is_ablation=True,
    ),
}
