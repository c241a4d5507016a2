"""One model at many places, and on many gateways."""
