"""OpenCL's C API as plain data, for whoever implements it and whoever calls it."""
