/* Keeps OpenPMIx's own leaks out of a program's LeakSanitizer report. */
#pragma once

#include <stdbool.h>

/* While this is on, no new allocation counts as a leak. It does nothing in a program with no sanitizer. */
void rcoll_excuse_leaks(bool on);
