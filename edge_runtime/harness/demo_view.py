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

WIDTH = 48  # of each strip, which fits an 80-column terminal
FRAMES_A_CELL = 10
LINE_SECONDS = 2.0
BLOCKS = "▁▂▃▄▅▆▇█"


class DemoView:
    def __init__(self, console: Console, sensors: list[str], page: str, window: int) -> None:
        self._console, self._window = console, window
        self._live = Live(console=console, auto_refresh=False)
        self._title = Text.assemble(
            ("A simulated room whose sensors keep failing. ", "bold"),
            f"The model starts from nothing.\nStatus page: {page}   Ctrl-C stops.\n",
        )
        self._was_down: dict[str, deque[bool]] = {name: deque(maxlen=WIDTH) for name in sensors}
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
            for name, cells in self._was_down.items():
                cells.append(name in answer.missing)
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
        )

    def _screen(self, step: Step, answer: Answer, figures: dict[str, Any]) -> Group:
        table = Table.grid(padding=(0, 2))
        table.add_column(width=14)
        table.add_column(width=8, justify="right")
        table.add_column(no_wrap=True)
        for name, cells in self._was_down.items():
            is_down = name in answer.missing or name not in self._values
            now = Text("DOWN", "bold red") if is_down else f"{self._values[name]:.1f}"
            marks = (("x", "red") if down else (self._blocks[3], "green") for down in cells)
            table.add_row(name, now, Text.assemble(*marks))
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
            (answer.label or "nothing yet, the learner is starting", verdict),
            f"\n{figures['seconds']:.0f}s, {figures['predictions']:,} predictions, "
            f"{figures['labels_learned']:,} labels learned, model version {answer.model_version}",
        )
        return Group(table, footer)
