"""The paper preset: its encoder, its bootstrap, its optimiser and its restarts."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from edge_runtime.config.spec import ModelSpec
from edge_runtime.learning.adam import Adam
from edge_runtime.learning.paper.encoder import HIDDEN, Block, drop
from edge_runtime.learning.paper.trainer import HIDE_RATE, PaperTrainer

SPEC = ModelSpec(
    sensors=tuple("abcde"), classes=("no", "yes"), preset="paper", blocks=2, learning_rate=3e-3
)
ROWS = np.random.default_rng(0).normal(size=(160, 5)).astype(np.float32)
TARGETS = (ROWS[:, 0] > 0).astype(int)
both_models = pytest.mark.parametrize("model", ["hapnet", "hapnet-pu"])


def teach(trainer, rows):
    for row in rows:
        trainer.learn(ROWS[row], TARGETS[row])
    return trainer


def answers(trainer, rows=ROWS):
    return trainer.served(torch.from_numpy(rows)).detach().numpy()


def same_state(one, other):
    return all(np.array_equal(array, other.state()[name]) for name, array in one.state().items())


def test_a_block_is_torchs_transformer_layer():
    block = Block(10, 0.15).eval()
    layer = torch.nn.TransformerEncoderLayer(10, 1, HIDDEN, batch_first=True).eval()
    parts = (block.attention.query, block.attention.key, block.attention.value)
    layer.self_attn.in_proj_weight.data = torch.cat([part.weight for part in parts])
    layer.self_attn.in_proj_bias.data = torch.cat([part.bias for part in parts])
    layer.self_attn.out_proj = block.attention.output
    layer.linear1, layer.linear2 = block.expand, block.contract
    tokens = torch.randn(3, 4, 10)
    torch.testing.assert_close(block(tokens), layer(tokens))
    torch.testing.assert_close(block(tokens[:, 0]), layer(tokens[:, :1])[:, 0])


def test_dropout_keeps_the_mean():
    dropped = drop(torch.ones(200_000), 0.15, training=True)
    assert (dropped == 0).float().mean() == pytest.approx(0.15, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_adam_is_torchs_adam_and_skips_an_overflow():
    ours, theirs = torch.nn.Linear(5, 2), torch.nn.Linear(5, 2)
    theirs.load_state_dict(ours.state_dict())
    adam, reference = Adam(ours.parameters(), 0.01), torch.optim.Adam(theirs.parameters(), 0.01)
    for row in torch.from_numpy(ROWS[:20]):
        adam.minimise(ours(row).square().sum())
        adam.minimise(ours(row * torch.inf).sum())
        reference.zero_grad()
        theirs(row).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_copies_mask_auxiliary_features_only():
    trainer = PaperTrainer(replace(SPEC, base=("a", "d"), copies=1000))
    readings = np.float32([1, 2, np.nan, 4, 5])
    copies = trainer.masked_copies(readings, np.random.default_rng(0))
    assert copies.shape == (1000, 5)
    assert np.isnan(copies).mean(0) == pytest.approx([0, HIDE_RATE, 1, 0, HIDE_RATE], abs=0.04)
    assert (copies[:, [0, 3]] == [1, 4]).all()
    assert ((copies == readings) | np.isnan(copies)).all()


def test_list_copies_keep_base_values_and_order():
    trainer = PaperTrainer(replace(SPEC, model="hapnet-pu", base=("b",), copies=500))
    copies = trainer.masked_copies(np.float32([1, 2, np.nan, 4, 5]), np.random.default_rng(0))
    lists = {tuple(copy) for copy in np.nan_to_num(copies)}
    assert lists == {(1, 2, 4, 5), (1, 2, 4, 0), (1, 2, 5, 0), (1, 2, 0, 0)}


def test_training_on_lists_sees_no_positions():
    one, other = (PaperTrainer(replace(SPEC, model="hapnet-pu", base=("a",))) for _ in range(2))
    one.learn(np.float32([1, np.nan, 2, 3, np.nan]), 1)
    other.learn(np.float32([np.nan, 1, np.nan, 2, 3]), 1)
    assert same_state(one, other)


def test_dropout_is_on_in_training():
    one, other = (teach(PaperTrainer(replace(SPEC, dropout=rate)), [0]) for rate in (0, 0.15))
    assert not same_state(one, other)


@pytest.mark.parametrize(
    "settings", [{}, {"model": "hapnet-pu"}, {"model": "hapnet-pu", "recurrent": "gru"}]
)
def test_it_learns_from_a_single_sensor(settings):
    trainer = PaperTrainer(replace(SPEC, sensors=("a",), copies=8, **settings))
    for row, target in zip(ROWS[:120, :1], TARGETS, strict=False):
        trainer.learn(row, target)
    assert (answers(trainer, ROWS[120:, :1]).argmax(1) == TARGETS[120:]).mean() > 0.8


@both_models
def test_a_restart_changes_nothing(model):
    spec = replace(SPEC, model=model)
    generator = torch.get_rng_state()
    resumed = PaperTrainer(spec)
    resumed.restore(spec, teach(PaperTrainer(spec), range(3)).state())
    assert same_state(teach(resumed, range(3, 6)), teach(PaperTrainer(spec), range(6)))
    assert torch.equal(torch.get_rng_state(), generator)


def test_sensors_and_classes_are_restored_by_name():
    before = teach(PaperTrainer(SPEC), range(120))

    def restored(**changes):
        trainer = PaperTrainer(replace(SPEC, seed=9, **changes))
        trainer.restore(SPEC, before.state())
        return trainer

    turned = restored(sensors=tuple("edcba"), classes=("yes", "no"))
    np.testing.assert_allclose(
        answers(turned, ROWS[:, ::-1].copy())[:, ::-1], answers(before), atol=1e-5
    )
    changed = restored(sensors=("new", *"abce"), classes=("maybe", "no", "yes"))
    rows = np.column_stack([ROWS[:, 0] * np.nan, ROWS[:, [0, 1, 2, 4]]])
    assert (answers(changed, rows).argmax(1) - 1 == TARGETS).mean() > 0.8
    assert np.isfinite(answers(restored(blocks=3))).all()
    assert restored(model="hapnet-pu").state()["steps"] == 0
