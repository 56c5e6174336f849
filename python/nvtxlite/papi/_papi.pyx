# cython: binding=False, auto_pickle=False
"""The calls into C. Each holds the GIL, which keeps threads apart where PAPI does not."""

from .errors import failure

include "native.pxi"
include "reader.pxi"
include "defined.pxi"

_import_array()

NAME_SIZE = NVL_EVENT_NAME_SIZE
PRESETS, NATIVES = <int>PAPI_PRESET_MASK, <int>PAPI_NATIVE_MASK
FIRST, NEXT = PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS


cdef str text(const char *bytes):
    return None if bytes == NULL else bytes.decode("utf-8", "replace")


cdef inline int check(int status, str action) except -1:
    if status < 0:
        raise failure(status, action)
    return 0


cdef int ready() except -1:
    """PAPI crashes when it looks up an event for a thread that it does not know."""
    if PAPI_register_thread():
        check(nvl_papi_start(PAPI_get_opt(PAPI_LIB_VERSION, NULL)), "start PAPI")
        check(PAPI_register_thread(), "register this thread")
    return 0


def load_papi(bytes path):
    return text(nvl_load_papi(path))


def load_sde(bytes path, bint only_if_loaded):
    return text(nvl_load_sde(path, only_if_loaded))


def start():
    cdef int version = PAPI_get_opt(PAPI_LIB_VERSION, NULL)
    check(nvl_papi_start(version), "start PAPI")
    return version


def thread_serial():
    return nvl_thread_serial()


def has_hardware_counters():
    return nvl_hardware_obstacle() == NULL


def explain(bytes name, int status):
    cdef nvtxlite_error reason
    cdef nvl_asker asker = nvl_asker(
        b"multiplex=True", b"papi.components()", b"papi.presets()", b"papi.native_events()", False
    )
    cdef int kind = nvl_papi_explain_event(name, status, &asker, &reason)
    return -kind, text(reason.text)


def components():
    cdef const PAPI_component_info_t *info
    cdef char **pmus
    cdef int index, i
    ready()
    found = []
    for index in range(PAPI_num_components()):
        info = PAPI_get_component_info(index)
        if info != NULL:
            fields = <object>info[0]
            pmus = (<with_pmus *>info).pmu_names
            fields["pmu_names"] = [text(pmus[i]) for i in range(PAPI_PMU_MAX) if pmus[i] != NULL]
            found.append(fields)
    return found


def find(bytes name):
    cdef int code = 0
    ready()
    cdef int status = nvl_papi_find(name, &code)
    return status, code


def following(int code, int step, int component):
    ready()
    return None if PAPI_enum_cmp_event(&code, step, component) else code


def qualifiers(int code, int component):
    cdef PAPI_event_info_t info
    cdef int first = PAPI_NATIVE_MASK
    ready()
    # perf_event has one cursor for all events' qualifiers, which only a step among events rewinds.
    PAPI_enum_cmp_event(&first, PAPI_ENUM_FIRST, component)
    found = []
    while not PAPI_enum_cmp_event(&code, PAPI_NTV_ENUM_UMASKS, component):
        if not PAPI_get_event_info(code, &info):
            found.append((text(info.symbol), text(info.long_descr)))
    return found


def event_info(int code):
    cdef PAPI_event_info_t info
    cdef int i
    ready()
    if PAPI_get_event_info(code, &info):
        return None
    fields = <object>info
    fields["name"] = [
        text((<with_terms *>&info).name[i]) for i in range(min(info.count, PAPI_MAX_INFO_TERMS))
    ]
    return fields


def create_set():
    cdef int handle = PAPI_NULL
    cdef void *stand_in = NULL
    ready()
    cdef int status = nvl_stand_in_create_set(&handle, &stand_in)
    if status:
        nvl_stand_in_release(stand_in)
    check(status, "create an event set")
    return handle, <size_t>stand_in


def destroy_set(int handle, size_t stand_in):
    if not PAPI_destroy_eventset(&handle):
        nvl_stand_in_release(<void *>stand_in)


def empty_set(int handle):
    PAPI_stop(handle, NULL)
    return PAPI_cleanup_eventset(handle)


def size_of_set(int handle):
    return PAPI_num_events(handle)


def assign(int handle, int component):
    return PAPI_assign_eventset_component(handle, component)


def multiplex(int handle):
    return PAPI_set_multiplex(handle)


def add(int handle, int code):
    ready()
    return nvl_papi_add(handle, code)


def real_ns():
    """Nanoseconds of the wall clock."""
    return PAPI_get_real_nsec()


def real_us():
    """Microseconds of the wall clock."""
    return PAPI_get_real_usec()


def real_cycles():
    """The CPU's cycle counter, which also runs while this thread does not."""
    return PAPI_get_real_cyc()


def virtual_ns():
    """Nanoseconds for which this thread has run."""
    return PAPI_get_virt_nsec()


def virtual_us():
    """Microseconds for which this thread has run."""
    return PAPI_get_virt_usec()


def virtual_cycles():
    """This thread's time, multiplied by the CPU's highest frequency."""
    return PAPI_get_virt_cyc()
