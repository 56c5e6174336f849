#include "site_packages.h"

#include "base/compiler.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

static void add(struct nvl_dict *folders, const char *path, size_t length)
{
    if (length)
        nvl_dict_add(folders, 0, path, length);
}

/* `version` is such as "3.12". */
static void add_under(struct nvl_dict *folders, const char *prefix, const char *version)
{
    static const struct {
        const char *before, *after;
    } layouts[] = {
        {"lib", "/site-packages"},         {"lib", "t/site-packages"}, /* a free-threaded build */
        {"local/lib", "/dist-packages"},                               /* Debian */
        {"local/lib", "/site-packages"},                               /* Fedora */
        {"local/lib64", "/site-packages"}, {"lib64", "/site-packages"},
    };
    for (size_t i = 0; i < NVL_COUNT(layouts); i++) {
        char path[PATH_MAX + 64];
        snprintf(path, sizeof path, "%s/%s/python%s%s", prefix, layouts[i].before, version,
                 layouts[i].after);
        add(folders, path, strlen(path));
    }
}

static void add_user_site(struct nvl_dict *folders, const char *version)
{
    const char *off = secure_getenv("PYTHONNOUSERSITE"), *base = secure_getenv("PYTHONUSERBASE");
    const char *home = secure_getenv("HOME");
    char usual[PATH_MAX];
    snprintf(usual, sizeof usual, "%s/.local", home ? home : "");
    if (!off || !*off)
        add_under(folders, base && *base ? base : usual, version);
}

/* Whether this pyvenv.cfg exists, and hides every other site. */
static bool isolated(const char *configuration)
{
    char line[256], value[8] = "true";
    FILE *file = fopen(configuration, "re");
    if (!file)
        return false;
    while (fgets(line, sizeof line, file))
        sscanf(line, " include-system-site-packages = %7s", value);
    fclose(file);
    return strcasecmp(value, "true") != 0;
}

/* Calls a function of Python's stable ABI that returns a path and needs no lock. */
static bool ask_python(const char *name, char path[PATH_MAX])
{
    const wchar_t *(*function)(void) = (const wchar_t *(*)(void))dlsym(RTLD_DEFAULT, name);
    const wchar_t *answer = function ? function() : NULL;
    return answer && snprintf(path, PATH_MAX, "%ls", answer) > 0;
}

/* Finds what a .pth file or the program itself added, once an extension has come from there. */
static int add_site_of(struct dl_phdr_info *library, size_t size, void *folders)
{
    (void)size;
    static const char ending[] = "-packages";
    const char *found = strstr(library->dlpi_name, "-packages/");
    if (found)
        add(folders, library->dlpi_name, (size_t)(found - library->dlpi_name) + strlen(ending));
    return 0;
}

void nvl_site_packages(struct nvl_dict *folders)
{
    const char *(*get_version)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "Py_GetVersion");
    char version[16] = "3.", program[PATH_MAX], base[PATH_MAX];
    if (!get_version || sscanf(get_version(), "3.%8[0-9]", version + 2) != 1 ||
        !ask_python("Py_GetProgramFullPath", program) || !ask_python("Py_GetPrefix", base))
        return;

    for (const char *rest = secure_getenv("PYTHONPATH"); rest && *rest;) {
        size_t length = strcspn(rest, ":");
        add(folders, rest, length);
        rest += length + (rest[length] == ':');
    }
    const char *environment = dirname(dirname(program));
    char configuration[PATH_MAX + 16];
    snprintf(configuration, sizeof configuration, "%s/pyvenv.cfg", environment);
    if (access(configuration, F_OK) == 0)
        add_under(folders, environment, version);
    if (!isolated(configuration)) {
        add_user_site(folders, version);
        add_under(folders, base, version);
    }
    dl_iterate_phdr(add_site_of, folders);
}
