/* locate.h - finding the files of a module that a trace names. None is used unless it matches. */
#ifndef NVL_LOCATE_H
#define NVL_LOCATE_H

#include <nvtxlite/event.h>

#include <libelf.h>

/* The module itself, or NULL with the reason. The caller calls elf_end(). */
Elf *nvl_locate_module(const char *id, const char *path, struct nvtxlite_error *error);

/* Its separate debug file, or NULL. `module` may be NULL. */
Elf *nvl_locate_debug_file(const char *id, const char *path, Elf *module);

#endif
