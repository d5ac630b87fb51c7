"""The native floor: the lane interpreter and the worker pool, built from `/_core`."""
