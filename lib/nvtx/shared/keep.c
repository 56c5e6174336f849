/* keep.c - an object that pkg-config adds to a link, so that --as-needed keeps libnvtxlite.so.
 *
 * A program whose NVTX calls are all in its libraries refers to nothing else of ours. Unlike the
 * linker's own options, an object is spelled the same for every compiler, nvcc included.
 */
int InitializeInjectionNvtx2(void *get_table) __attribute__((visibility("default")));

/* A constructor, since --gc-sections would discard anything else, and the reference with it. */
__attribute__((constructor)) static void keep(void)
{
    __asm__ volatile("" : : "r"(InitializeInjectionNvtx2));
}
