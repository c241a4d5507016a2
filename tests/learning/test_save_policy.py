"""When the learner saves a version."""

from edge_runtime.learning.save_policy import SavePolicy


def versions_saved(gap, labels):
    policy, saved = SavePolicy(0), []
    for step in range(1, labels + 1):
        policy.note_labels(1, step * gap)
        if policy.finish_at() < (step + 1) * gap:
            policy.note_saved(policy.finish_at())
            saved.append(policy.finish_at() - step * gap)
    return saved, policy.finish_at() - labels * gap


def test_rare_labels_are_served_promptly_and_a_stream_of_them_is_paced():
    waits, _ = versions_saved(gap=864, labels=1000)
    assert len(waits) == 1000
    assert max(waits) <= 2.5
    waits, last_wait = versions_saved(gap=10, labels=8640)
    assert len(waits) < 500
    assert last_wait <= 300
