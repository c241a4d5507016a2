"""Running ONNX graphs. No torch."""
