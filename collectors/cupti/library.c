#include "library.h"

#include "base/error.h"
#include "record/cuda_driver.h"
#include "site_packages.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The CUDA releases whose records begin as records.c expects. */
enum {
    OLDEST_MAJOR = 11,
    OLDEST_VERSION = 18 /* CUDA 11.8 */,
    NEWEST_MAJOR = 13
};

#define NAME_SIZE 32
#define CHOOSE "name one with --cupti-library (NVTXLITE_CUPTI_LIBRARY)"

struct nvl_cupti nvl_cupti;

/* RTLD_LOCAL, since it exports NVTX entry points that must not displace ours. */
static void *open_file(const char *path)
{
    return dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
}

/* Tries ROOT/FOLDER/NAME for each folder up to a NULL. */
static void *open_under(const char *root, const char *const *folders, const char *name)
{
    void *library = NULL;
    for (; root && *root && *folders && !library; folders++) {
        char path[PATH_MAX + 128];
        snprintf(path, sizeof path, "%s/%s/%s", root, *folders, name);
        library = open_file(path);
    }
    return library;
}

static void name_for(int major, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "libcupti.so.%d%s", major, major == 11 ? ".8" : "");
}

/* The copy that a framework will want if it is imported later. The loader binds it to any loaded
 * library of the same soname, and an older one lacks functions that it needs. */
static void *open_pythons(int major, const struct nvl_dict *sites)
{
    char name[NAME_SIZE], wheel[NAME_SIZE];
    name_for(major, name);
    snprintf(wheel, sizeof wheel, "nvidia/cu%d/lib", major);
    const char *const in_wheels[] = {wheel, "nvidia/cuda_cupti/lib", "torch/lib", NULL};
    static const char *const in_conda[] = {"../..", NULL}; /* PREFIX/lib */
    void *library = NULL;
    for (size_t i = 0; i < nvl_dict_count(sites) && !library; i++)
        library = open_under(nvl_dict_text(sites, i), in_wheels, name);
    for (size_t i = 0; i < nvl_dict_count(sites) && !library; i++) {
        char conda[PATH_MAX + 32];
        snprintf(conda, sizeof conda, "%s/../../../conda-meta", nvl_dict_text(sites, i));
        if (access(conda, F_OK) == 0)
            library = open_under(nvl_dict_text(sites, i), in_conda, name);
    }
    return library;
}

static void *open_major(int major, const char *runtime_folder)
{
    static const char *const near_runtime[] = {
        ".",                           /* conda, recent toolkits */
        "../extras/CUPTI/lib64",       /* from a toolkit's lib64 */
        "../../../extras/CUPTI/lib64", /* from its targets/ARCH/lib */
        NULL,
    };
    static const char *const in_toolkit[] = {"extras/CUPTI/lib64", "lib64", "lib", NULL};
    static const char *const itself[] = {".", NULL};

    char name[NAME_SIZE], versioned[NAME_SIZE];
    name_for(major, name);
    snprintf(versioned, sizeof versioned, "/usr/local/cuda-%d", major);
    const char *toolkits[] = {secure_getenv("CUDA_HOME"), secure_getenv("CUDA_PATH"),
                              secure_getenv("CONDA_PREFIX"), "/usr/local/cuda", versioned};

    void *library = open_under(runtime_folder, near_runtime, name);
    if (!library)
        library = open_file(name);
    for (size_t i = 0; i < NVL_COUNT(toolkits) && !library; i++)
        library = open_under(toolkits[i], in_toolkit, name);
    return library ? library : open_under(NVL_BUILD_CUPTI_DIR, itself, name);
}

/* The major version of the program's runtime comes first, then any that the driver can run. A
 * statically linked runtime does not show its version. */
static void *open_best(int driver)
{
    char runtime[PATH_MAX] = "";
    int runtime_major = 0, newest = NVL_MIN(driver / 1000, NEWEST_MAJOR);
    if (nvl_library_loaded("libcudart", runtime)) {
        const char *suffix = strstr(basename(runtime), ".so.");
        runtime_major = suffix ? (int)strtol(suffix + 4, NULL, 10) : 0;
        *basename(runtime) = '\0';
    }
    struct nvl_dict sites = {0};
    const char *wheel = strstr(runtime, "/nvidia/cu");
    if (wheel) /* the runtime is from a wheel, whose site is then the one in use */
        nvl_dict_add(&sites, 0, runtime, (size_t)(wheel - runtime));
    nvl_site_packages(&sites);

    void *library = NULL;
    if (runtime_major >= OLDEST_MAJOR && runtime_major <= newest) {
        library = open_pythons(runtime_major, &sites);
        library = library ? library : open_major(runtime_major, runtime);
    }
    for (int major = newest; major >= OLDEST_MAJOR && !library; major--)
        library = open_pythons(major, &sites);
    for (int major = newest; major >= OLDEST_MAJOR && !library; major--)
        library = open_major(major, runtime);
    nvl_dict_free(&sites);
    return library;
}

