# What the module uses of C.

from cpython.object cimport PyObject
from libc.stdint cimport uint32_t, uint64_t

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject *)
    ctypedef struct PyMethodDef
    ctypedef struct PyMethodDescrObject:
        PyMethodDef *d_method
    object PyDescr_NewMethod(type, PyMethodDef *)

cdef extern from "nvtxlite/event.h":
    struct nvtxlite_error:
        char text[1024]

cdef extern from "forward.h":
    enum:
        PAPI_NULL
        PAPI_LIB_VERSION
        PAPI_PMU_MAX
        PAPI_MAX_INFO_TERMS
        PAPI_PRESET_MASK
        PAPI_NATIVE_MASK
        PAPI_ENUM_FIRST
        PAPI_ENUM_EVENTS
        PAPI_NTV_ENUM_UMASKS
        PAPI_ECLOST
        PAPI_SDE_RW
        PAPI_SDE_INSTANT
        PAPI_SDE_double
        PAPI_SDE_long_long

    # Cython turns each of these into a dictionary of the fields that are listed.
    ctypedef struct PAPI_component_info_t:
        char *name
        char *short_name
        char *description
        char *version
        char *support_version
        char *kernel_version
        char *disabled_reason
        int disabled, initialized, num_cntrs, num_mpx_cntrs, num_preset_events, num_native_events
        int default_domain, available_domains, default_granularity, available_granularities
        int hardware_intr_sig, component_type
        unsigned hardware_intr, precise_intr, kernel_profile, kernel_multiplex, fast_counter_read
        unsigned fast_real_timer, fast_virtual_timer, attach, attach_must_ptrace, cntr_umasks
        unsigned cpu, inherit
    ctypedef struct PAPI_event_info_t:
        char *symbol
        char *short_descr
        char *long_descr
        char *units
        char *derived
        char *postfix
        char *note
        int component_index, location, data_type, value_type, timescope, update_type, update_freq
        unsigned count, event_type
    ctypedef struct with_pmus "PAPI_component_info_t":
        char **pmu_names
    ctypedef struct with_terms "PAPI_event_info_t":
        char **name

    int PAPI_assign_eventset_component(int, int)
    int PAPI_cleanup_eventset(int)
    int PAPI_destroy_eventset(int *)
    int PAPI_enum_cmp_event(int *, int, int)
    const PAPI_component_info_t *PAPI_get_component_info(int)
    int PAPI_get_event_info(int, PAPI_event_info_t *)
    int PAPI_get_opt(int, void *)
    long long PAPI_get_real_cyc()
    long long PAPI_get_real_nsec()
    long long PAPI_get_real_usec()
    long long PAPI_get_virt_cyc()
    long long PAPI_get_virt_nsec()
    long long PAPI_get_virt_usec()
    int PAPI_num_components()
    int PAPI_num_events(int)
    int PAPI_read(int, long long *)
    int PAPI_register_thread()
    int PAPI_reset(int)
    int PAPI_set_multiplex(int)
    int PAPI_start(int)
    int PAPI_stop(int, long long *)
    int PAPI_write(int, long long *)

    void *papi_sde_init(const char *)
    int papi_sde_describe_counter(void *, const char *, const char *)
    int papi_sde_register_counter(void *, const char *, int, int, void *)
    char *sde_ti_get_event_description(int)
    char *sde_ti_get_event_name(int)
    int sde_ti_get_num_reg_events()
    int sde_ti_write_counter(uint32_t, long long)

    const char *nvl_load_papi(const char *)
    const char *nvl_load_sde(const char *, bint)
    uint64_t nvl_thread_serial()

    const char *NVL_SDE_LIST_REMEDY
    enum:
        NVL_SDE_SEEN
        NVL_SDE_LIST
    struct nvl_sde:
        uint32_t code
        int state
    const char *nvl_sde_open(nvl_sde *, const char *)
    bint nvl_sde_value(nvl_sde *, long long *)

cdef extern from "calls.h":
    enum:
        NVL_EVENT_NAME_SIZE
    int nvl_papi_start(int)
    int nvl_papi_find(const char *, int *)
    int nvl_papi_add(int, int)

cdef extern from "diagnose.h":
    struct nvl_asker:
        const char *multiplex
        const char *components
        const char *presets
        const char *natives
        bint groups
    int nvl_papi_explain_event(const char *, int, const nvl_asker *, nvtxlite_error *)
    const char *nvl_hardware_obstacle()

cdef extern from "scaler.h":
    struct nvl_descriptors:
        int count
    void nvl_descriptors_expect(nvl_descriptors *, bint)
    void nvl_descriptors_claim(nvl_descriptors *)
    struct nvl_scaler
    int nvl_scaler_create(int, const nvl_descriptors *, nvl_scaler **)
    void nvl_scaler_free(nvl_scaler *)
    int nvl_scaler_read(nvl_scaler *)
    void nvl_scaler_restart(nvl_scaler *)
    void nvl_scaler_estimate(const nvl_scaler *, long long *)
    void nvl_scaler_take(nvl_scaler *, long long *)

cdef extern from "stand_in.h":
    int nvl_stand_in_create_set(int *, void **)
    void nvl_stand_in_release(void *)

cdef extern from "numpy/arrayobject.h":
    enum:
        NPY_INT64
        NPY_FLOAT64
    ctypedef Py_ssize_t npy_intp
    ctypedef struct PyArrayObject
    ctypedef struct PyArrayObject_fields:
        npy_intp *strides
        PyObject *weakreflist
    int _import_array() except -1
    object PyArray_SimpleNew(int, npy_intp *, int)
    bint PyArray_Check(PyObject *)
    bint PyArray_ISBEHAVED(PyArrayObject *)
    bint PyArray_EquivTypenums(int, int)
    int PyArray_NDIM(PyArrayObject *)
    int PyArray_TYPE(PyArrayObject *)
    npy_intp PyArray_DIM(PyArrayObject *, int)
    npy_intp PyArray_STRIDE(PyArrayObject *, int)
    char *PyArray_BYTES(PyArrayObject *)
