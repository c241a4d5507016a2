"""The engine and the label join. No I/O."""
