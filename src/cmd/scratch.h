/*
 * The folders in which Open MPI keeps the files of one `rhac run`.
 *
 * mpirun cannot be trusted to remove them: when a rank dies as it connects, mpirun may overlook a
 * file, crash or hang. A process of its own, the sweeper, removes them, so that they also go when
 * the supervisor is killed.
 */
#pragma once

#include <sys/types.h>

struct scratch {
    char *session; /* Open MPI makes this one */
    char *shared;  /* for shared memory; NULL if its place cannot be written */
    pid_t sweeper;
    int lifeline; /* the sweeper acts when every process that holds this has ended */
};

/* Starts the sweeper as a child. Call it before opening anything that the sweeper must not hold. */
struct scratch scratch_open(void);

/* In the process that will become mpirun: names the folders to it, and has it hold the lifeline. */
void scratch_pass_on(const struct scratch *scratch);

/* Has the folders removed now, and waits for that. */
void scratch_close(struct scratch *scratch);
