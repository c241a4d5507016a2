"""The only code that knows the state format."""
