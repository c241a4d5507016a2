"""CPU, latency and memory beside two scripts that a user might write instead."""
