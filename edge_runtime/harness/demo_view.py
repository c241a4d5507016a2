"""The demo's display: redrawn in place on a terminal, and a line now and then anywhere else."""

import time
from collections import deque
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from edge_runtime.harness.faults import Step
from edge_runtime.harness.live.pairing import Answer
from edge_runtime.harness.report.page import percent

WIDTH = 46  # of each strip, which fits an 80-column terminal
FRAMES_A_CELL = 10
LINE_SECONDS = 2.0
BLOCKS = "▁▂▃▄▅▆▇█"


class DemoView:
    def __init__(self, console: Console, sensors: list[str], page: str, window: int) -> None:
        self._console, self._window = console, window
        self._live = Live(console=console, auto_refresh=False)
        self._title = Text.assemble(
            ("A simulated room whose sensors keep failing. ", "bold"),
            "The model starts from nothing.\nAfter 20 s, co2 begins to lie. "
            "A ~ marks an estimate that stands in for a sensor.\n"
            f"Status page: {page}   Ctrl-C stops.\n",
        )
        self._marks: dict[str, deque[str]] = {name: deque(maxlen=WIDTH) for name in sensors}
        self._trends: dict[str, deque[float]] = {
            name: deque(maxlen=WIDTH) for name in ("accuracy", "baseline_accuracy")
        }
        self._values: dict[str, Any] = {}
        self._next_line = 0.0
        self._blocks = BLOCKS if console.encoding.startswith("utf") else "_.-~=+*#"

    def __enter__(self) -> "DemoView":
        self._console.print(self._title, soft_wrap=True)
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, step: Step, answer: Answer, figures: dict[str, Any]) -> None:
        self._values.update((m.sensor, m.value) for m in step.messages if m.value is not None)
        if step.frame % FRAMES_A_CELL == 0:
            for name, marks in self._marks.items():
                marks.append(_condition(name, answer))
            for name, trend in self._trends.items():
                trend.append(figures[name] or 0.0)
        if not self._console.is_interactive:
            if time.monotonic() >= self._next_line:
                self._next_line = time.monotonic() + LINE_SECONDS
                self._console.print(Text(self._line(answer, figures)), soft_wrap=True)
        elif step.frame % 4 == 0:
            self._live.update(self._screen(step, answer, figures), refresh=True)

    def _line(self, answer: Answer, figures: dict[str, Any]) -> str:
        return (
            f"{figures['seconds']:3.0f}s  accuracy {percent(figures['accuracy']):>6}"
            f"  majority {percent(figures['baseline_accuracy']):>6}"
            f"  labels learned {figures['labels_learned']:<4}"
            f"  down: {', '.join(answer.missing) or 'none'}"
            + "".join(f"  {self._lie(name, answer)}" for name in _liars(answer))
        )

    def _lie(self, name: str, answer: Answer) -> str:
        said = f"it says {self._values[name]:.0f}"
        return f"{name} is lying: {said}, and {_stand_in(name, answer)} stands in"

    def _screen(self, step: Step, answer: Answer, figures: dict[str, Any]) -> Group:
        table = Table.grid(padding=(0, 2))
        table.add_column(width=14)
        table.add_column(width=13, justify="right")
        table.add_column(no_wrap=True)
        signs = {"": (self._blocks[3], "green"), "DOWN": ("x", "red"), "LYING": ("!", "magenta")}
        for name, marks in self._marks.items():
            now = Text(f"{self._values.get(name, 0):.1f}")
            if condition := _condition(name, answer):
                now = Text(f"{condition} {_stand_in(name, answer)}", f"bold {signs[condition][1]}")
            table.add_row(name, now, Text.assemble(*(signs[mark] for mark in marks)))
        table.add_row()
        for title, name, style in (
            ("accuracy", "accuracy", "bold cyan"),
            ("majority class", "baseline_accuracy", "none"),
        ):
            trend = "".join(self._blocks[min(int(share * 8), 7)] for share in self._trends[name])
            table.add_row(title, percent(figures[name]), trend, style=style)
        truth = step.origin.truth if step.origin else None
        verdict = "green" if answer.label == truth else "yellow"
        footer = Text.assemble(
            (f"over the last {self._window} answers\n\n", "dim"),
            f"room: {truth!s:<10}predicted: ",
            (str(answer.label or "nothing yet, the learner is starting"), verdict),
            f"\n{figures['seconds']:.0f}s, {figures['predictions']:,} predictions, "
            f"{figures['labels_learned']:,} labels learned, model version {answer.model_version}\n",
            (", ".join(self._lie(name, answer) for name in _liars(answer)), "magenta"),
        )
        return Group(table, footer)


def _condition(name: str, answer: Answer) -> str:
    return "DOWN" if name in answer.missing else "LYING" if name in answer.suspects else ""


def _liars(answer: Answer) -> list[str]:
    return [name for name in answer.suspects if name not in answer.missing]


def _stand_in(name: str, answer: Answer) -> str:
    return f"~{answer.estimates[name]['value']:.1f}" if name in answer.estimates else ""
