"""Sharing data files out among a model's places."""

import csv
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from edge_runtime.config.errors import InputError, suggest
from edge_runtime.config.names import composed
from edge_runtime.config.settings import ModelConfig
from edge_runtime.datafiles.dump import PLACE_COLUMN
from edge_runtime.datafiles.names import is_time_name
from edge_runtime.datafiles.recording import is_recording
from edge_runtime.datafiles.table import CsvTable

HELD_CELLS = 200_000  # in memory, before they go to their places' files


class PlaceFiles:
    """`paths` are each place's files. A table with a `place` column is split into temporary ones.

    `known` are the places that rows may name, and `only` is the one that was asked for.
    """

    def __init__(
        self, model: ModelConfig, paths: Sequence[Path], known: Collection[str], only: str | None
    ) -> None:
        self.paths: defaultdict[str, list[Path]] = defaultdict(list)
        self.originals: dict[str, str] = {}  # the user's path for each temporary one
        self.notes: list[str] = []
        self._model, self._only = model, only
        self._listed = {each.place: each for each in model.places}
        self._known = {"": ""} | {_folded(name): name for name in known}
        self._numbers = {name: at for at, name in enumerate(self._known.values())}
        if only is not None and only not in known:
            raise InputError(f"{model.name} has no place {only!r}. {suggest(only, known)}")
        temporary = tempfile.TemporaryDirectory()
        weakref.finalize(self, temporary.cleanup)
        for number, path in enumerate(paths):
            if path.is_file() and is_recording(path):
                for place in [only] if only else self._listed:
                    self.paths[place].append(path)
            else:
                self._share_out(path, Path(temporary.name) / str(number))
        if not self.paths:
            raise InputError(f"{', '.join(map(str, paths))}: no row is about {only or 'a place'}.")

    def config(self, place: str) -> ModelConfig:
        listed = self._listed.get(place) or replace(self._model, place=place)
        return replace(listed, listed_places=None)

    def _share_out(self, path: Path, folder: Path) -> None:
        table = CsvTable(path, [PLACE_COLUMN])
        names = [name.casefold() for name in table.header]
        if PLACE_COLUMN in names:
            return self._split(table, names.index(PLACE_COLUMN), folder)
        if self._only is None and len(self._listed) != 1:
            raise InputError(
                f"{path}: which place is it about? Add --place, or give it a column named "
                f"{PLACE_COLUMN!r}. {suggest('', self._listed) if self._listed else ''}"
            )
        self.paths[self._only or next(iter(self._listed))].append(path)

    def _split(self, table: CsvTable, column: int, folder: Path) -> None:
        held: defaultdict[str, list[list[str]]] = defaultdict(list)
        header, count = table.header[:column] + table.header[column + 1 :], 0
        is_dump = "frame_id" in header  # whose oldest rows may be from before there were places

        times = [at for at, name in enumerate(table.header) if is_time_name(name)]
        caption = "".join(f"# zone: {line}\n" for line in table.caption(times).splitlines())

        def write() -> None:
            for place, rows in held.items():
                part = folder / str(self._numbers[place]) / table.path.name
                if str(part) not in self.originals:
                    part.parent.mkdir(parents=True)
                    self.originals[str(part)] = str(table.path)
                    self.paths[place].append(part)
                    part.write_text(caption, encoding="utf-8")
                    rows.insert(0, header)
                with part.open("a", encoding="utf-8", newline="") as file:
                    csv.writer(file, delimiter=table.separator).writerows(rows)
            held.clear()

        for line, cells in table.rows():
            if not "".join(cells).strip():
                continue
            written = cells[column].strip()
            place = self._known.get(_folded(written)) if written or is_dump else None
            if place is None and self._only is None:
                advice = suggest(written, filter(None, self._known.values()))
                raise InputError(f"{table.path}, line {line}: {written!r} is no place. {advice}")
            if place is not None and self._only in (None, place):
                held[place].append(cells[:column] + cells[column + 1 :])
                if (count := count + len(cells)) > HELD_CELLS:
                    count = 0
                    write()
        write()
        self.notes += [f"{table.path.name}: {note}" for note in table.notes]


def _folded(name: str) -> str:
    return composed(name).casefold()
