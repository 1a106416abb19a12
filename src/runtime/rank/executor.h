/* Carries out commands on this rank's device. */
#pragma once

#include "common/settings.h"
#include "runtime/rank/command.h"

/* The worst result of a command, and a rank that had it. Only rank 0 learns of the others'. */
struct vote {
    CUresult result;
    unsigned rank;
    int output; /* for COMMAND_OUTPUT: a file, which the caller closes, or -1 */
};

/* The device must be open. */
int executor_start(const struct settings *settings, bool cpu_device, struct error *error);
void executor_stop(void);

/* On rank 0: has all ranks carry out a command. */
struct vote executor_command(const struct command *command);

/*
 * On rank 0: the seconds that each rank has spent, since the last call, on launches that all share.
 * A rank that is still tuning gives NAN.
 */
const double *executor_busy(void);

/* On the other ranks: carries out rank 0's commands until it says to quit. */
void executor_follow(void);
