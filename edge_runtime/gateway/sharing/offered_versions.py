"""The versions that reach a follower: which of them it takes, and when."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems
from edge_runtime.store.exchange import read_shared_version
from edge_runtime.store.folder import VERSIONS_SHARE
from edge_runtime.store.versions import SharedAs

# A new learner starts from nothing. Its versions wait until it has had this share of the labels
# that the served one had, or for so many seconds, in which each follower that is up sends its own.
CAUGHT_UP, LONGEST_HOLD = 0.9, 900.0


class Offer(NamedTuple):
    shared_as: SharedAs
    origin: str
    format: int
    content: bytes


class OfferedVersions:
    def __init__(
        self, model: LiveModel, problems: Problems, on_taken: Callable[[], object]
    ) -> None:
        self.cursor = 0  # the learner's, of the last one taken
        self.held_since: float | None = None
        self._model, self._problems, self._on_taken = model, problems, on_taken
        self._offer: Offer | None = None
        self._vouched_for: tuple[object, ...] = ()
        self._due = asyncio.Event()

    def offer(self, offer: Offer) -> None:
        self._offer = offer
        self._due.set()

    def vouch(self, learner: str, number: int) -> None:
        """The learner has just said that this is its version."""
        self._vouched_for = learner, number
        self._due.set()

    def refuse(self, why: object) -> None:
        fault = f"a shared version was refused, and the one before is served: {why}"
        self._problems.report("shared version", fault.rstrip(".") + ".", self._model.name)

    async def run(self) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            if (offer := self._offer) and self._is_wanted(offer):
                self._offer = self.held_since = None
                await self._take(offer)

    def _is_wanted(self, offer: Offer) -> bool:
        offered, versions, now = offer.shared_as, self._model.versions, time.monotonic()
        served = versions.shared_as
        if served and offered.learner == served.learner and offered.number >= served.number:
            return True
        # A broker may bring back an old version, and anyone may send one again.
        if served and offered[:2] != self._vouched_for:
            return False
        known = served.cursor if served else versions.cursor
        if offer.origin != "learned" or offered.cursor >= CAUGHT_UP * known:
            return True
        self.held_since = self.held_since or now
        return now > self.held_since + LONGEST_HOLD

    async def _take(self, offer: Offer) -> None:
        try:
            if self._model.versions.shared_as != offer.shared_as:
                await asyncio.to_thread(self._store, offer)
                await self._model.serve_newest()
        except ValueError as error:
            self.refuse(error)
        except OSError as error:
            self.refuse(f"it cannot be stored: {error.strerror}")
            self._offer = self._offer or offer  # for after the next receipt
        else:
            self._problems.clear("shared version", self._model.name)
            self.cursor = offer.shared_as.cursor
            self._on_taken()

    def _store(self, offer: Offer) -> None:
        model = self._model
        version = read_shared_version(model.config, offer.content, offer.format)
        model.folder.versions.add(replace(version, cursor=model.cursor, shared_as=offer.shared_as))
        model.folder.versions.prune(int(model.config.max_disk * VERSIONS_SHARE))
