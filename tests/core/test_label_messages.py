"""The four forms of a label."""

import pytest

from edge_runtime.config.errors import LabelRefused
from edge_runtime.config.records import Label
from edge_runtime.core.labels import parse_label
from edge_runtime.tasks.classify.task import Classify

CLASSES = ("empty", "occupied", "2")


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (b"Empty\r\n", Label("empty")),
        (b'"empty"', Label("empty")),
        (b'{"label": 2.0}', Label("2")),
        (b'{"id": "17", "label": "empty", "time": 5, "missing": []}', Label("empty", id=17)),
        (b'{"time": 1800000000500, "label": "empty"}', Label("empty", time=1800000000.5)),
        (b'{"time": "1970-01-01T02:00:00+01:00", "label": "empty"}', Label("empty", time=3600)),
        (b'{"from": 1, "to": "2", "label": "empty"}', Label("empty", span=(1, 2))),
    ],
)
def test_label_messages(payload, expected):
    assert parse_label(payload, Classify(CLASSES)) == expected


@pytest.mark.parametrize(
    "payload",
    [
        b'{"id": null, "label": "empty"}',
        b'{"id": 1e400, "label": "empty"}',
        b'{"id": 5}',
        b'{"ID": 5, "label": "empty"}',
        b'{"from": 5, "label": "empty"}',
        b'{"from": 5, "to": 4, "label": "empty"}',
        b'{"time": "01/02/2024", "label": "empty"}',
        b'{"time": "nan", "label": "empty"}',
        b'{"label": "empty"',
        b'{"label": ' + b"[" * 900 + b"]" * 900 + b"}",
        b"\xff\xfe",
        b"x" * 100_000,
    ],
    ids=range(12),
)
def test_a_label_that_is_unclear_is_refused_briefly(payload):
    with pytest.raises(LabelRefused) as refusal:
        parse_label(payload, Classify(CLASSES))
    assert len(str(refusal.value)) < 250
