"""Finished runs as Markdown tables, a CSV file and plots, beside the published figures."""

import csv
from pathlib import Path
from statistics import mean, stdev

from matplotlib.figure import Figure

from benchmarks.paper.runs import Figures, Results
from benchmarks.paper.tables import TABLES, Row, Table

# Each metric's heading and its decimal places.
METRICS = {
    "errors": ("errors", 1),
    "loss": ("loss", 3),
    "accuracy": ("accuracy", 3),
    "macro_f1": ("macro F1", 3),
    "micro_f1": ("micro F1", 3),
}
Runs = dict[int, Figures]


def write_report(results: Results, folder: Path) -> str:
    """Write tables.md, tables.csv and a plot for each table that has runs. Returns the Markdown."""
    tables = {
        number: table
        for number, table in TABLES.items()
        if any(results.get(row.experiment) for row in table.rows)
    }
    text = "\n".join(_markdown(number, table, results) for number, table in tables.items())
    (folder / "tables.md").write_text(text, "utf-8")
    _write_csv(tables, results, folder / "tables.csv")
    for number, table in tables.items():
        _plot(number, table, results).savefig(folder / f"table{number}.png", dpi=120)
    return text


def _summarise(runs: Runs, metric: str) -> tuple[float, float | None]:
    """The mean, and the sample deviation when there are two runs or more."""
    values = [figures[metric] for figures in runs.values()]
    return mean(values), stdev(values) if len(values) > 1 else None


def _cell(runs: Runs, metric: str) -> str:
    if not runs:
        return "not run"
    centre, spread = _summarise(runs, metric)
    places = METRICS[metric][1]
    return f"{centre:.{places}f}" + ("" if spread is None else f" ± {spread:.{places}f}")


def _measured(runs: Runs) -> dict[str, str]:
    cells = {heading: _cell(runs, metric) for metric, (heading, _) in METRICS.items()}
    return {"seeds": str(len(runs)), **cells}


def _majority(runs: Runs) -> str:
    return f"{_summarise(runs, 'majority_errors')[0]:.0f}" if runs else ""


def _own_cells(row: Row, runs: Runs) -> dict[str, str]:
    gap = f"{_summarise(runs, 'errors')[0] / row.errors - 1:+.1%}" if runs else ""
    cells = {"": row.name, "majority": _majority(runs), "paper errors": f"{row.errors:g}"}
    if row.loss is not None:
        cells["paper loss"] = f"{row.loss:.4f}"
    return {**cells, **_measured(runs), "errors against paper": gap}


def _markdown(number: int, table: Table, results: Results) -> str:
    own = [_own_cells(row, results.get(row.experiment, {})) for row in table.rows]
    parts = [f"### Table {number}: {table.title}\n", _grid(own)]
    if table.has_baseline:
        baseline = [(row, results.get(row.experiment.baseline, {})) for row in table.rows]
        cells = [
            {"": row.name, "majority": _majority(runs), **_measured(runs)} for row, runs in baseline
        ]
        parts += ["The hedged baseline, as run here:\n", _grid(cells)]
    if table.others:
        quoted = [
            {"": row.name, **dict(zip(table.others, map(str, row.others), strict=True))}
            for row in table.rows
        ]
        parts += ["As published in the paper, and not run here:\n", _grid(quoted)]
    return "\n".join(parts)


def _grid(rows: list[dict[str, str]]) -> str:
    rule = ["---"] + ["--:"] * (len(rows[0]) - 1)
    lines = [list(rows[0]), rule, *(list(row.values()) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _write_csv(tables: dict[int, Table], results: Results, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        headings = [f"{metric}_{part}" for metric in METRICS for part in ("mean", "deviation")]
        writer.writerow(["table", "row", "model", "seeds", "majority_errors", *headings])
        for number, table in tables.items():
            for row in table.rows:
                baseline = [row.experiment.baseline] if table.has_baseline else []
                for experiment in [row.experiment, *baseline]:
                    if runs := results.get(experiment):
                        cells = [part for metric in METRICS for part in _summarise(runs, metric)]
                        names = [number, row.name, experiment.model]
                        writer.writerow([*names, len(runs), _majority(runs), *cells])


def _plot(number: int, table: Table, results: Results) -> Figure:
    """Errors as a share of the majority class's, so that small and large sets fit one axis."""
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.axhline(1, color="grey", linestyle=":", label="always the majority class")
    rows = [row for row in table.rows if results.get(row.experiment)]
    majority = [_summarise(results[row.experiment], "majority_errors")[0] for row in rows]
    published = [row.errors / count for row, count in zip(rows, majority, strict=True)]
    axes.plot(published, "kx", label="the paper")
    series = {"run here": (-0.12, [row.experiment for row in rows])}
    if table.has_baseline:
        series["hedged baseline"] = (0.12, [row.experiment.baseline for row in rows])
    for label, (shift, experiments) in series.items():
        points = []
        for place, experiment in enumerate(experiments):
            if runs := results.get(experiment):
                centre, spread = _summarise(runs, "errors")
                points.append(
                    (place + shift, centre / majority[place], (spread or 0) / majority[place])
                )
        if points:
            places, centres, spreads = zip(*points, strict=True)
            axes.errorbar(places, centres, spreads, fmt="o", capsize=3, label=label)
    axes.set_xticks(range(len(rows)), [row.name for row in rows])
    axes.set(title=f"Table {number}: {table.title}", ylabel="errors / the majority class's errors")
    axes.legend()
    return figure
