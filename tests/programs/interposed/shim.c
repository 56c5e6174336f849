/* A library of the user's own, which makes its calloc from malloc and says what came through it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int callocs, sleeps;

void *calloc(size_t count, size_t size)
{
    size_t bytes;
    void *block = __builtin_mul_overflow(count, size, &bytes) ? NULL : malloc(bytes);
    callocs += count == 2 && size == 5;
    return block ? memset(block, 0, bytes) : NULL;
}

int usleep(useconds_t useconds)
{
    sleeps++;
    return ((int (*)(useconds_t))dlsym(RTLD_NEXT, "usleep"))(useconds);
}

#ifdef WHOLE_ALLOCATOR
void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *operator_new(size_t size) __asm__("_Znwm");

void *malloc(size_t size)
{
    return libc_malloc(size);
}

void *operator_new(size_t size)
{
    return libc_malloc(size);
}
#endif

__attribute__((destructor)) static void tell(void)
{
    if (callocs || sleeps)
        printf("shim: %d callocs, %d sleeps\n", callocs, sleeps);
}
