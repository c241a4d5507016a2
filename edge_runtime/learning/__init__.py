"""The update step, replay and the learner process."""
