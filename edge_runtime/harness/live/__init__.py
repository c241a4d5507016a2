"""Publishing a stream to a real broker, and scoring what a gateway makes of it."""
