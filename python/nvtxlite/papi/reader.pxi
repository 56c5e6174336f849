# The part of an event set that runs while it counts.

from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memcpy

cdef enum:
    MOST_EVENTS = 384  # perf_event's own limit
    RECENT = 4
    WRITE_ROOM = 8192  # PAPI_write() reads a value for each counter that the component has

MAX_EVENTS = MOST_EVENTS

cdef union Value:
    long long whole
    double real

# One of PAPI's sets, whose values are those of `raw` from `first` on.
cdef struct Part:
    int handle, first, count
    nvl_scaler *scaler  # if it multiplexes

cdef struct Slot:
    int position  # in `raw`
    bint is_real, is_sde, relative
    nvl_sde sde
    Value base  # 0, unless `relative`


cdef inline bint untouched(PyObject *array) noexcept:
    """Nothing refers to it weakly, and its elements lie where they did."""
    cdef PyArrayObject_fields *fields = <PyArrayObject_fields *>array
    return fields.weakreflist == NULL and fields.strides[0] == sizeof(Value)


cdef class Scaler:
    """Reads a multiplexed set. Make it before the set gets its events, and attach it after."""

    cdef nvl_descriptors descriptors
    cdef nvl_scaler *scaler

    def __cinit__(self):
        nvl_descriptors_expect(&self.descriptors, True)

    def __dealloc__(self):
        nvl_scaler_free(self.scaler)

    def attach(self, int handle):
        nvl_descriptors_claim(&self.descriptors)
        return nvl_scaler_create(handle, &self.descriptors, &self.scaler)


cdef int estimate(nvl_scaler *scaler, long long *values) noexcept:
    cdef int status = nvl_scaler_read(scaler)
    if not status:
        nvl_scaler_estimate(scaler, values)
    return status


