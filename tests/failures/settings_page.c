/* Prints the table that docs/settings.md ends with. */
#include "runtime/base/settings.h"

int main(void)
{
    rcoll_settings_print(stdout, true);
    return 0;
}
