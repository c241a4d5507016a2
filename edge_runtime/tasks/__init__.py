"""What a model is for. Each task is one folder, and none loads torch."""

from edge_runtime.config.spec import ModelSpec
from edge_runtime.tasks.classify.task import Classify
from edge_runtime.tasks.estimate.task import EstimateNumber
from edge_runtime.tasks.task import Task
from edge_runtime.tasks.watch.task import Watch


def task_for(spec: ModelSpec) -> Task:
    if spec.task == "estimate":
        return EstimateNumber(spec.range)
    return {"classify": Classify, "watch": Watch}[spec.task](spec.classes)
