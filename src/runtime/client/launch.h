/* Kernel launches: handed to the ranks where the daemon wants that and it is safe, and run at home
 * otherwise. */
#pragma once

#include "runtime/client/modules.h"

/* A launch, as the program has made it. */
struct offer {
    void *handle;
    struct launch launch;
    void **values, **extra; /* the two ways to pass arguments */
    CUstream stream;
    enum reason obstacle;
    struct kernel *kernel;
    bool is_function;
    uint8_t stream_number; /* as in a request */
    bool follows;         /* it is a later phase of a library's call, and the lock must stay held */
    double least_seconds; /* that a library's call takes at home, or 0 if that is not known */
};

/* Room for the launch at hand. */
struct launches {
    _Alignas(16) unsigned char arguments[ARGUMENTS_MAX];
    struct key key;
};

/* From a call whose rule has RULE_LAUNCH. Returns false if its configuration cannot be read. */
bool offer_read(struct offer *offer, const struct call *call);

/* The buffer of arguments that a launch's `extra` names, with its size, or NULL. */
const unsigned char *offer_buffer(void **extra, size_t *size);

/* REASON_NONE if a launch without the attribute could give the same results. */
enum reason offer_attribute_obstacle(const CUlaunchAttribute *attribute);

/* Lays out the parameters of a kernel that has a signature. Returns false if they are not all
 * there. */
bool offer_pack(const struct offer *offer, unsigned char *arguments);

/* A launch that the driver would refuse must go to the driver, which has the right error for it. */
bool offer_is_valid(const struct offer *offer);

/* The driver loads a kernel at its first launch, which would count as running it. */
CUfunction offer_load(const struct offer *offer);

/* Before a kernel runs at home. If it can never be split, all allocations must now fit there. */
void launch_note_home(struct client *client, const struct kernel *kernel);

/* After the driver has taken a launch at home. */
void launch_note_queued(struct client *client, const struct offer *offer, CUresult result);

/*
 * Runs the phases of a library's call, whose kernels are introduced: all on the ranks, or else at
 * home by forwarding `call` once, after fetching the workspace too. Sets `is_on_ranks` as soon as a
 * phase is.
 */
CUresult launch_phases(struct client *client, const struct call *call, struct offer *offers,
                       size_t count, struct region workspace, bool *is_on_ranks);

handler_fn on_launch;
