/* Prints the table that docs/settings.md ends with. */
#include "runtime/base/settings.h"

#include <stdio.h>

int main(void)
{
    puts("| Setting | Default | Values | Meaning |\n|---|---|---|---|");
    struct rcoll_setting_text setting;
    for (size_t i = 0; rcoll_setting_describe(i, &setting); i++)
        printf("| `%s` | %s | %s | %s |\n", setting.name, setting.initial, setting.values, setting.help);
    return 0;
}