void *nvl_cupti_open(const char *chosen, int driver, struct nvtxlite_error *error)
{
    /* Two copies in one process would compete for the driver. */
    char loaded[PATH_MAX];
    if (!*chosen && nvl_library_loaded("libcupti", loaded))
        chosen = loaded;

    void *library = *chosen ? open_file(chosen) : open_best(driver);
    const char *reason = dlerror();
    struct link_map *map;
    if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0)
        snprintf(nvl_cupti.path, sizeof nvl_cupti.path, "%s", map->l_name);
    else if (*chosen)
        nvl_fail(error, 0, "cannot load libcupti: %s; " CHOOSE, reason);
    else
        nvl_fail(error, 0,
                 "found no libcupti for this CUDA %d driver; install the CUDA Toolkit or "
                 "conda-forge's cuda-cupti, or " CHOOSE,
                 driver / 1000);
    return library;
}

/* API versions counted up until CUDA 13, which began writing them as xxyyzz. CUDA 11.8 and 12.1
 * both report 18, and only the soname tells them apart. */
static int cuda_major(void)
{
    if (nvl_cupti.version != OLDEST_VERSION)
        return nvl_cupti.version >= 130000 ? (int)(nvl_cupti.version / 10000) : 12;
    void *twelve = dlopen("libcupti.so.12", RTLD_LAZY | RTLD_NOLOAD);
    if (twelve)
        dlclose(twelve);
    dlerror();
    return twelve == nvl_cupti.handle ? 12 : 11;
}

static int wrong_version(struct nvtxlite_error *error)
{
    return nvl_fail(
        error, -ELIBBAD,
        "%s (CUDA %d, API version %u) does not work with this CUDA %d.%d driver; update "
        "the driver, or install the libcupti of its version and " CHOOSE,
        nvl_cupti.path, cuda_major(), nvl_cupti.version, nvl_cupti.driver / 1000,
        nvl_cupti.driver % 1000 / 10);
}

int nvl_cupti_load(const char *chosen, int driver, struct nvtxlite_error *error)
{
    void *library = nvl_cupti_open(chosen, driver, error);
    if (!library)
        return -ENOENT;
    nvl_cupti.driver = driver;
    nvl_cupti.handle = library;

    const char *missing = NULL;
#define FIND(name) (nvl_cupti.name = (__typeof__(nvl_cupti.name))dlsym(library, "cupti" #name))
#define REQUIRE(name) missing = FIND(name) ? missing : "cupti" #name;
    NVL_CUPTI_FUNCTIONS(REQUIRE)
    FIND(ActivityEnableAllSyncRecords);
    FIND(ActivityEnableAndDump);
    FIND(ActivityEnableDriverApi);
    FIND(ActivityEnableRuntimeApi);
    dlerror();
    if (missing)
        return nvl_fail(error, -ELIBBAD,
                        "%s has no %s, so is no libcupti of CUDA 11.8 to %d; " CHOOSE,
                        nvl_cupti.path, missing, NEWEST_MAJOR);

    CUptiResult result = nvl_cupti.GetVersion(&nvl_cupti.version);
    if (result != CUPTI_SUCCESS)
        return nvl_cupti_explain(result, "cuptiGetVersion", error);
    if (nvl_cupti.version < OLDEST_VERSION || cuda_major() > NEWEST_MAJOR)
        return nvl_fail(error, -ELIBBAD,
                        "%s has API version %u, but only the records of CUDA 11.8 to %d can be "
                        "read; install such a libcupti and " CHOOSE,
                        nvl_cupti.path, nvl_cupti.version, NEWEST_MAJOR);
    return cuda_major() > driver / 1000 ? wrong_version(error) : 0;
}

int nvl_cupti_explain(CUptiResult result, const char *what, struct nvtxlite_error *error)
{
    const char *name = "an unknown error";
    switch (result) {
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
        return nvl_fail(error, -EBUSY,
                        "another tool, such as Nsight or torch.profiler, is using CUPTI, which "
                        "serves only one; run without that tool, or use -t nvtx");
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
        return nvl_fail(
            error, -EPERM,
            "the driver denies this user the privilege to profile; run with "
            "CAP_SYS_ADMIN, load the driver with NVreg_RestrictProfilingToAdminUsers=0, "
            "or for a virtual GPU enable profiling on its host");
    case CUPTI_ERROR_NOT_INITIALIZED:
        return wrong_version(error);
    default:
        nvl_cupti.GetResultString(result, &name);
        return nvl_fail(error, -EIO,
                        "%s gave %s (%d); check that %s supports this GPU and driver, or " CHOOSE,
                        what, name, (int)result, nvl_cupti.path);
    }
}
