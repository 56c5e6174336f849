/* cuda_attach.h - getting the CUPTI collector started without recompiling. */
#ifndef NVL_CUDA_ATTACH_H
#define NVL_CUDA_ATTACH_H

/* Once recording has begun, outside the session's lock: attaches now if the CUDA driver will not
 * call InitializeInjection, and notes it if there is no driver. */
void nvl_cuda_attach(void);

#endif
