/* cuda_driver.h - what this process and machine have of CUDA, learned without initialising it. */
#ifndef NVL_CUDA_DRIVER_H
#define NVL_CUDA_DRIVER_H

#include <limits.h>
#include <stdbool.h>

/* One text wherever it is raised, so that the user sees it once. */
#define NVL_NO_CUDA_DRIVER                                                                         \
    "no NVIDIA driver (libcuda.so.1), so no GPU work is recorded; install it, or use -t nvtx"

/* Finds a loaded library whose file name begins with `prefix`. `path` may be NULL. */
bool nvl_library_loaded(const char *prefix, char path[PATH_MAX]);

/* The driver's CUDA version, such as 12040, or 0 when there is none; NVIDIA's stub library is
 * none. Loads the driver for a moment, which takes milliseconds. */
int nvl_cuda_driver_version(void);

/* Whether there is a driver. Quick, since it loads none on a machine that has a GPU. */
bool nvl_cuda_driver_present(void);

/* Whether the driver's device files are there. Quick, but its first user may have to make them. */
bool nvl_cuda_devices_present(void);

/* Whether the program has initialised CUDA. Not for use inside InitializeInjection. */
bool nvl_cuda_initialised(void);

/* The number of devices that CUDA shows this process; negative until it has been initialised. */
int nvl_cuda_device_count(void);

/* Writes a UUID's 16 bytes as NVIDIA's tools do, without their "GPU-". */
#define NVL_UUID_SIZE 37
void nvl_cuda_uuid_text(const char bytes[16], char text[NVL_UUID_SIZE]);

/* The UUID of a device's GPU; for a MIG instance, that of the whole GPU. */
bool nvl_cuda_device_uuid(int device, char text[NVL_UUID_SIZE]);

/* Whether the program has loaded a CUDA library, or has GPU code in its executable. */
bool nvl_cuda_in_program(void);

#endif
