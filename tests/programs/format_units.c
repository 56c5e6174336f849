/* Prints each number of its input as the command would show it: as a time, a size and a rate. */
#include "base/units.h"

#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        double value = strtod(line, NULL);
        printf("%s|%s|%s\n", nvl_format_time(value).text, nvl_format_bytes(value).text,
               nvl_format_rate(value).text);
    }
    return 0;
}
