"""Experiments that find out, through the C API, which `Semantics` a driver has."""
