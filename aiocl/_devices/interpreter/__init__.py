"""The built-in device."""
