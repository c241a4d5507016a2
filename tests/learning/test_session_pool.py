"""The learner's models take turns in bounded memory, and one's fault stays its own."""

import gc

from edge_runtime.config.records import Label
from edge_runtime.learning.session_pool import MOST_SESSIONS, SessionPool
from edge_runtime.learning.training import export_trainer
from edge_runtime.learning.training_session import TrainingSession
from tests.support.state import Box


def test_many_models_learn_in_few_places_though_one_fails(tmp_path):
    boxes, reports = {f"m{at}": Box(tmp_path / f"m{at}") for at in range(2 * MOST_SESSIONS)}, {}
    graphs = []
    pool = SessionPool(
        lambda trainer: (
            graphs[0] if graphs else graphs.append(export_trainer(trainer)) or graphs[0]
        ),
        reports.__setitem__,
    )
    for name, box in boxes.items():
        box.give(Label(target, id=frame.id) for frame, target in box.serve(8))
        folder, spec = box.folder, box.model.spec.to_dict()
        described = {"folder": folder.path, "names": folder.names.to_dict(), "spec": spec}
        pool.configure(name, described | {"max_disk": 10**9})
        pool.wake(name)
    boxes["m1"].folder.labels_path.write_bytes(b"not a database" * 500)
    gc.collect()
    for _ in boxes:
        pool.work()
        assert sum(type(each) is TrainingSession for each in gc.get_objects()) <= MOST_SESSIONS
    pool.close()
    assert "not a database" in reports.pop("m1")
    assert reports == dict.fromkeys(boxes.keys() - {"m1"})
    assert all(boxes[name].status()["labels_learned"] == 8 for name in reports)
