/*
 * The supervisor: it waits for the daemons, runs the user's command once, and ends as that did. If
 * a rank fails, it says so and ends the job.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "runtime/job/child.h"
#include "runtime/job/family.h"
#include "runtime/job/heartbeat.h"

/* From the SPANK plugin to rhacd: the number of an open descriptor of the kernel module. */
#define JOB_MODULE_FD "RHAC_JOB_MODULE_FD"

/* Rank 0's exit status once it has told the user what is wrong. */
enum { JOB_FAILURE_TOLD = 113 };

struct job {
    const char *socket_name;
    char **command;
    const char *own_dir; /* where the calling program was configured to be */
    const char *report;  /* the setting */
    /* These two must be there before the launcher or the daemon is started. */
    struct family family;
    struct heartbeat *heartbeat;
    pid_t launcher; /* without Slurm: the child that starts all ranks */
    /* Under Slurm: rank 0's daemon, and a way to have Slurm give up on nodes that do not answer. */
    struct child *child;
    void (*abort_step)(void);
};

/* What the supervisor changes for itself, and the command gets as it was. */
struct heritage {
    sigset_t mask;
    struct rlimit files;
};

/* The signals that are meant for the command. */
sigset_t job_signals(void);

/* Blocks those and SIGCHLD, and returns a descriptor that gives them. `original` may be NULL. */
int job_catch_signals(sigset_t *original);

/* Returns how the job has ended, as waitpid() would tell it. */
int job_supervise(const struct job *job);

/* Returns the exit status for such an end, or dies of the signal that killed the command. */
int job_end_as(int status);
