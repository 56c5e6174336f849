/* kernel_name.h - demangles a kernel's name in nsys's spelling, without NVIDIA's demangler. */
#ifndef NVL_KERNEL_NAME_H
#define NVL_KERNEL_NAME_H

/* Returns a string to free(). NULL without memory, and for a name that is damaged or that uses a
 * part of the Itanium C++ ABI's grammar that kernels rarely have. Any thread. */
char *nvl_spell_kernel(const char *mangled);

#endif
