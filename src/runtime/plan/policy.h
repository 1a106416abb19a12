/*
 * Decides, for --split=auto, whether a launch that is safe to split is worth splitting. All times
 * are in seconds.
 *
 * One launch rarely repays spreading its data. So work stays at home until the gain forgone there
 * would have paid for the move. A spell of split work then starts with an allowance, earns its
 * gains and pays for its transfers, and ends when it is broke. Each spell that ends in a loss makes
 * the next wait four times as long, so wrong guesses cost a shrinking part of the run.
 *
 * The clock has the last word: a spell also ends when the program has really waited longer for its
 * launches than they were measured to take at home.
 */
#pragma once

#include "runtime/plan/split.h"

struct link_speed {
    double latency; /* of one exchange, in seconds */
    double rate;    /* bytes per second */
};

struct machine {
    double instructions;    /* per second, at home */
    double memory;          /* bytes per second, likewise */
    double threads;         /* with fewer, a rank is not full and gets no faster */
    struct link_speed near; /* what a rank can send or receive within its node */
    struct link_speed far;  /* and a node, to or from others */
    const uint32_t *nodes;  /* by rank: the first rank of its node */
    bool takes_turns;       /* some ranks share a GPU, and do not run at once */
    double first;           /* seconds to load a kernel on the ranks, and to map its memory */
};

/* Starts as all zeros. */
struct policy {
    double forgone;
    unsigned losses;
    bool in_spell;
    double allowance, balance; /* the spell may spend the balance, which starts as the allowance */
    double earned, spent;
    double delay, longest; /* real time lost, and the longest launch at home */
    double asked;          /* lost in asking, since the last split launch */
};

/* How long the whole launch takes at home, going by peak rates. */
double policy_estimate(const struct machine *machine, const struct split *split);

/* What the split saves of `home` seconds, with its merges but without its transfers. */
double policy_gain(const struct machine *machine, const struct split *split, double threads,
                   double home);

/* How long a plan's transfers take. */
double policy_cost(const struct machine *machine, const struct plan *plan);

/* The most bytes that one rank sends or receives in a plan. */
double policy_busiest(const struct plan *plan);

/* Lets a spell spend so much more, on a move that was judged elsewhere. */
void policy_grant(struct policy *policy, double cost);

/*
 * Whether to split a launch that would gain `gain` and cost `cost`, where running it at home would
 * cost `home_cost`. If not, `skips` becomes how many more like it should stay home unasked, at most
 * the number it held.
 */
bool policy_accepts(struct policy *policy, double gain, double cost, double home_cost,
                    unsigned *skips);

/* Books work that was done. Returns false if that ends a spell. */
bool policy_book(struct policy *policy, double gain, double cost);

/* A launch was split that takes at most so long at home. */
void policy_credit(struct policy *policy, double home);

/* The program has really waited so long. Returns false if that ends a spell. */
bool policy_charge(struct policy *policy, double seconds);

/* The same, for what happens only once. Other ranks may take as long again. */
void policy_excuse(struct policy *policy, double seconds);

/*
 * While any data is spread, the program must ask before each launch at home. Books `seconds` of
 * that, and returns true once it has lost what bringing all data home would `cost`, and spreading
 * it again.
 */
bool policy_gathers(struct policy *policy, double seconds, double cost);

/* Says that everything is at home again. */
void policy_end_spell(struct policy *policy);
