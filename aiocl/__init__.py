"""An OpenCL runtime for async Python."""
