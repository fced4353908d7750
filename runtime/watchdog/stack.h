/* Shows where in the program a rank failed. */
#pragma once

/* Installs the signal handlers that RCOLL_BACKTRACE asks for. */
void rcoll_print_stack_on_crash(void);