cdef class Reader:
    cdef uint64_t owner  # the thread that is counted, or 0 when stopped
    cdef int part_count, kind
    cdef npy_intp count
    cdef bint any_sde
    cdef list recent  # arrays that we made
    cdef list scalers  # which `parts` point into
    cdef int newest
    cdef Part parts[MOST_EVENTS]
    cdef Slot slots[MOST_EVENTS]
    cdef Value raw[MOST_EVENTS]

    def __cinit__(self):
        self.recent = [None] * RECENT

    def _arrange(self, list parts, list slots):
        if len(slots) > MOST_EVENTS:
            raise OverflowError("too many events")
        cdef int i, first = 0
        cdef Slot *slot
        self.count, self.part_count = len(slots), len(parts)
        self.kind, self.any_sde = NPY_INT64, False
        self.scalers = [part[2] for part in parts]
        for i in range(self.part_count):
            self.parts[i] = Part(parts[i][0], first, parts[i][1], NULL)
            if self.scalers[i] is not None:
                self.parts[i].scaler = (<Scaler?>self.scalers[i]).scaler
            first += self.parts[i].count
        for i in range(self.count):
            slot = &self.slots[i]
            slot.position, slot.is_real, slot.relative, code = slots[i]
            slot.is_sde = code is not None
            slot.sde.code, slot.sde.state = code or 0, NVL_SDE_SEEN
            slot.base.whole = self.raw[i].whole = 0
            self.any_sde |= slot.is_sde
            if slot.is_real:
                self.kind = NPY_FLOAT64

    cdef inline int intact(self, Part *part) except -1:
        """After a PAPI_shutdown() the handle is nobody's, or that of a larger set."""
        if PAPI_num_events(part.handle) != part.count:
            raise failure(PAPI_ECLOST, "use the event set")
        return 0

    cdef inline int mine(self, str action) except -1:
        if self.owner and self.owner != nvl_thread_serial():
            self._refuse_stranger(action)
        return 0

    cdef int sample_defined(self) except -1:
        cdef int i
        cdef Slot *slot
        for i in range(self.count):
            slot = &self.slots[i]
            if slot.is_sde and not nvl_sde_value(&slot.sde, &self.raw[slot.position].whole):
                self._refuse_gone(i)
        return 0

    cdef int restart(self, bint accumulated=False) except -1:
        """Counts from 0. What a library added since the last sample is kept."""
        cdef int i
        cdef Slot *slot
        for i in range(self.part_count):
            if not self.owner:
                if self.parts[i].scaler != NULL:
                    nvl_scaler_restart(self.parts[i].scaler)
                continue
            self.intact(&self.parts[i])
            if self.parts[i].scaler == NULL:
                check(PAPI_reset(self.parts[i].handle), "reset the counters")
            elif not accumulated:
                check(nvl_scaler_read(self.parts[i].scaler), "reset the counters")
                nvl_scaler_restart(self.parts[i].scaler)
        for i in range(self.count):
            slot = &self.slots[i]
            if slot.relative:
                slot.base = self.raw[slot.position]
            else:
                self.raw[slot.position].whole = 0
        return 0

    cdef inline bint fits(self, PyObject *out) noexcept:
        cdef PyArrayObject *array = <PyArrayObject *>out
        return (
            PyArray_Check(out)
            and PyArray_NDIM(array) == 1
            and PyArray_DIM(array, 0) == self.count
            and PyArray_ISBEHAVED(array)
            and (
                PyArray_TYPE(array) == self.kind
                or PyArray_EquivTypenums(PyArray_TYPE(array), self.kind)
            )
        )

    cdef inline object suitable(self, out):
        """Making an array costs more than all the rest, so one that was dropped is used again."""
        cdef int i
        cdef PyObject *array
        if out is not None:
            if not self.fits(<PyObject *>out):
                self._refuse_array(out)
            return out
        for i in range(RECENT):
            array = PyList_GET_ITEM(self.recent, i)
            if Py_REFCNT(array) == 1 and self.fits(array) and untouched(array):
                return <object>array
        out = PyArray_SimpleNew(1, &self.count, self.kind)
        self.newest = (self.newest + 1) % RECENT
        self.recent[self.newest] = out
        return out

    cdef inline void store(self, out, bint adding) noexcept:
        cdef int i
        cdef Slot *slot
        cdef Value value
        cdef Value *place
        cdef char *data = PyArray_BYTES(<PyArrayObject *>out)
        for i in range(self.count):
            slot = &self.slots[i]
            value = self.raw[slot.position]
            place = <Value *>(data + i * PyArray_STRIDE(<PyArrayObject *>out, 0))
            if self.kind == NPY_INT64:
                place.whole = (place.whole if adding else 0) + value.whole - slot.base.whole
            elif slot.is_real:
                place.real = (place.real if adding else 0) + (value.real - slot.base.real)
            else:
                place.real = (place.real if adding else 0) + (value.whole - slot.base.whole)

    def read(self, out=None):
        """The counts since the start or the last reset; once stopped, the final ones.

        They go into `out` if that is given, and otherwise into a new array.
        """
        cdef int i, status
        cdef Part *part
        out = self.suitable(out)
        if self.owner:
            self.mine("read")
            # No helper does this: the kernel's mitigations make each frame that is open across a
            # system call cost some 50 ns.
            for i in range(self.part_count):
                part = &self.parts[i]
                self.intact(part)
                if part.scaler == NULL:
                    status = PAPI_read(part.handle, &self.raw[part.first].whole)
                else:
                    status = estimate(part.scaler, &self.raw[part.first].whole)
                check(status, "read the counters")
            if self.any_sde:
                self.sample_defined()
        self.store(out, False)
        return out

    def read_timed(self, out=None):
        """The counts, and real_cycles() just after them."""
        return self.read(out), PAPI_get_real_cyc()

    def accumulate(self, out):
        """Adds the counts to `out`, resets them, and returns `out`."""
        cdef int i
        if out is None:
            self._refuse_array(out)
        self.suitable(out)
        Reader.read(self)
        for i in range(self.part_count):
            if self.parts[i].scaler != NULL:
                nvl_scaler_take(self.parts[i].scaler, &self.raw[self.parts[i].first].whole)
        self.store(out, True)
        self.restart(True)
        return out

    def reset(self):
        """Sets the counts to 0."""
        self.mine("reset")
        if self.owner:
            self.sample_defined()
        self.restart()

    def stop(self, out=None):
        """Stops counting, and returns the counts."""
        cdef int i, status = 0
        cdef Part *part
        out = self.suitable(out)
        self.mine("stop")
        if not self.owner:
            self._refuse_stopped("stop")
        for i in range(self.part_count):
            part = &self.parts[i]
            self.intact(part)
            status = PAPI_stop(part.handle, &self.raw[part.first].whole) or status
            if part.scaler != NULL:
                status = estimate(part.scaler, &self.raw[part.first].whole) or status
        self.owner = 0
        check(status, "stop the counters")
        self.sample_defined()
        self.store(out, False)
        return out

    def _start(self):
        cdef int i, status
        self.sample_defined()
        self.restart()
        for i in range(self.part_count):
            self.intact(&self.parts[i])
            status = PAPI_start(self.parts[i].handle)
            if not status and self.parts[i].scaler != NULL:
                status = nvl_scaler_read(self.parts[i].scaler)
                nvl_scaler_restart(self.parts[i].scaler)
            if status:
                return status, i
        self.owner = nvl_thread_serial()
        return 0, 0

    def _write(self, bytes values):
        cdef int i, status = 0
        cdef Slot *slot
        cdef Part *part
        cdef long long *room
        cdef const long long *ordered = <const long long *><const char *>values
        self.mine("write")
        for i in range(self.part_count):
            part = &self.parts[i]
            self.intact(part)
            room = <long long *>PyMem_Calloc(WRITE_ROOM, sizeof(long long))
            if room == NULL:
                raise MemoryError
            memcpy(room, ordered + part.first, part.count * sizeof(long long))
            status = PAPI_write(part.handle, room)
            PyMem_Free(room)
            check(status, "write the counters")
        for i in range(self.count):
            slot = &self.slots[i]
            if slot.is_sde:
                check(sde_ti_write_counter(slot.sde.code, ordered[slot.position]), "write an event")
                slot.base.whole = 0

    def _abandon(self):
        self.owner = 0

    @property
    def _owner(self):
        return self.owner


def own_read(kind):
    """Gives a subclass read() as its own, which Python then calls with two frames fewer."""
    inherited = Reader.read
    kind.read = PyDescr_NewMethod(kind, (<PyMethodDescrObject *>inherited).d_method)
    return kind
