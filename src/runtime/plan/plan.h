/*
 * The planner: from what each rank may touch, and the directory, to transfers and the directory's
 * next state. It does no I/O. A demand or a plan is void once an allocation
 * within the reach of its uses is made or freed.
 */
#pragma once

#include "runtime/plan/directory.h"
#include "runtime/plan/overlay.h"

struct claim {
    struct allocation *allocation;
    use_list uses;
    bool writes;
    bool has_replicas; /* some of its reads stand for a write that all holders make alike */
};

/* Uses, sorted into a claim on each allocation. Starts as all zeros. */
struct demand {
    VEC(struct claim) claims;
};

struct change {
    struct allocation *allocation;
    struct layout *before, *after;
    bool writes;
    uint64_t bytes;        /* of it that go between ranks */
    struct region written; /* a span that covers its writes, or all zeros */
};

struct plan {
    VEC(struct change) changes;
    transfer_list transfers;    /* by phase, sender, receiver and address */
    uint64_t bytes, host_bytes; /* between ranks, and between the host and a GPU */
    struct moves moves;         /* what the transfers were made from, if it has multicasts */
};

/* Bytes that belong to no allocation are left out. */
void demand_add(struct demand *demand, const struct directory *directory, struct use use);

/* The same, for the part of the use that lies in one allocation. */
void demand_add_to(struct demand *demand, struct allocation *allocation, struct use use);

/* Adds all of another demand's uses. */
void demand_join(struct demand *demand, const struct demand *other);

/* Asks for a whole allocation to be with one holder alone. Planning such demands never fails. */
void demand_all(struct demand *demand, struct allocation *allocation, unsigned holder);

/* The demand's claim on an allocation, or NULL. */
const struct claim *demand_claim(const struct demand *demand, const struct allocation *allocation);

/* The sum of its uses' bytes, even where they overlap. The claim may be NULL. */
double claim_bytes(const struct claim *claim);

/* The part of its allocation that those uses span. Returns false if there is none. */
bool claim_span(const struct claim *claim, enum which_uses which, struct region *span);

/* All its uses. The caller frees the list. */
use_list demand_uses(const struct demand *demand);

/* Fills the gaps between rows. A demand of one holder can then always be planned. */
void demand_coarsen(struct demand *demand);

void demand_clear(struct demand *demand);

/* Whether the demand could be planned if everything were at home. */
int demand_check(const struct demand *demand, struct error *error);

/* A plan that has only its moves and its changes, which is enough to tell how much it moves. */
struct plan *plan_draft(const struct demand *demand, struct error *error);

/* The first is for ranks on one node. The second takes `nodes` as plan_relay does. */
struct plan *plan_make(const struct demand *demand, struct error *error);
struct plan *plan_make_across(const struct demand *demand, const uint32_t *nodes,
                              struct error *error);
void plan_destroy(struct plan *plan);

/* Sorts, joins and counts the transfers, after they were changed. */
void plan_order(struct plan *plan);

/* Whether the allocations are as they were when the plan was made, so that it holds again. */
bool plan_fits(struct plan *plan);

/* Counts bytes at an address that go between ranks without a transfer, as in a merge. */
void plan_count_bytes(struct plan *plan, uint64_t address, uint64_t bytes);

void plan_commit(const struct plan *plan, struct directory *directory);
