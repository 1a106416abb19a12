/*
 * Decides on which ranks an operation runs. A launch that outweighs those before it *leads*: it is
 * split evenly, and its ranks become the owners of its allocations. All others follow the owners.
 */
#pragma once

#include "runtime/operations/operation.h"
#include "runtime/plan/shares.h"

struct placer {
    struct coherence *coherence;
    const struct machine *machine;
    const struct settings *settings;
    struct shares shares;
    unsigned width;  /* so many of the ranks get work */
    bool is_greedy;  /* each launch takes what is fastest for itself, even against the owners */
    bool is_grouped; /* the owners give whole launches to each rank; see steps/groups.h */
    bool is_rounded; /* see split_request's `rounds_borders` */

    /* For tests. A seed that is not 0 takes the choices that the cost model would. */
    uint64_t seed;
    bool ignores_times; /* so that the machine's load changes neither placements nor shares */

    struct allocation *scratch; /* the latest for stages, or NULL */
    struct memo *memo;          /* or NULL */

    /* It ticks whenever owners change. Placements from before `restarted` are void. */
    uint64_t clock, restarted;
};

void placer_start(struct placer *placer, struct coherence *coherence, const struct ranks *ranks,
                  const struct machine *machine, const struct settings *settings);

/* Forgets all owners and placements. */
void placer_restart(struct placer *placer, unsigned width);

/* The ranks that operations are placed on. A prediction puts others in their place for a while. */
struct placer_ranks {
    const struct machine *machine;
    struct shares shares;
};

struct placer_ranks placer_ranks_of(const struct placer *placer);
void placer_set_ranks(struct placer *placer, const struct placer_ranks *ranks);

/* Changes an allocation's owners, which may be NULL. Placements that followed the old ones are
 * void. */
void placer_set_owners(struct placer *placer, struct allocation *allocation, struct layout *owners,
                       double weight);

/* How to evaluate a launch. `series` is storage for the request to point to. */
struct series_storage {
    struct series series;
    struct advance advances[ADVANCES_MAX];
};
struct split_request placer_request(const struct placer *placer, const struct operation *operation,
                                    struct series_storage *storage);

/*
 * Brings up to date what the operation touches as a whole, and whether it has an obstacle. The
 * program may be at work meanwhile, so the pointers that a launch loads are only guessed.
 */
void placer_survey(struct placer *placer, struct operation *operation);

/*
 * For a launch that loads pointers and is to run now. All earlier work at home must be over. The
 * first says whether its survey is still right, and the second makes a new one.
 */
bool placer_confirm_survey(struct placer *placer, struct operation *operation);
void placer_survey_anew(struct placer *placer, struct operation *operation);

/* The time at home of a surveyed operation, as well as that is known. */
double placer_seconds(const struct placer *placer, const struct operation *operation);

/* What a placed launch takes on its busiest rank. */
double placer_seconds_on_rank(const struct placer *placer, const struct operation *operation);

/* Whether it is a launch for which placer_seconds has no measurement to go by. */
bool placer_is_untimed(const struct operation *operation);

/* Whether a surveyed operation was placed, and no owners that matter to it have changed since. */
bool placer_still_holds(const struct placer *placer, struct operation *operation);

/* Places a surveyed launch that has no obstacle. For a copy, it only voids the plans. */
void placer_place(struct placer *placer, struct operation *operation);

/* Places it whole on rank 0, which has memory for everything unless it is oversubscribed. */
void placer_retreat(struct placer *placer, struct operation *operation, const char *reason);
