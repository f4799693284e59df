/* Signals as something to read, so that they can be passed on to the engine. */
#pragma once

/* Blocks the signals in the list, which ends in 0, and returns a descriptor for them. A hang-up
 * that is being ignored, as under nohup, stays so. */
int signals_watch(const int *numbers);

int signals_take(int fd);

/* Does what a watched SIGTSTP would have done. */
void signals_suspend(void);
/* Gives them their usual effect again. */
void signals_release(void);

/* Takes a SIGINT for Ctrl-C, which reaches a command on its own terminal without passing us. */
void signals_blame_keyboard(void);
/* If Ctrl-C is the reason for this exit status, dies of it. A shell reports the same status, but
 * only then does it leave the loop or the script that it is in. */
void signals_end_as_interrupted(int status);
