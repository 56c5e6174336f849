/* compiler.h - small macros that every part uses. */
#ifndef NVL_COMPILER_H
#define NVL_COMPILER_H

#define NVL_LIKELY(x) __builtin_expect(!!(x), 1)
#define NVL_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define NVL_INLINE static inline __attribute__((always_inline))
#define NVL_NOINLINE __attribute__((noinline))
/* For a large table that stays mostly untouched. The linker then puts small variables together. */
#define NVL_SPARSE __attribute__((aligned(4096)))
#define NVL_PRINTF(string, first) __attribute__((format(printf, string, first)))

#define NVL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NVL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NVL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define NVL_ORDER(a, b) (((a) > (b)) - ((a) < (b))) /* as qsort() wants */
#define NVL_ROUND_UP(n, unit) (((n) + (unit)-1) / (unit) * (unit))

#endif
