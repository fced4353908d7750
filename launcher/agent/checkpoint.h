/* Passes on SIGUSR1, which many programs take as the request for a checkpoint. Users also send it just to see
 * the job's status, so it goes only to the processes that expect it, and kills none.
 *
 * If both a wrapper script and its program expect the signal, nothing shows whether the script will forward
 * it, yet the program must get it exactly once. A signal that is pending is not queued a second time, so:
 *
 *   1. The program is paused with SIGSTOP.
 *   2. Once it has stopped, the script gets SIGUSR1.
 *   3. Once SIGUSR1 is pending for the program, or after a second, the program gets SIGUSR1 and SIGCONT. */
#pragma once

void rcoll_checkpoint_request(void);
/* Completes a request at once, so that its SIGCONT cannot undo a later signal. */
void rcoll_checkpoint_flush(void);
