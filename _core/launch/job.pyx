"""The two classes that Python uses to run a kernel. job.pyi documents their methods.

Both fill in a `Plan`, the C struct that runner.pxi works from without the GIL. A `Routine` fills in
what follows from the bytecode. A `Launch` copies that, and adds the arguments and the sizes.
"""

from cpython.bytes cimport PyBytes_AS_STRING
from libc.errno cimport errno
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcmp, memcpy, memset
from posix.time cimport CLOCK_THREAD_CPUTIME_ID

from aiocl._core.machine.regions cimport *
from aiocl._core.machine.snapshots cimport Snapshot, snapshot_for_python, take_snapshot
from aiocl._core.machine.state cimport *
from aiocl._core.machine.watch cimport Listener, Watch
from aiocl._core.pool.workers cimport Job, Strand
from aiocl._core.system cimport (
    FE_DFL_ENV, atomic_add, atomic_exchange, atomic_load, fesetenv, flush_denormals, now,
    pthread_mutex_init, pthread_mutex_lock, pthread_mutex_t, pthread_mutex_unlock, sem_init,
    sem_post, sem_t, sem_wait, time_on,
)

from aiocl._core.bytecode import INSTRUCTIONS, tagged_start
from aiocl._core.handlers import load_handlers

include "frame.pxi"
include "tiers.pxi"
include "runner.pxi"
include "native.pxi"

cdef list HANDLERS
cdef size_t MATH32, MATH64
HANDLERS, (MATH32, MATH64), FUSES_MAD = load_handlers()
cdef list OPERAND_KINDS = [instruction.operands.encode() for instruction in INSTRUCTIONS]
# The last instruction must be one of these, which never go on to the instruction after them.
cdef set ENDS_A_PATH = {
    opcode
    for opcode, instruction in enumerate(INSTRUCTIONS)
    if "t" in instruction.operands or instruction.name in ("leave", "trap")
}


