"""A follower's labels reach the learner once each, whatever is lost or repeated on the way."""

import random
from dataclasses import replace

import pytest

from edge_runtime.config.errors import InputError
from edge_runtime.config.layout import FrameLayout
from edge_runtime.core.stored_frame import FILE, Labelled, StoredFrame, packed_size
from edge_runtime.gateway.sharing.messages import decode_changes, encode_changes, sign, verify
from edge_runtime.store.exchange import import_model, read_shared_version
from edge_runtime.store.folder import FORMAT, ModelFolder
from edge_runtime.store.forwarding import read_changes, take_changes
from edge_runtime.store.names import Translation
from tests.support.state import Box, export_model

LAYOUT, KEY = FrameLayout(("a", "b"), ("no", "yes")), b"k" * 32


def row(number, place, target):
    frame = StoredFrame(number, 1000.0 + number, LAYOUT, bytes(packed_size(LAYOUT)), place=place)
    return Labelled(frame if number % 5 else frame._replace(id=0, origin=FILE), target)


def contents(labels):
    return sorted((each.frame.place, each.frame.time, each.target) for each in labels.after(0))


def over_the_wire(changes):
    fields, body = verify(KEY, "topic", sign(KEY, "topic", *encode_changes(changes)))
    return decode_changes(fields, body, Translation({}, {}))


def deliver(learner, changes):
    with learner.transaction():
        return take_changes(learner, over_the_wire(changes), 0)


def catch_up(learner, follower, gateway):
    received = labels = 0
    while received < follower.last_seq():
        taken = deliver(learner, read_changes(follower, gateway, received, 7))
        received, labels = taken.received, labels + taken.labels
    return labels


@pytest.mark.parametrize("seed", range(8))
def test_the_learner_ends_up_with_just_what_the_follower_has(tmp_path, seed):
    chance, sent, received = random.Random(seed), [], 0
    with (
        ModelFolder(tmp_path / "follower").labels(write=True) as follower,
        ModelFolder(tmp_path / "learner").labels(write=True) as learner,
    ):
        follower.tune(durable=False)
        learner.tune(durable=False)
        for step in range(150):
            number, place, kind = chance.randrange(1, 30), chance.choice("xy"), chance.random()
            with follower.transaction():
                if kind < 0.1:
                    follower.withdraw(1000 + number, 1003 + number, place, 0)
                elif kind < 0.2:
                    follower.undo(follower.last_seq() - number, follower.last_seq(), place, 0)
                elif number % 5:
                    follower.add([row(number, place, chance.choice(LAYOUT.classes))])
                else:
                    follower.write([row(100 + 5 * step, place, "no")])
            sent.append(read_changes(follower, "pi", received, chance.randrange(6)))
            if chance.random() < 0.5:  # any message may come again, and any receipt may be lost
                taken = deliver(learner, chance.choice([*sent[-3:], chance.choice(sent)]))
                received = taken.received if chance.random() < 0.7 else received
        catch_up(learner, follower, "pi")
        assert contents(learner) == contents(follower)
        assert learner.places() == follower.places()
        assert catch_up(learner, follower, "its backup") == 0
        assert contents(learner) == contents(follower)


def test_a_follower_that_was_set_back_loses_no_label_that_came_since(tmp_path):
    with (
        ModelFolder(tmp_path / "follower").labels(write=True) as follower,
        ModelFolder(tmp_path / "learner").labels(write=True) as learner,
    ):
        (tmp_path / "copy").mkdir()
        follower.copy_to(tmp_path / "copy" / "labels.db")
        with follower.transaction():
            follower.add([row(1, "x", "no"), row(2, "x", "no")])
        catch_up(learner, follower, "pi")
        with ModelFolder(tmp_path / "copy").labels(write=True) as restored:
            with restored.transaction():
                restored.add([row(number, "x", "yes") for number in (6, 7, 8)])
            received = deliver(learner, read_changes(restored, "pi", 0, 0)).received
            deliver(learner, read_changes(restored, "pi", received, 9))
        assert [target for *_, target in contents(learner)] == ["no"] * 2 + ["yes"] * 3


def test_a_restored_follower_does_not_bring_back_what_the_learner_has_withdrawn(tmp_path):
    with (
        ModelFolder(tmp_path / "follower").labels(write=True) as follower,
        ModelFolder(tmp_path / "learner").labels(write=True) as learner,
    ):
        with follower.transaction():
            follower.add([row(1, "x", "no"), row(2, "x", "yes")])
        catch_up(learner, follower, "pi")
        with learner.transaction():
            assert learner.withdraw(1002, 1002, "x", 0) == 1
        catch_up(learner, follower, "its backup")
        assert contents(learner) == [("x", 1001, "no")]


def test_every_flipped_bit_and_every_other_key_or_topic_is_refused():
    message = sign(KEY, "topic", {"version": ["pi", 3]}, b"weights")
    assert verify(KEY, "topic", message) == ({"format": FORMAT, "version": ["pi", 3]}, b"weights")
    flipped = (
        message[:at] + bytes([message[at] ^ 1 << at % 8]) + message[at + 1 :]
        for at in range(len(message))
    )
    attempts = [(KEY, "topic", each) for each in [*flipped, b"", message[:-1]]]
    for attempt in [*attempts, (b"j" * 32, "topic", message), (KEY, "other", message)]:
        with pytest.raises(ValueError, match="signature"):
            verify(*attempt)


def test_a_signed_version_must_still_pass_the_checks_of_an_import(tmp_path):
    box = Box(tmp_path)
    good = import_model(box.folder, box.model, export_model(tmp_path / "m.onnx").read_bytes())
    assert read_shared_version(box.model, good.encode(), FORMAT).graph == good.graph
    for content, its_format, words in [
        (good.encode(), FORMAT + 1, "newer release"),
        (good.encode()[:-200], FORMAT, "cannot be served"),
        (replace(good, graph=good.graph.replace(b"co2", b"co3")).encode(), FORMAT, "damaged"),
        (replace(good, spec=replace(good.spec, sensors=("co2", "lux"))).encode(), FORMAT, "'lux'"),
    ]:
        with pytest.raises(InputError, match=words):
            read_shared_version(box.model, content, its_format)
