"""What a model is for. Each task is one folder, and none loads torch."""
