"""aiocl as an installable client driver: the C API, translated to the runtime's objects."""
