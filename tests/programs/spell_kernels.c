/* Prints the built-in demangler's spelling of each line of stdin, or an empty line. */
#include "symbols/kernel_name.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        char *text = nvl_spell_kernel(line);
        puts(text ? text : "");
        free(text);
    }
    free(line);
    return 0;
}
