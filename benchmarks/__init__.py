"""Measurements that take minutes or hours. They read public data from a folder you name."""
