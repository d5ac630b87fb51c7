# Copies the variables of one work-item, for a report that is put into words later.
#
# A snapshot's data starts with eight bytes for each slot. Then comes each private or local region:
# four bytes that give a length of at most `SNAPSHOT_BYTES`, and that much of the region's start.

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdlib cimport malloc
from libc.string cimport memcpy

from aiocl._core.machine.state cimport *

cdef struct Snapshot:
    u64 item[3]
    i64 size
    char data[1]  # allocated with `size` elements


cdef inline u32 bytes_shown(const Region *region) noexcept nogil:
    return min(region.size, <u64>SNAPSHOT_BYTES)


cdef inline Snapshot *take_snapshot(Machine *m, int lane) noexcept nogil:
    """NULL if the code keeps no variables, or if memory runs out. The caller frees it."""
    cdef i64 i, size = 8 * m.slot_count
    cdef const Region *region
    cdef u32 at, count
    cdef u64 value
    if not m.keeps_variables:
        return NULL
    for i in range(m.region_count):
        size += 4 + bytes_shown(m.regions + i) if m.regions[i].storage >= STORAGE_LOCAL else 0
    cdef Snapshot *made = <Snapshot *>malloc(sizeof(Snapshot) + size)
    if made == NULL:
        return NULL
    made.size = size
    global_id(m, lane, made.item)
    cdef char *end = made.data
    for i in range(m.slot_count):
        if m.slots[i].is_wide:
            value = (<u64 *>(m.registers + m.slots[i].offset))[lane]
        else:
            value = (<u32 *>(m.registers + m.slots[i].offset))[lane]
        memcpy(end, &value, 8)
        end += 8
    for i in range(m.region_count):
        region, count = m.regions + i, bytes_shown(m.regions + i)
        if region.storage >= STORAGE_LOCAL:
            memcpy(end, &count, 4)
            for at in range(count):
                end[4 + at] = locate(m, region, lane, region.start + at)[0]
            end += 4 + count
    return made


cdef inline object snapshot_for_python(const Snapshot *snapshot):
    if snapshot == NULL:
        return None
    item = snapshot.item[0], snapshot.item[1], snapshot.item[2]
    return item, PyBytes_FromStringAndSize(snapshot.data, snapshot.size)
