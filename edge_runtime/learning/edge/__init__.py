"""The default model: its network and its trainer."""
