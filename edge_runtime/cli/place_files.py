"""Opening data files for a model, place by place."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from edge_runtime.cli import file_options
from edge_runtime.cli.state_options import known_places
from edge_runtime.config.errors import InputError
from edge_runtime.config.load import pick_place
from edge_runtime.config.settings import ModelConfig
from edge_runtime.datafiles.by_place import PlaceFiles
from edge_runtime.datafiles.samples import DataFiles
from edge_runtime.store.folder import ModelFolder


class OpenedPlaces:
    """`configs` are the places that the files are about. Only the last one opened is kept."""

    def __init__(self, args: argparse.Namespace, folder: ModelFolder, model: ModelConfig) -> None:
        self._args, self._files = args, None
        self.configs = [model]
        self._last: tuple[str, DataFiles] | None = None
        if model.listed_places is None:
            pick_place(model, args.place)
        else:
            known = known_places(folder, model)
            self._files = files = PlaceFiles(model, args.files, known, args.place)
            self.configs = list(map(files.config, files.paths))
        if args.labels and len(self.configs) > 1:
            raise InputError("--labels would label every place alike. Add --place.")

    def open(self, place: ModelConfig) -> DataFiles:
        paths = self._files.paths[place.place] if self._files else self._args.files
        alone = replace(place, name=place.title, place="")  # with the same topics
        if self._last is None or self._last[0] != place.place:
            with self.explaining(place):
                history = file_options.open_from(self._args, paths, alone, as_live=True)
            self._last = place.place, history
        return self._last[1]

    def report(self, history: DataFiles) -> dict[str, Any]:
        report, originals = history.report(), self._files.originals if self._files else {}
        files = {originals.get(path, path): kind for path, kind in report["files"].items()}
        rejected = [
            each | {"file": originals.get(each["file"], each["file"])}
            for each in report["rejected"]
        ]
        notes = [*(self._files.notes if self._files else ()), *report["notes"]]
        return report | {"files": files, "rejected": rejected, "notes": notes}

    @contextmanager
    def explaining(self, place: ModelConfig) -> Iterator[None]:
        """An error names the user's file, and not the temporary one."""
        try:
            yield
        except InputError as error:
            message = str(error)
            for part, original in self._files.originals.items() if self._files else ():
                message = message.replace(part, f"{original} (the rows of {place.place} alone)")
            raise InputError(message) from None
