"""A shared model's learner stores its followers' labels, and publishes each new version."""

import asyncio
import math
import sqlite3
import time
from contextlib import suppress
from typing import Any

from edge_runtime.config.errors import InputError
from edge_runtime.config.spec import ModelSpec
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sharing.link import ShareLink
from edge_runtime.gateway.sharing.messages import decode_changes, shared_topic, sign, verify
from edge_runtime.gateway.sharing.role import Role
from edge_runtime.store.exchange import check_fit, todays_names
from edge_runtime.store.folder import FORMAT
from edge_runtime.store.forwarding import Taken, read_undone, take_changes
from edge_runtime.store.labels import LabelStore

MAX_FOLLOWERS = 1000
FORGOTTEN_AFTER = 7 * 86_400.0
FAULT_SHOWN = 150.0  # seconds; a follower speaks at least once a minute
# Every follower writes each version to its SD card. So after a burst, one is earned by time.
BURST, SECONDS_PER_VERSION, SHORTEST_GAP = 120, 300.0, 0.5
AFTER_A_PERSON = 10  # versions that a rollback or an import earns, for the relearning
REPAIR_EVERY = 10.0  # seconds between two replacements of what another has published


class Learner(Role):
    def __init__(
        self, model: LiveModel, link: ShareLink, problems: Problems, name: str, own_id: str
    ) -> None:
        super().__init__(model, link, problems, name, own_id)
        self.listeners = {self._labels_topic: self._hear, self._version_topic: self._hear_version}
        self._waiting: dict[str, tuple[dict[str, Any], bytes]] = {}  # each follower's last message
        self._heard: dict[str, tuple[str, float]] = {}  # its name, and when
        self._arrived, self._due = asyncio.Event(), asyncio.Event()
        self._published = 0  # the number of the version that followers should have
        self._is_urgent = False
        self._earned_at = time.monotonic() - BURST * SECONDS_PER_VERSION
        self._repaired_at = -math.inf
        self._faults: dict[str, float] = {}  # when each subject last came up
        model.versions.on_change.append(self._note_version)

    def status(self) -> dict[str, Any]:
        now = time.monotonic()
        for subject, seen in self._faults.items():
            if now - seen > FAULT_SHOWN:
                self._problems.clear(subject, self._model.name)
        followers = {name: round(now - seen, 1) for name, seen in self._heard.values()}
        return {"role": "learner", "followers": followers, "version_published": self._published}

    def reconnected(self) -> None:
        """The broker may have lost the retained version."""
        self._is_urgent = True
        self._due.set()

    async def run(self) -> None:
        if self._model.versions.origin == "learned":  # it may have ended just after a withdrawal
            with suppress(OSError, sqlite3.Error):
                await self._model.unlearn()
        await asyncio.gather(self._take_labels(), self._publish_versions())

    # Labels

    def _hear(self, payload: bytes, _retained: bool) -> None:
        try:
            fields, body = verify(self._key, self._labels_topic, payload)
        except ValueError as error:
            return self._report("followers", f"another gateway's labels were refused: {error}.")
        now = time.monotonic()
        if fields["id"] not in self._heard:
            self._heard = {k: v for k, v in self._heard.items() if now - v[1] < FORGOTTEN_AFTER}
            if len(self._heard) >= MAX_FOLLOWERS:
                return self._report("followers", f"it has {MAX_FOLLOWERS:,} followers, the limit.")
        self._heard[fields["id"]] = fields["gateway"], now
        self._waiting[fields["id"]] = fields, body
        self._arrived.set()

    async def _take_labels(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            while self._waiting:
                fields, body = self._waiting.pop(next(iter(self._waiting)))
                refusal = None
                try:
                    taken = await self._store(fields, body)
                except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                    refusal = f"the learner cannot use the labels of {fields['gateway']}: {error}"
                    self._report("followers", refusal)
                    taken = Taken(fields["after"], 0)
                if taken is not None:  # else the disk has refused, and they will come again
                    self._answer(fields, taken, refusal)

    async def _store(self, fields: dict[str, Any], body: bytes) -> Taken | None:
        model, names = self._model, todays_names(self._model.config)
        if fields["format"] > FORMAT:
            raise ValueError("they come from a newer release. Upgrade the learner first.")
        changes = decode_changes(fields, body, names)
        _check_follower(names.spec(ModelSpec.from_dict(fields["spec"])), model.config.spec)

        def take(labels: LabelStore) -> Taken:
            taken = take_changes(labels, changes, model.folder.versions.last_number())
            return taken._replace(undone=read_undone(labels, *fields["undone"]))

        if (taken := await model.labels.change(take)) is None:
            return None
        if taken.withdrawn:
            with suppress(OSError, sqlite3.Error):  # a disk that refuses is reported by others
                await model.unlearn()
        if taken.labels:
            model.note_changed(taken.labels)
        return taken

    def _answer(self, asked: dict[str, Any], taken: Taken, refusal: str | None) -> None:
        topic = shared_topic(self._model.config, f"receipt/{asked['id']}")
        receipt = {
            "nonce": asked["nonce"],
            "gateway": self._name,
            "received": taken.received,
            "newest_seq": taken.newest_seq,
            "version": (self._id, self._published),
            "undone": list(taken.undone),
            "refusal": refusal,
        }
        self._link.publish(topic, sign(self._key, topic, receipt))

    # Versions

    def _note_version(self) -> None:
        if self._model.versions.origin != "learned":
            spare = time.monotonic() - (AFTER_A_PERSON + 1) * SECONDS_PER_VERSION
            self._earned_at = min(self._earned_at, spare)
        self._due.set()

    async def _publish_versions(self) -> None:
        while True:
            await self._due.wait()
            now = time.monotonic()
            if self._is_urgent or now >= self._earned_at + SECONDS_PER_VERSION:
                self._due.clear()
                self._is_urgent = False
                with suppress(OSError):  # the version's loading has said why
                    await self._publish()
            await asyncio.sleep(SHORTEST_GAP)

    async def _publish(self) -> None:
        if found := await asyncio.to_thread(self._signed_version):
            number, payload = found
            if number != self._published:
                earliest = time.monotonic() - BURST * SECONDS_PER_VERSION
                self._earned_at = max(self._earned_at, earliest) + SECONDS_PER_VERSION
            self._published = number
            self._link.publish(self._version_topic, payload, retain=True)

    def _signed_version(self) -> tuple[int, bytes] | None:
        if (version := self._model.folder.versions.newest()) is None:
            return None
        fields = {
            "version": (self._id, version.number, version.cursor),
            "gateway": self._name,
            "origin": version.origin,
        }
        return version.number, sign(self._key, self._version_topic, fields, version.encode())

    def _hear_version(self, payload: bytes, retained: bool) -> None:
        """Whatever takes the place of our version would reach every follower that starts."""
        if retained:
            return
        try:
            fields, _ = verify(self._key, self._version_topic, payload)
        except ValueError as error:
            self._report("versions", f"another version was published, and {error}.")
        else:
            if fields["version"][0] != self._id:
                fault = f"{fields['gateway']} is also this model's learner. Make one a follower."
                self._report("versions", fault)
            elif fields["version"][1] >= self._published:
                return
        if (now := time.monotonic()) > self._repaired_at + REPAIR_EVERY:
            self._repaired_at = now
            self.reconnected()

    def _report(self, subject: str, fault: str) -> None:
        self._faults[subject] = time.monotonic()
        self._problems.report(subject, fault, self._model.name)


def _check_follower(theirs: ModelSpec, ours: ModelSpec) -> None:
    try:
        check_fit(theirs, ours)
    except InputError as error:
        raise ValueError(f"its model does not fit the learner's config. {error}") from None
