/* The user's terminal, as far as ranks may use it. agent/terminal.h tells how. */
#pragma once

#include "launcher/common/wire.h"

/* Describes the terminal to the agents, now and whenever its size changes. */
void rcoll_user_terminal_start(void);
void rcoll_user_terminal_write(const struct message *output);
/* Switches off what the MODE_ bits say, as long as the job is in the foreground. */
void rcoll_user_terminal_set_modes(int modes);
/* Puts the shell's modes back, before we stop or exit. The job's modes are set again when we resume. */
void rcoll_user_terminal_release(void);
