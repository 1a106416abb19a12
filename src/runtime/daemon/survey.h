/* What the job's GPUs and links can do. */
#pragma once

#include "runtime/channel/guest.h"
#include "runtime/executor/ranks.h"
#include "runtime/plan/cost.h"

/* From the ranks' infos alone, with typical speeds for the links. It fills and points to `nodes`.
 */
struct machine survey_ranks(const struct ranks *ranks, uint32_t *nodes);

/* The link that is tried for a rank: to the first rank of its node, or from there to rank 0. */
struct tried_link {
    unsigned other;
    enum link_class class;
};

struct tried_link survey_link_of(const struct ranks *ranks, const struct machine *machine,
                                 unsigned rank);

/* Leaves the speed as it is if there is no memory for the trial. The heap must be empty. */
void survey_link(struct ranks *ranks, unsigned from, unsigned to, struct link_speed *speed);

/* Times transfers over each kind of link. The heap must be empty. */
void survey_links(struct machine *machine, struct ranks *ranks);

/* Times one direction of a link between the trial's ends, and compares what arrives. The heap must
 * be empty. */
void survey_try_link(struct ranks *ranks, struct link_trial *trial);
