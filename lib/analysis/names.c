#include "analysis/names.h"

#include "base/cuda_names.h"
#include "symbols/demangle.h"

#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

char *nvl_operation_label(const struct nvtxlite_event *event)
{
    const char *spelling = event->fields->gpu.spelling;
    if (event->kind == NVTXLITE_KERNEL)
        return spelling ? strdup(spelling) : nvl_demangle_kernel(event->name);
    if (event->kind != NVTXLITE_MEMCPY)
        return strdup(event->kind == NVTXLITE_MEMSET ? "[CUDA memset]" : "[CUDA graph]");
    char *label;
    return asprintf(&label, "[CUDA memcpy %s]", nvl_copy_name(event->fields->gpu.copy_kind)) < 0
               ? NULL
               : label;
}

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

void nvl_name_fold(char *name)
{
    char *out = name;
    bool in_word = false;
    for (const char *at = name; *at;) {
        size_t hex =
            in_word || strncmp(at, "0x", 2) != 0 ? 0 : strspn(at + 2, DIGITS "abcdefABCDEF");
        size_t digits = hex ? hex + 2 : strspn(at, DIGITS);
        if (digits && !(in_word && is_letter(at[digits]))) {
            at += digits;
            *out++ = '#';
            in_word = false;
            continue;
        }
        in_word = digits || is_letter(*at);
        for (size_t count = digits ? digits : 1; count--;)
            *out++ = *at++;
    }
    *out = 0;
}
