"""The default model beside stock online learners: `python -m benchmarks.accuracy DATA_FOLDER`."""
