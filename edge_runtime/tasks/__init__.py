"""What a model is for. Each task is one folder, and none loads torch."""

from edge_runtime.config.spec import ModelSpec
from edge_runtime.tasks.classify.task import Classify
from edge_runtime.tasks.task import Task


def task_for(spec: ModelSpec) -> Task:
    return {"classify": Classify}[spec.task](spec.classes)
