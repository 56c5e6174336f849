/* A linked library is loaded before the program can change folder. An injected one is loaded at the
 * first NVTX call, and the kernel keeps no record of earlier folders, so it must go by evidence. */
#include "shm/start_folder.h"

#include "base/pattern.h"
#include "shm/ancestors.h"
#include "shm/identity.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

static char folder[PATH_MAX];

__attribute__((constructor)) static void note_folder(void)
{
    int saved = errno;
    if (!*folder && !getcwd(folder, sizeof folder))
        *folder = '\0';
    errno = saved;
}

static bool is_loaded(const struct dl_phdr_info *file, uintptr_t address)
{
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &file->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && address - file->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    }
    return false;
}

/* Whether a loaded file names chdir, fchdir or std::filesystem::current_path among its symbols. */
static int names_chdir(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (nvl_patterns_match("libc.so*,libc-2*,libstdc++*,libnvtxlite*", basename(file->dlpi_name)))
        return 0;
    uintptr_t names = 0, length = 0;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++)
        for (const ElfW(Dyn) *entry = (const void *)(file->dlpi_addr + part->p_vaddr);
             part->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            names = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : names;
            length = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : length;
        }
    /* The loader leaves the address relative where the section is read-only, as in the vDSO. */
    const void *text = (const void *)(is_loaded(file, names) ? names : names + file->dlpi_addr);
    return names && (memmem(text, length, "chdir", sizeof "chdir") ||
                     memmem(text, length, "current_path", strlen("current_path")));
}

static bool holds(const char *candidate, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", candidate, name) < (int)sizeof path &&
           !access(path, F_OK);
}

/* The relative name by which the program, or else its Python script, was started; or NULL. */
static const char *relative_name(const struct nvl_buffer *arguments)
{
    const char *name = (const char *)getauxval(AT_EXECFN), *zeroth = nvl_next_word(arguments, NULL);
    const char *script = zeroth ? nvl_next_word(arguments, zeroth) : NULL;
    if (*name == '/' && script && nvl_patterns_match("*.py", script))
        name = script;
    return *name == '/' ? NULL : name;
}

/* The likely folder, if it has the program under that name. Otherwise the first that does of the
 * present folder and those above it, which is left in `above`. */
static const char *confirm(const char *likely, const char *name, char above[PATH_MAX])
{
    if (!name || holds(likely, name))
        return likely;
    for (stpcpy(above, folder); *above; *strrchr(above, '/') = '\0')
        if (holds(above, name))
            return above;
    return likely;
}

static bool is_within(const char *path, const char *top)
{
    return !top[1] || (nvl_begins(path, top) && (!path[strlen(top)] || path[strlen(top)] == '/'));
}

static bool is_new(const struct nvl_buffer *variables, const char *name, pid_t parent)
{
    const char *value = nvl_words_variable(variables, name);
    return value && !nvl_started_with(parent, name, value);
}

/* Whether a shell set PWD for this program. Other launchers pass on the one that they got. */
static bool set_by_shell(const struct nvl_buffer *variables, pid_t parent, const char *pwd,
                         const char *parents_folder)
{
    const char *command = nvl_words_variable(variables, "_");
    if ((command && !strcmp(command, (const char *)getauxval(AT_EXECFN))) ||
        nvl_shell_kind(parent) >= NVL_SCRIPT_SHELL)
        return true;
    /* The shell may have become the program, by exec. */
    return is_new(variables, "PWD", parent) &&
           ((*parents_folder && is_new(variables, "OLDPWD", parent)) ||
            (is_within(folder, pwd) && !is_within(parents_folder, pwd)));
}

static void look_back(pid_t program, pid_t parent, const struct nvl_buffer *variables)
{
    char link[40], parents[PATH_MAX], pwd[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/cwd", (int)parent);
    /* A daemon's folder says nothing of its children's. */
    if (!realpath(link, parents) || !parents[1] || access(parents, W_OK))
        *parents = '\0';
    const char *value = nvl_words_variable(variables, "PWD");
    if (!value || *value != '/' || !realpath(value, pwd))
        *pwd = '\0';
    const char *likely = *parents ? parents : folder;
    if (*pwd && set_by_shell(variables, parent, pwd, parents))
        likely = pwd;
    struct nvl_buffer arguments = {0};
    char above[PATH_MAX];
    nvl_proc_words(program, "cmdline", &arguments);
    const char *chosen = confirm(likely, relative_name(&arguments), above);
    nvl_buffer_free(&arguments);
    memmove(folder, chosen, strlen(chosen) + 1);
}

static void find_folder(void)
{
    note_folder();
    struct nvl_buffer variables = {0};
    struct nvl_proc_stat stat;
    pid_t program = nvl_fork_origin(getpid());
    nvl_proc_words(program, "environ", &variables);
    if (nvl_words_variable(&variables, "NVTX_INJECTION64_PATH") &&
        dl_iterate_phdr(names_chdir, NULL) && nvl_proc_stat(program, &stat))
        look_back(program, stat.parent, &variables);
    nvl_buffer_free(&variables);
}

const char *nvl_start_folder(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_folder);
    return folder;
}
