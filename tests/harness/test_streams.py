"""The benchmark protocols."""

import numpy as np
import pytest

from edge_runtime.harness import streams

ROWS, FEATURES = 5000, 24
VALUES = np.arange(ROWS * FEATURES, dtype=np.float32).reshape(ROWS, FEATURES)
TARGETS = np.arange(ROWS)


def present(stream):
    """Which values are there, after checking that each stayed with its row and column."""
    there = ~np.isnan(stream.readings)
    assert np.array_equal(stream.readings[there], VALUES[stream.targets][there])
    assert np.array_equal(np.sort(stream.targets), TARGETS)
    return there


def test_haphazard_keeps_the_base_and_a_share_of_the_rest():
    stream = streams.haphazard(VALUES, TARGETS, p=0.73, seed=1)
    assert present(stream).mean(0) == pytest.approx([1, 1] + [0.73] * 22, abs=0.03)
    assert not np.array_equal(stream.targets, TARGETS)
    ordered = streams.haphazard(VALUES, TARGETS, p=0, seed=1, base=12, shuffle=False)
    assert present(ordered).mean(0).tolist() == [1] * 12 + [0] * 12
    assert np.array_equal(ordered.targets, TARGETS)


def test_a_seed_fixes_the_stream():
    one, again, other = (streams.haphazard(VALUES, TARGETS, 0.5, seed) for seed in (1, 1, 2))
    assert np.array_equal(one.readings, again.readings, equal_nan=True)
    assert not np.array_equal(present(one), present(other))


def test_a_trapezoid_widens_in_ten_equal_steps():
    there = present(streams.trapezoid(VALUES, TARGETS, seed=1, base=3))
    widths = np.repeat([3, 5, 7, 10, 12, 14, 17, 19, 22, 24], ROWS // 10)
    assert np.array_equal(there, np.arange(FEATURES) < widths[:, None])


def test_dropped_positions_close_the_gaps_in_order():
    gapped = streams.haphazard(VALUES, TARGETS, 0.5, seed=1).readings
    closed = streams.dropped_positions(VALUES, TARGETS, 0.5, seed=1).readings
    lengths = (~np.isnan(gapped)).sum(1, keepdims=True)
    assert np.array_equal(~np.isnan(closed), np.arange(FEATURES) < lengths)
    assert np.array_equal(closed[~np.isnan(closed)], gapped[~np.isnan(gapped)])


def test_field_streams_have_long_outages_and_few_labels():
    stream = streams.field(VALUES, TARGETS, seed=1)
    up = present(stream)
    outages = (up[:-1] & ~up[1:]).sum()
    assert up.mean() == pytest.approx(0.7, abs=0.04)
    assert (~up).sum() / outages == pytest.approx(50, rel=0.15)
    assert np.array_equal(stream.targets, TARGETS)
    assert stream.label_delay == 60
    samples = list(stream.samples([str(row) for row in TARGETS]))
    assert all(sample.label in (None, sample.truth) for sample in samples)
    assert np.mean([sample.label is not None for sample in samples]) == pytest.approx(0.1, abs=0.02)