cdef void *allocate(size_t count, size_t size) except NULL:
    """Zeroed memory with one element to spare, so that a count of 0 needs no special case."""
    cdef void *memory = calloc(count + 1, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef class Routine:
    cdef Plan plan
    cdef object code  # the plan points into its constants and its regions' patterns
    cdef tuple parameters
    cdef int lanes
    cdef i64 argument_bytes

    def __init__(self, code, int lanes, variables):
        cdef int i
        cdef Region *region
        if not 0 < lanes <= MAX_LANES or lanes % CHUNK:
            raise ValueError(f"cannot run batches of {lanes} lanes")
        self.lanes = lanes
        self.link(code)
        self.code = code
        self.parameters = code.parameters
        self.argument_bytes = code.argument_bytes
        self.plan.constants = <u64 *>PyBytes_AS_STRING(<bytes?>code.constants)
        self.plan.constant_count = len(code.constants) // sizeof(u64)
        self.plan.prologue, self.plan.entry = code.prologue, code.entry
        self.plan.waiting_limit = self.plan.instruction_count
        self.plan.position = code.entry
        self.plan.batch_cost = code.fixed_cost + code.cost * (lanes // CHUNK) + 20
        self.plan.flushes_denormals = code.flushes_denormals
        self.plan.uses_sub_groups = code.uses_sub_groups
        self.plan.region_count = len(code.regions)
        self.plan.regions = <Region *>allocate(len(code.regions), sizeof(Region))
        for i, spec in enumerate(code.regions):
            region = &self.plan.regions[i]
            region.storage, region.size, region.unit = spec.storage, spec.size, spec.unit
            region.writable, region.period = spec.writable, len(spec.pattern)
            region.align = spec.align
            region.pattern = PyBytes_AS_STRING(<bytes?>spec.pattern)
            if region.storage >= STORAGE_LOCAL:
                region.start = tagged_start(i)
            elif region.storage == STORAGE_VARIABLE:
                set_region(region, variables[spec.reference])

    def __dealloc__(self):
        free(<void *>self.plan.code)
        free(<void *>self.plan.slots)
        free(self.plan.regions)

    cdef i64 place_slots(self, symbols, i64 stride) except -1:
        """Returns how many vector registers they take."""
        cdef bytes sizes = symbols.slot_sizes
        cdef Slot *slots = <Slot *>allocate(len(sizes), sizeof(Slot))
        cdef i64 i, count = 0
        self.plan.slots, self.plan.slot_count = slots, len(sizes)
        self.plan.keeps_variables = symbols.keeps_variables
        for i in range(len(sizes)):
            slots[i] = Slot(self.plan.register_bytes + count * stride, sizes[i] == 8)
            count += 1 + slots[i].is_wide
        self.plan.slot_bytes = count * stride
        return count

    cdef int link(self, code) except -1:
        """Turn opcodes into handlers, and registers and jump targets into offsets in bytes.

        Each operand is verified against the instruction table here, so handlers need not check it.
        """
        cdef const i32[::1] words = memoryview(code.words).cast("i")
        cdef i64 scalars = code.scalars, vectors = code.vectors, wide, value
        cdef i64 stride = self.lanes * sizeof(i32) + REGISTER_HEADER
        cdef i64 first_vector = padded(scalars * sizeof(u64)) + REGISTER_HEADER
        cdef int count = len(words) // (MAX_OPERANDS + 1), opcode = 0, i, j
        cdef bint valid
        cdef char kind
        cdef bytes kinds
        cdef Instruction *linked = <Instruction *>allocate(count, sizeof(Instruction))
        self.plan.code, self.plan.instruction_count = linked, count
        self.plan.first_vector = first_vector
        self.plan.vector_stride = stride
        self.plan.register_bytes = first_vector + vectors * stride
        vectors += self.place_slots(code.symbols, stride)
        if self.plan.register_bytes + self.plan.slot_bytes >= 1LL << 31:
            raise MemoryError("the kernel's live values need more than 2 GiB for a work-group")
        for i in range(count):
            opcode = words[i * (MAX_OPERANDS + 1)]
            if not 0 <= opcode < len(HANDLERS):
                raise ValueError(f"bytecode has an unknown opcode at {i}")
            linked[i].run = <Handler><size_t>HANDLERS[opcode]
            kinds = OPERAND_KINDS[opcode]
            for j in range(len(kinds)):
                kind, value = kinds[j], words[i * (MAX_OPERANDS + 1) + 1 + j]
                wide = kind == b"V"
                if kind == b"i":
                    valid = True
                elif kind == b"t":
                    valid = 0 <= value < count
                    value *= sizeof(Instruction)
                elif value >= VECTOR:
                    valid = kind in b"vVx" and value - VECTOR + wide < vectors
                    value = first_vector + (value - VECTOR) * stride
                else:
                    valid = kind in b"sSx" and 0 <= value < scalars
                    value *= sizeof(u64)
                if not valid:
                    raise ValueError(f"bytecode has a bad operand {j} at {i}")
                linked[i].operands[j] = value
        if opcode not in ENDS_A_PATH or not 0 <= code.prologue <= code.entry < count:
            raise ValueError("bytecode runs past its end")
        if len(code.constants) // 8 > scalars:
            raise ValueError("bytecode has more constants than registers")
        return 0


cdef inline tuple as_tuple(fields):
    """Unless it is told, Cython takes a named tuple apart as slowly as any sequence."""
    return <tuple>fields if isinstance(fields, tuple) else tuple(fields)


cdef int set_region(Region *region, source) except -1:
    cdef i64 shift
    region.start, region.size, region.writable, shift = as_tuple(source)
    region.data = <char *>(region.start + shift)
    return 0


cdef class Launch(Job):
    cdef Plan plan
    cdef Routine routine
    cdef Watch watch
    cdef Tiers tiers
    cdef readonly Listener listener
    cdef public object details

    def __init__(
        self, Routine routine not None, tuple shape, int sub_group_size, offset, arguments, others
    ):
        cdef int i
        cdef Plan *plan = &self.plan
        if not 0 < sub_group_size <= MAX_SUB_GROUP or sub_group_size & (sub_group_size - 1):
            raise ValueError(f"cannot run sub-groups of {sub_group_size} work-items")
        self.routine = routine
        self.plan = routine.plan
        plan.geometry[GEOMETRY_SUB_GROUP_SIZE][0] = sub_group_size
        plan.regions = NULL
        plan.other_count = len(others)
        cdef size_t table_bytes = padded((plan.region_count + plan.other_count) * sizeof(Region))
        plan.regions = <Region *>allocate(1, table_bytes + routine.argument_bytes + 128)
        memcpy(plan.regions, routine.plan.regions, plan.region_count * sizeof(Region))
        plan.arguments = <char *>((<size_t>plan.regions + table_bytes + 127) & ~<size_t>127)
        for i in range(plan.other_count):
            set_region(&plan.regions[plan.region_count + i], others[i])
        self.bind(arguments)
        self.lay_out(shape, offset)
        self.work.step, self.work.task = advance, plan
        if plan.flushes_denormals:
            self.work.step = advance_flushing

    def __dealloc__(self):
        close_runner(&self.first)
        free(self.plan.regions)
        free(self.plan.counts)
        free(self.plan.values_at_fault)

    cdef int bind(self, arguments) except -1:
        """Copy the arguments into the plan, and give each pointer's region its place and size."""
        cdef int offset, size, number, i
        cdef Region *region
        cdef char *slot
        if len(arguments) != len(self.routine.parameters):
            raise ValueError(f"the kernel takes {len(self.routine.parameters)} arguments")
        for i in range(len(arguments)):
            offset, size, number = self.routine.parameters[i]
            argument = arguments[i]
            slot, region = self.plan.arguments + offset, &self.plan.regions[number]
            if number < 0 or region.storage == STORAGE_VALUE:
                if len(<bytes?>argument) != size:
                    raise ValueError(f"argument {i} has {len(argument)} bytes, not {size}")
                memcpy(slot, PyBytes_AS_STRING(argument), size)
                if number >= 0:
                    set_region(region, (<size_t>slot, size, False, 0))
            elif region.storage == STORAGE_BUFFER:
                address, bounds = as_tuple(argument)
                (<u64 *>slot)[0] = address
                writable = region.writable
                if bounds is not None:
                    set_region(region, bounds)
                else:
                    region.start = address
                region.writable &= writable
            else:  # local memory, whose argument is its size
                region.size = argument
        return 0

    cdef int lay_out(self, tuple shape, offset) except -1:
        """Record the sizes that the kernel can ask for, and count the batches."""
        cdef Plan *plan = &self.plan
        cdef int axis, dimensions = len(offset)
        cdef u64 size, group
        global_size, local_size, box = shape
        plan.batch_count = 1
        for axis in range(3):
            size, group, plan.box[axis] = global_size[axis], local_size[axis], box[axis]
            if group < 1 or not 0 < plan.box[axis] <= MAX_LANES:
                raise ValueError("a work-group cannot be empty or wider than a batch")
            plan.geometry[GEOMETRY_GLOBAL_SIZE][axis] = size
            plan.geometry[GEOMETRY_GLOBAL_OFFSET][axis] = offset[axis] if axis < dimensions else 0
            plan.geometry[GEOMETRY_ENQUEUED_LOCAL_SIZE][axis] = group
            plan.geometry[GEOMETRY_NUM_GROUPS][axis] = size // group + (size % group != 0)
            plan.batches[axis] = size // plan.box[axis] + (size % plan.box[axis] != 0)
            if <double>plan.batch_count * plan.batches[axis] > 2.0 ** 61:
                plan.batch_count = 1LL << 61  # centuries of work: no one will see it end early
            else:
                plan.batch_count *= plan.batches[axis]
        if plan.box[0] * plan.box[1] * plan.box[2] > self.routine.lanes:
            raise ValueError("the batch has more lanes than the routine was linked for")
        plan.geometry[GEOMETRY_WORK_DIM][0] = dimensions
        # A strand claims several neighbouring batches at a time, since their memory streams well on
        # one core. The claims stay small, so that all strands finish at about the same time.
        plan.claim_size = max(1, min(64, plan.batch_count // 128))
        self.work.width = plan.batch_count
        self.work.least_cost = <i64>min(<double>plan.batch_count * plan.batch_cost, 2.0 ** 61)
        return 0

    def print_into(self, region):
        for i in range(self.plan.region_count):
            if self.plan.regions[i].storage == STORAGE_PRINTED:
                set_region(&self.plan.regions[i], region)

    def use_tiers(self, Tiers tiers not None):
        self.tiers, self.plan.tiers = tiers, &tiers.state

    def shuffle(self, u64 step, u64 start):
        self.plan.shuffle_step, self.plan.shuffle_start = step, start

    def part_sub_groups(self):
        self.plan.parts_sub_groups = True

    def attach(self, Watch watch not None):
        self.watch = watch
        self.plan.watch = &watch.hooks

    def listen(self, Listener listener not None):
        self.listener, self.plan.taps = listener, listener.hooks
        if listener.hooks.may_stop:  # Groups take turns then, and never on the caller's thread.
            self.work.width, self.work.least_cost = 1, 1LL << 61

    def count_instructions(self):
        self.plan.tiers = NULL
        if self.plan.counts == NULL:
            self.plan.counts = <i64 *>allocate(self.plan.instruction_count, sizeof(i64))

    @property
    def batch_count(self):
        return self.plan.batch_count

    @property
    def native_batches(self):
        return self.plan.native_batches

    @property
    def counts(self):
        if self.plan.counts == NULL:
            return []
        return [self.plan.counts[i] for i in range(self.plan.instruction_count)]

    @property
    def position(self):
        return self.plan.position

    @property
    def fault(self):
        if not self.plan.faulted:
            return None
        return dict(self.plan.fault, values=snapshot_for_python(self.plan.values_at_fault))
