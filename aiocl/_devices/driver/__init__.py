"""Installed OpenCL drivers as devices, reached through the system's loader."""
