/* What the job's GPUs and links can do. */
#pragma once

#include "runtime/plan/policy.h"
#include "runtime/transport/wireup.h"

/* From the cards alone, with typical speeds for the links. */
struct machine survey_cards(const struct card *cards, unsigned ranks);

/* Times transfers over each kind of link. The heap must be empty. */
void survey_links(struct machine *machine, unsigned ranks);

/* Whether a lower rank has the same GPU. */
bool survey_shares_gpu(const struct card *cards, unsigned rank);
