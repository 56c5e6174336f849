# Software-defined events, through libsde.

from cpython.number cimport PyNumber_Index


cdef class Cell:
    """A number that libsde reads from memory, on any thread and without the GIL."""

    cdef Value *cell  # never freed: a reader may be in the middle of it
    cdef bint is_real

    def __cinit__(self):
        self.cell = <Value *>PyMem_Calloc(1, sizeof(Value))
        if self.cell == NULL:
            raise MemoryError

    def _register(self, bytes library, bytes name, bytes description, bint real, bint absolute):
        cdef void *handle = papi_sde_init(library)
        cdef int mode = PAPI_SDE_RW | (PAPI_SDE_INSTANT if absolute else 0)
        cdef int kind = PAPI_SDE_double if real else PAPI_SDE_long_long
        self.is_real = real
        if handle == NULL:
            raise failure(PAPI_ECLOST, "define an event")
        check(papi_sde_register_counter(handle, name, mode, kind, self.cell), "define an event")
        check(papi_sde_describe_counter(handle, name, description), "describe an event")

    def add(self, amount=1):
        """Adds to the value. Threads may do so at once."""
        cdef double real
        cdef long long whole
        # Converting may run Python code, and with it another thread.
        if self.is_real:
            real = amount
            self.cell.real += real
        else:
            whole = PyNumber_Index(amount)
            self.cell.whole += whole

    @property
    def value(self):
        if self.is_real:
            return self.cell.real
        return self.cell.whole

    @value.setter
    def value(self, value):
        if self.is_real:
            self.cell.real = value
        else:
            self.cell.whole = PyNumber_Index(value)


def defined_names(int first):
    """Codes only grow, so a caller asks for those that it has not seen."""
    cdef int code
    return [text(sde_ti_get_event_name(code)) for code in range(first, sde_ti_get_num_reg_events())]


def defined_state(int code, bytes name):
    cdef nvl_sde counter
    cdef long long value
    if sde_ti_get_event_name(code) == NULL or nvl_sde_open(&counter, name) != NULL:
        return None
    nvl_sde_value(&counter, &value)
    obstacle = text(NVL_SDE_LIST_REMEDY) if counter.state == NVL_SDE_LIST else ""
    registered = counter.state == NVL_SDE_SEEN or counter.state == NVL_SDE_LIST
    return registered, obstacle, text(sde_ti_get_event_description(code)) or ""
