"""`python -m export CONFIG -o FILE.onnx`."""
