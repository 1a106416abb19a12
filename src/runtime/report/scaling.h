/* What --predict has found: how long the job's work would take on each number of GPUs. */
#pragma once

#include "runtime/report/losses.h"

/* The powers of two up to RANKS_MAX, and one other number. */
enum { SCALING_POINTS_MAX = 11 };

/* The GPUs that are assumed. Speeds are in bytes per second. */
struct cluster {
    unsigned gpus, per_node;
    double link, network;
};

/* Times are in seconds. They are sums over the repeating steps and the long launches. */
struct scaling {
    struct cluster cluster;
    double home;     /* as measured on one GPU */
    double setup;    /* the part of that which a longer run would not repeat */
    double overhead; /* for which predicting has held the program up */
    unsigned count;
    struct scaling_point {
        unsigned ranks;
        double seconds;
        double steady;   /* the same without the costs that are paid once */
        uint64_t memory; /* the most bytes that one GPU must hold */
        struct losses losses;
    } at[SCALING_POINTS_MAX];
};

/* With the points from 2 GPUs up to the cluster's, and no time yet. */
struct scaling scaling_for(struct cluster cluster);

/* Both must be for the same cluster. */
void scaling_add(struct scaling *sum, const struct scaling *more);

/* Seconds, as measured on one GPU. */
struct job_times {
    double all;
    double other_kernels; /* the launches that are not part of the scaling */
    double recurring;     /* those of them that a longer run would have more of */
};

/* Adds the keys `prediction` and `booking` to a report. */
void scaling_describe(const struct scaling *scaling, struct job_times job, json_t *report);

/* Says on stderr what those keys hold, in one line. */
void scaling_tell(const json_t *report);
