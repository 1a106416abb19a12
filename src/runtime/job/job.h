/* The supervisor: it waits for the daemons, runs the user's command once, and ends as that did. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* From the SPANK plugin to rhacd: the number of an open descriptor of the kernel module. */
#define JOB_MODULE_FD "RHAC_JOB_MODULE_FD"

/* Rank 0's exit status once it has told the user what is wrong. */
enum { JOB_FAILURE_TOLD = 113 };

struct job {
    const char *socket_name;
    char **command;
    const char *own_dir; /* where the calling program was configured to be */
    pid_t daemons;       /* a child: rank 0's daemon, or the launcher of all ranks */
    bool under_slurm;
};

/* A name that no other job has. */
char *job_socket_name(void);

/* The signals that are meant for the command. */
sigset_t job_signals(void);

/* Returns the exit status, or dies of the signal that killed the command. */
int job_supervise(const struct job *job);
