"""Frames to predictions, the label join and live quality. No I/O."""
