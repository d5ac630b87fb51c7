cdef enum:
    # Two cores that do not share a cache pass bytes to each other slowly. So below this size, one
    # thread does all the copying and comparing of a checked transfer.
    FEWEST_SHARED_BYTES = 6 << 20
