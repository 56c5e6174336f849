/* unchecked.h - keeping our work out of sight of ThreadSanitizer and valgrind.
 *
 * The sanitizer sees our calls of libc but not our atomics. It would report races that are none,
 * and take our locks for synchronisation of the program's, which hides races that are real.
 * Valgrind objects to our reading a name in whole words, and so past its end.
 * Signal-safe; keeps errno.
 */
#ifndef NVL_UNCHECKED_H
#define NVL_UNCHECKED_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define NVL_INSTRUMENTED
#endif
#elif defined(__SANITIZE_THREAD__)
#define NVL_INSTRUMENTED
#endif

#define NVL_FROM_SANITIZER(symbol) __asm__(#symbol) __attribute__((weak, visibility("default")))
void nvl_tsan_init(void) NVL_FROM_SANITIZER(__tsan_init);
void nvl_tsan_skip_accesses(const char *, int) NVL_FROM_SANITIZER(AnnotateIgnoreWritesBegin);
void nvl_tsan_check_accesses(const char *, int) NVL_FROM_SANITIZER(AnnotateIgnoreWritesEnd);
void nvl_tsan_skip_locks(const char *, int) NVL_FROM_SANITIZER(AnnotateIgnoreSyncBegin);
void nvl_tsan_check_locks(const char *, int) NVL_FROM_SANITIZER(AnnotateIgnoreSyncEnd);

/* Whether the program has the sanitizer and we do not. When we have it too, we want its checks. */
static inline bool nvl_host_has_tsan(void)
{
#ifdef NVL_INSTRUMENTED
    return false;
#else
    return NVL_UNLIKELY(nvl_tsan_init) && nvl_tsan_skip_accesses;
#endif
}

enum nvl_valgrind_request {
    NVL_VALGRIND_RUNNING = 0x1001,
    NVL_VALGRIND_MUTE = 0x1801, /* adds its argument to the thread's count of muting */
    /* Here for no bytes. Only Memcheck answers it, so callgrind still sees the usual path. */
    NVL_MEMCHECK_DEFINE = 0x4d430002,
};

/* Valgrind takes these instructions for a request. On a real CPU they do nothing, and give 0. */
static inline uint64_t nvl_ask_valgrind(enum nvl_valgrind_request request, int64_t argument)
{
    const int64_t words[6] = {request, argument};
#if defined(__x86_64__)
    uint64_t answer = 0;
    __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi\n"
                     "xchgq %%rbx, %%rbx"
                     : "+d"(answer)
                     : "a"(words)
                     : "cc", "memory");
#else
    register uint64_t answer __asm__("x3") = 0;
    register const int64_t *address __asm__("x4") = words;
    __asm__ volatile("ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61\n"
                     "orr x10, x10, x10"
                     : "+r"(answer)
                     : "r"(address)
                     : "cc", "memory");
#endif
    return answer;
}

static inline bool nvl_under_valgrind(void)
{
    return NVL_UNLIKELY(nvl_ask_valgrind(NVL_VALGRIND_RUNNING, 0));
}

static inline bool nvl_host_is_checked(void)
{
    return nvl_host_has_tsan() || NVL_UNLIKELY(nvl_ask_valgrind(NVL_MEMCHECK_DEFINE, 0));
}

/* For ThreadSanitizer. Pairs may nest. The sanitizer ends the process if a thread exits inside one.
 */
static inline void nvl_unchecked_begin(void)
{
    if (nvl_host_has_tsan()) {
        nvl_tsan_skip_accesses("", 0); /* reads as well as writes */
        nvl_tsan_skip_locks("", 0);
    }
}

static inline void nvl_unchecked_end(void)
{
    if (nvl_host_has_tsan()) {
        nvl_tsan_check_locks("", 0);
        nvl_tsan_check_accesses("", 0);
    }
}

#endif
