"""The checks: observers that find bugs in a program's commands and kernels."""
