# The hardware cannot foresee streams that an interpreter reads one burst at a time. So an access
# notes what the next batch will want, and a few lines of it are fetched after each instruction:
# asked for all at once, they would stall the processor instead of overlapping its work.

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void *)

cdef enum:
    CACHE_LINE = 64
    CACHED_BYTES = 2 << 20  # a smaller region needs no help
    FORECASTS = 8
    FEWEST_LINES = 12  # at a time

cdef struct Forecast:
    # A queue of ranges.
    u32 first
    u32 end
    const char *starts[FORECASTS]
    i32 lines[FORECASTS]
    i32 all_lines


cdef inline void fetch_some(Forecast *forecast) noexcept nogil:
    # A share of the backlog, so that it cannot outlast a batch of few instructions.
    cdef int slot, count, wanted = max(<int>FEWEST_LINES, forecast.all_lines // 2)
    cdef const char *line
    while wanted and forecast.all_lines:
        slot = forecast.first % FORECASTS
        line, count = forecast.starts[slot], min(wanted, forecast.lines[slot])
        forecast.starts[slot] += count * CACHE_LINE
        forecast.lines[slot] -= count
        forecast.all_lines -= count
        forecast.first += not forecast.lines[slot]
        wanted -= count
        while count > 0:
            prefetch(line)
            prefetch(line + CACHE_LINE)
            line, count = line + 2 * CACHE_LINE, count - 2


cdef inline void expect(Forecast *forecast, const char *start, int lines) noexcept nogil:
    if forecast.end - forecast.first < FORECASTS:
        forecast.starts[forecast.end % FORECASTS] = start
        forecast.lines[forecast.end % FORECASTS] = lines
        forecast.all_lines += lines
        forecast.end += 1
