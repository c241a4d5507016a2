"""What faults cost a model: the study, and its page."""
