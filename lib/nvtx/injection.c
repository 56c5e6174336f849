/* injection.c - how the stock NVTX headers reach us.
 *
 * Each executable and shared object has tables of its own, and calls InitializeInjectionNvtx2 on
 * its first NVTX call. Two of them may do so at once.
 */
#include "nvtx/injection.h"

#include "nvtx/unchecked.h"
#include "record/notes.h"
#include "record/session.h"
#include "shm/options.h"

#include <errno.h>

#define BOTH(name) (NvtxFunctionPointer) nvl_##name, (NvtxFunctionPointer)nvl_unchecked_##name
#define CHOSEN(entry) (nvl_host_is_checked() ? (entry)->unchecked : (entry)->function)

static const struct entry {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function, unchecked;
} entries[] = {
#define NVL_VOID(module, function, ...)                                                            \
    {NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##function, BOTH(function)},
#define NVL_VALUE(module, type, function, ...) NVL_VOID(module, function, )
#include "nvtx/functions.def"
};

/* The option is read once: the program may change its environment between two first calls. */
static bool start(void)
{
    static _Atomic enum {
        UNDECIDED,
        TRACED,
        UNTRACED
    } choice;
    if (!nvl_session_start())
        return false;
    if (choice == UNDECIDED)
        choice =
            nvl_option_has("trace", "nvtx") || nvl_option_has("trace", "itt") ? TRACED : UNTRACED;
    return choice == TRACED;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table ? get_table(NVTX_ETID_CALLBACKS) : NULL;
    if (!callbacks || callbacks->struct_size < sizeof *callbacks || !start())
        return 0;
    const NvtxExportTableVersionInfo *version = get_table(NVTX_ETID_VERSIONINFO);
    if (version && version->struct_size >= sizeof *version && version->SetInjectionNvtxVersion)
        version->SetInjectionNvtxVersion(NVTX_VERSION);

    for (const struct entry *entry = entries; entry < entries + NVL_COUNT(entries); entry++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        /* The caller's other threads call through a slot as soon as they see it filled. Pairs with
         * the acquire in exports.c; the stock headers use a plain load. */
        if (callbacks->GetModuleFunctionTable(entry->module, &table, &size) && table &&
            entry->id < size && table[entry->id])
            __atomic_store_n(table[entry->id], CHOSEN(entry), __ATOMIC_RELEASE);
    }
    return 1;
}

static const struct extension_entry {
    enum nvl_abi_module module;
    unsigned slot;
    NvtxFunctionPointer function, unchecked;
} extension_entries[] = {
#define NVL_VOID(module, slot, function, ...) {NVL_MODULE_##module, slot, BOTH(function)},
#define NVL_VALUE(module, slot, type, function, ...) NVL_VOID(module, slot, function, )
#include "nvtx/extensions/functions.def"
};

int InitializeInjectionNvtxExtension(struct nvl_abi_module_info *module)
{
    if (!module || module->size < sizeof *module || !module->segment_count || !start() ||
        (module->module == NVL_MODULE_MEMORY && !nvl_memory_start()))
        return 0;
    if (module->module == NVL_MODULE_COUNTERS && module->compatibility < NVL_OLDEST_COUNTERS) {
        NVL_MISUSE("counters are left out, since the program has an early draft of "
                   "nvToolsExtCounters.h; build it with the headers of CUDA 13 or later");
        return 0;
    }
    for (size_t i = 0; i < NVL_COUNT(extension_entries); i++) {
        const struct extension_entry *entry = &extension_entries[i];
        /* As above. Only the stock headers read these. */
        if (entry->module == module->module && entry->slot < module->segments->slot_count)
            __atomic_store_n(&module->segments->slots[entry->slot], (intptr_t)CHOSEN(entry),
                             __ATOMIC_RELEASE);
    }
    return 1;
}

/* From the static archive, these override the headers' weak null pointers. */
__typeof__(InitializeInjectionNvtxExtension) *InitializeInjectionNvtxExtension_fnptr =
    InitializeInjectionNvtxExtension;
NvtxInitializeInjectionNvtxFunc_t InitializeInjectionNvtx2_fnptr = InitializeInjectionNvtx2;

__attribute__((constructor)) static void loaded(void)
{
    int saved = errno;
    nvl_notes_init();
    nvl_advertise();
    errno = saved;
}

void nvl_Initialize(const void *reserved)
{
    (void)reserved;
}
