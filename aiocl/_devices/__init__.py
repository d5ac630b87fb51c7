"""What runs a ready command: the interpreter, or an installed driver."""
