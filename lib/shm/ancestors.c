#include "shm/ancestors.h"

#include "base/io.h"
#include "base/pattern.h"
#include "shm/identity.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define SHELLS "sh,ash,bash,dash,zsh,zsh-*,ksh,ksh93,mksh,csh,bsd-csh,tcsh,fish,busybox"

void nvl_proc_words(pid_t pid, const char *file, struct nvl_buffer *words)
{
    char block[1024];
    snprintf(block, sizeof block, "/proc/%d/%s", (int)pid, file);
    nvl_buffer_clear(words);
    int fd = nvl_open(block, O_RDONLY, 0);
    if (fd < 0)
        return;
    for (ssize_t size;
         (size = nvl_read_at(fd, block, sizeof block, words->size)) > 0 && !words->failed;)
        nvl_buffer_append(words, block, (size_t)size);
    close(fd);
    if (words->size)
        words->data[words->size - 1] = '\0';
}

const char *nvl_next_word(const struct nvl_buffer *words, const char *word)
{
    const char *first = (const char *)words->data;
    size_t offset = word ? (size_t)(word - first) + strlen(word) + 1 : 0;
    return offset < words->size ? first + offset : NULL;
}

const char *nvl_words_variable(const struct nvl_buffer *words, const char *name)
{
    for (const char *word = NULL; (word = nvl_next_word(words, word));)
        if (nvl_begins(word, name) && word[strlen(name)] == '=')
            return word + strlen(name) + 1;
    return NULL;
}

bool nvl_started_with(pid_t pid, const char *name, const char *value)
{
    struct nvl_buffer words = {0};
    nvl_proc_words(pid, "environ", &words);
    const char *found = nvl_words_variable(&words, name);
    bool same = found && !strcmp(found, value);
    nvl_buffer_free(&words);
    return same;
}

pid_t nvl_fork_origin(pid_t pid)
{
    struct nvl_buffer own = {0}, above = {0};
    struct nvl_proc_stat stat;
    nvl_proc_words(pid, "cmdline", &own);
    for (int i = 0; i < NVL_MAX_ANCESTORS && own.size && nvl_proc_stat(pid, &stat) && stat.forked;
         i++, pid = stat.parent) {
        nvl_proc_words(stat.parent, "cmdline", &above);
        if (above.size != own.size || memcmp(above.data, own.data, own.size) != 0)
            break;
    }
    nvl_buffer_free(&own);
    nvl_buffer_free(&above);
    return pid;
}

/* Whether its arguments name a script, or give one with -c. */
static bool has_script(pid_t shell)
{
    struct nvl_buffer words = {0};
    nvl_proc_words(shell, "cmdline", &words);
    const char *word = nvl_next_word(&words, NULL);
    while (word && (word = nvl_next_word(&words, word)) && (*word == '-' || *word == '+'))
        if (nvl_patterns_match("--rcfile,--init-file,--init-command,-o,+o,-O,+O", word))
            word = nvl_next_word(&words, word);
    bool found = word;
    nvl_buffer_free(&words);
    return found;
}

enum nvl_shell nvl_shell_kind(pid_t pid)
{
    char link[40], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", (int)pid);
    if (readlink(link, path, sizeof path - 1) < 0)
        return NVL_NO_SHELL;
    char *name = basename(path);
    name[strcspn(name, " ")] = '\0'; /* " (deleted)" follows after an upgrade */
    if (nvl_patterns_match(SHELLS, name))
        return has_script(pid) ? NVL_SCRIPT_SHELL : NVL_INTERACTIVE_SHELL;
    return nvl_patterns_match("make,gmake", name) ? NVL_MAKE : NVL_NO_SHELL;
}
