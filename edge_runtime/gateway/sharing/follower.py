"""A follower sends its labels to the model's learner, and serves the versions that come back.

It sends one batch at a time. Each receipt says how far the learner has got, and the next batch
starts there: so a learner that was away, or has lost its disk, gets just what it lacks.
"""

import asyncio
import math
import secrets
import time
from contextlib import suppress
from functools import partial
from typing import Any

from edge_runtime.config.layout import FrameLayout
from edge_runtime.config.settings import ModelConfig
from edge_runtime.core.stored_frame import packed_size
from edge_runtime.gateway.live_model import LiveModel
from edge_runtime.gateway.problems import Problems
from edge_runtime.gateway.sharing.link import ShareLink
from edge_runtime.gateway.sharing.messages import encode_changes, shared_topic, sign, verify
from edge_runtime.gateway.sharing.offered_versions import Offer, OfferedVersions
from edge_runtime.gateway.sharing.role import Role
from edge_runtime.store.forwarding import Changes, Undone, read_changes, take_undone
from edge_runtime.store.label_writer import ROW_BYTES
from edge_runtime.store.labels import LabelStore
from edge_runtime.store.versions import SharedAs

BATCH_BYTES = 100_000  # AWS IoT takes 128 KB
FIRST_WAIT, LONGEST_WAIT = 2.0, 30.0  # seconds, for a receipt
ASK_EVERY = 60.0  # even with nothing to send, so that each side knows of the other
AFTER_REFUSAL = 10.0
PATIENCE = 10.0  # seconds without an answer, before that is a problem
KEPT_RECEIPTS = 200


def batch_size(config: ModelConfig) -> int:
    return max(1, BATCH_BYTES // (ROW_BYTES + packed_size(FrameLayout.of(config.spec))))


class Follower(Role):
    def __init__(
        self, model: LiveModel, link: ShareLink, problems: Problems, name: str, own_id: str
    ) -> None:
        super().__init__(model, link, problems, name, own_id)
        self._receipt_topic = shared_topic(model.config, f"receipt/{own_id}")
        self.listeners = {self._version_topic: self._hear_version, self._receipt_topic: self._hear}
        self._batch = batch_size(model.config)
        self._versions = OfferedVersions(model, problems, self._count_learned)
        self._due, self._answered = asyncio.Event(), asyncio.Event()
        self._nonce, self._received = "", 0
        self._receipt: dict[str, Any] = {}  # the last one
        self._answered_at, self._started = -math.inf, time.monotonic()
        self._unsent: int | None = None
        self._undone = Undone()  # the learner's last withdrawals that were made here too
        self._stored_as: dict[int, int] = {}  # from a `seq` of ours to the learner's

    def status(self) -> dict[str, Any]:
        age = time.monotonic() - self._answered_at
        return {
            "role": "follower",
            "learner": self._receipt.get("gateway"),
            "answered": round(age, 1) if self._receipt else None,
            "labels_unsent": self._unsent,
            "is_holding_version": self._versions.held_since is not None,
        }

    def wake(self) -> None:
        self._due.set()

    def reconnected(self) -> None:
        self._due.set()
        self._answered.set()  # no receipt comes for what went out on the last connection

    async def run(self) -> None:
        await asyncio.gather(self._send_labels(), self._versions.run())

    async def _send_labels(self) -> None:
        wait, is_in_touch = FIRST_WAIT, False
        while True:
            self._due.clear()
            changes = await self._model.labels.change(partial(self._read, with_rows=is_in_touch))
            if changes is None:  # the disk has refused
                await asyncio.sleep(wait)
            is_in_touch = changes is not None and await self._exchange(changes, wait)
            wait = FIRST_WAIT if is_in_touch else min(2 * wait, LONGEST_WAIT)
            if is_in_touch and self._receipt["refusal"]:
                is_in_touch = False
                await asyncio.sleep(AFTER_REFUSAL)
            elif is_in_touch and await self._undo_more():
                continue
            elif is_in_touch and changes and self._received == changes.last == changes.up_to:
                self._unsent = 0
                await _wait(self._due, ASK_EVERY)

    async def _undo_more(self) -> bool:
        """What was withdrawn at the learner goes here too, or a new learner would be taught it."""
        undone = Undone(*self._receipt["undone"])
        take = partial(take_undone, undone=undone, received=self._received)
        count = await self._model.labels.change(take) if undone.frames else 0
        if count is None:  # the disk has refused
            return False
        if count:
            await self._model.unlearn()
        self._undone = undone
        return bool(count) or not undone.is_all

    def _read(self, labels: LabelStore, with_rows: bool) -> Changes:
        """Until the learner answers, it is only asked how far it has got."""
        changes = read_changes(labels, self._id, self._received, self._batch * with_rows)
        if changes.after != self._received:  # it starts again
            self._received, self._stored_as, self._model.learned_elsewhere = 0, {}, 0
        self._unsent = labels.counts(changes.after).waiting if self._receipt else None
        return changes

    async def _exchange(self, changes: Changes, wait: float) -> bool:
        """Whether a receipt came."""
        config, self._nonce = self._model.config, secrets.token_hex(8)
        fields, body = encode_changes(changes)
        fields |= {"gateway": self._name, "id": self._id, "nonce": self._nonce}
        fields |= {"spec": config.spec.to_dict(), "undone": self._undone[:2]}
        self._answered.clear()
        self._link.publish(self._labels_topic, sign(self._key, self._labels_topic, fields, body))
        await _wait(self._answered, wait)
        if is_answered := not self._nonce:
            self._report(self._receipt["refusal"])
        elif time.monotonic() - max(self._answered_at, self._started) > PATIENCE:
            causes = "Is it running, with the same model name and key_file?"
            self._report(f"the learner does not answer. {causes}" if self._link.connected else None)
        return is_answered

    def _hear(self, payload: bytes, _retained: bool) -> None:
        with suppress(ValueError):
            receipt, _ = verify(self._key, self._receipt_topic, payload)
            if self._nonce and receipt["nonce"] == self._nonce:  # so it is no replay
                self._nonce, self._receipt, self._answered_at = "", receipt, time.monotonic()
                self._received, its = receipt["received"], receipt["newest_seq"]
                self._stored_as[self._received] = min(its, self._stored_as.get(self._received, its))
                if len(self._stored_as) > KEPT_RECEIPTS:
                    del self._stored_as[next(iter(self._stored_as))]
                self._count_learned()
                self._answered.set()
                self._versions.vouch(*receipt["version"])

    def _report(self, fault: str | None) -> None:
        if fault:
            kept = "Labels are kept here meanwhile, and predictions go on."
            self._problems.report("sharing labels", f"{fault} {kept}", self._model.name)
        else:
            self._problems.clear("sharing labels", self._model.name)

    def _count_learned(self) -> None:
        learned = [ours for ours, its in self._stored_as.items() if its <= self._versions.cursor]
        self._model.learned_elsewhere = max([self._model.learned_elsewhere, *learned])

    def _hear_version(self, payload: bytes, retained: bool) -> None:
        if not payload:  # someone has cleared it
            return
        try:
            fields, content = verify(self._key, self._version_topic, payload)
            offer = Offer(SharedAs(*fields["version"]), fields["origin"], fields["format"], content)
        except (LookupError, TypeError, ValueError) as error:
            return self._versions.refuse(error)
        self._versions.offer(offer)
        self._due.set()  # labels may have been withdrawn there, or a new learner may lack ours
        if not retained and self._nonce and time.monotonic() > self._answered_at + PATIENCE:
            self._answered.set()  # the learner is back, so the wait for a receipt may end


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
