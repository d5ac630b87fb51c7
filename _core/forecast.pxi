# The hardware cannot foresee streams that an interpreter reads one burst at a time. So an access
# notes what the next batch will want, and a few lines of it are fetched after each instruction:
# asked for all at once, they would stall the processor instead of overlapping its work.

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void *)

cdef enum:
    CACHE_LINE = 64
    CACHED_BYTES = 2 << 20  # a smaller region needs no help
    FORECASTS = 8
    BYTES_AT_A_TIME = 12 * CACHE_LINE

cdef struct Forecast:
    # A queue of ranges.
    u32 first
    u32 end
    const char *starts[FORECASTS]
    const char *ends[FORECASTS]


cdef inline void fetch_some(Forecast *forecast) noexcept nogil:
    cdef int line, slot = forecast.first % FORECASTS
    cdef const char *start = forecast.starts[slot]
    for line in range(BYTES_AT_A_TIME // CACHE_LINE):
        prefetch(start + line * CACHE_LINE)
    forecast.starts[slot] = start + BYTES_AT_A_TIME
    forecast.first += start + BYTES_AT_A_TIME >= forecast.ends[slot]


cdef inline void expect(Forecast *forecast, const char *start, i64 size) noexcept nogil:
    while forecast.end - forecast.first == FORECASTS:
        fetch_some(forecast)
    forecast.starts[forecast.end % FORECASTS] = start
    forecast.ends[forecast.end % FORECASTS] = start + size
    forecast.end += 1
