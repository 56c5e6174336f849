#include "record/cuda_driver.h"

#include "base/compiler.h"
#include "base/io.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DRIVER "libcuda.so.1"

struct search {
    const char *prefix;
    char *path;
};

static int match_library(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    const struct search *search = data;
    if (strncmp(basename(library->dlpi_name), search->prefix, strlen(search->prefix)) != 0)
        return 0;
    if (search->path)
        snprintf(search->path, PATH_MAX, "%s", library->dlpi_name);
    return 1;
}

bool nvl_library_loaded(const char *prefix, char path[PATH_MAX])
{
    return dl_iterate_phdr(match_library, &(struct search){prefix, path});
}

/* Calls a driver function that fills one result. Returns whether it succeeded. */
static bool ask_driver(int flags, const char *name, void *result)
{
    void *driver = dlopen(DRIVER, RTLD_LAZY | RTLD_LOCAL | flags);
    int (*function)(void *) = driver ? (int (*)(void *))dlsym(driver, name) : NULL;
    bool answered = function && function(result) == 0;
    if (driver)
        dlclose(driver);
    dlerror(); /* our failure is not for the program to find */
    return answered;
}

int nvl_cuda_driver_version(void)
{
    int version;
    return ask_driver(0, "cuDriverGetVersion", &version) ? version : 0;
}

bool nvl_cuda_devices_present(void)
{
    static const char *const devices[] = {"/dev/nvidiactl", "/dev/dxg" /* WSL */,
                                          "/dev/nvmap" /* Jetson */};
    for (size_t i = 0; i < NVL_COUNT(devices); i++)
        if (access(devices[i], F_OK) == 0)
            return true;
    return false;
}

bool nvl_cuda_driver_present(void)
{
    return (!nvl_library_loaded("libcuda.so", NULL) && nvl_cuda_devices_present()) ||
           nvl_cuda_driver_version() != 0;
}

bool nvl_cuda_initialised(void)
{
    void *context;
    return nvl_library_loaded("libcuda.so", NULL) &&
           ask_driver(RTLD_NOLOAD, "cuCtxGetCurrent", &context);
}

int nvl_cuda_device_count(void)
{
    int count;
    return ask_driver(RTLD_NOLOAD, "cuDeviceGetCount", &count) ? count : -1;
}

void nvl_cuda_uuid_text(const char bytes[16], char text[NVL_UUID_SIZE])
{
    for (int i = 0; i < 16; i++) {
        bool dash = i == 4 || i == 6 || i == 8 || i == 10;
        text += snprintf(text, 3 + dash, "%s%02x", dash ? "-" : "", (unsigned char)bytes[i]);
    }
}

bool nvl_cuda_device_uuid(int device, char text[NVL_UUID_SIZE])
{
    char bytes[16];
    void *driver = dlopen(DRIVER, RTLD_LAZY | RTLD_NOLOAD);
    /* Not cuDeviceGetUuid_v2, which gives a MIG instance's own. */
    int (*get)(char *, int) =
        driver ? (int (*)(char *, int))dlsym(driver, "cuDeviceGetUuid") : NULL;
    bool answered = get && get(bytes, device) == 0;
    if (driver)
        dlclose(driver);
    if (answered)
        nvl_cuda_uuid_text(bytes, text);
    return answered;
}

static bool read_at(int file, void *data, size_t size, size_t offset)
{
    return nvl_read_at(file, data, size, offset) == (ssize_t)size;
}

/* nvcc links the runtime statically, which leaves this section as the only sign of CUDA. */
static bool has_fat_binary(int file)
{
    static const char wanted[] = ".nv_fatbin";
    ElfW(Ehdr) header;
    ElfW(Shdr) strings;
    char names[4096];
    if (!read_at(file, &header, sizeof header, 0) ||
        !read_at(file, &strings, sizeof strings,
                 header.e_shoff + header.e_shstrndx * sizeof strings))
        return false;
    size_t size = NVL_MIN(strings.sh_size, sizeof names);
    return read_at(file, names, size, strings.sh_offset) &&
           memmem(names, size, wanted, sizeof wanted);
}

bool nvl_cuda_in_program(void)
{
    if (nvl_library_loaded("libcuda", NULL)) /* the driver or libcudart */
        return true;
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool found = has_fat_binary(file);
    close(file);
    return found;
}
