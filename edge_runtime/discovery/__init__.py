"""Finding out what a broker carries: the logic of `discover` and `check`."""
