#include "runtime/plan/policy.h"

static const double SPLIT_OVERHEAD = 30e-6, EXCHANGE_LATENCY = 40e-6;

/* The part of its past gains, real or forgone, that a spell may put at risk. */
static const double STAKE = 1.0 / 16;

static double larger(double a, double b)
{
    return a > b ? a : b;
}

double policy_estimate(const struct machine *machine, const struct split *split)
{
    return larger(split->work / machine->instructions, split_bytes(split) / machine->memory);
}

double policy_gain(const struct machine *machine, const struct split *split, double threads,
                   double home)
{
    double share = machine->takes_turns ? 1 : larger(split->share, machine->threads / threads);
    double merging = split->contests.bytes
                         ? EXCHANGE_LATENCY + (double)split->contests.busiest / machine->link
                         : 0;
    return home * larger(1 - share, 0) - SPLIT_OVERHEAD - merging;
}

double policy_cost(const struct machine *machine, const struct plan *plan)
{
    if (!plan->transfers.count)
        return 0;
    double sent[RANKS_MAX] = {0}, received[RANKS_MAX] = {0}, busiest = 0;
    VEC_EACH (transfer, plan->transfers) {
        if (transfer->from == ZEROS)
            continue;
        double bytes = (double)region_bytes(transfer->region);
        busiest = larger(busiest, sent[rank_of(transfer->from)] += bytes);
        busiest = larger(busiest, received[rank_of(transfer->to)] += bytes);
    }
    return EXCHANGE_LATENCY + busiest / machine->link;
}

bool policy_accepts(struct policy *policy, double gain, double cost, double home_cost,
                    unsigned *skips)
{
    if (policy->in_spell) {
        if (gain - cost >= -home_cost || (gain > 0 && policy->balance + gain >= cost))
            return true;
        *skips = 0;
        return false;
    }
    if (gain <= 0)
        return false;

    double lacking = cost * (double)((uint64_t)1 << 2 * policy->losses) - policy->forgone - gain;
    if (lacking <= 0) {
        double allowance = cost + larger(2 * cost, STAKE * policy->forgone);
        *policy = (struct policy){0, policy->losses, true, allowance, allowance};
        return true;
    }
    if (*skips > lacking / gain)
        *skips = (unsigned)(lacking / gain);
    policy->forgone += gain * (1 + *skips);
    return false;
}

bool policy_book(struct policy *policy, double gain, double cost)
{
    if (!policy->in_spell)
        return true;
    policy->earned += gain;
    policy->spent += cost;
    policy->balance += gain - cost;
    double ceiling = policy->allowance + STAKE * larger(policy->earned - policy->spent, 0);
    if (policy->balance > ceiling)
        policy->balance = ceiling;
    if (policy->balance < 0)
        policy_end_spell(policy);
    return policy->in_spell;
}

void policy_end_spell(struct policy *policy)
{
    if (!policy->in_spell)
        return;
    policy->in_spell = false;
    if (policy->earned >= policy->spent)
        policy->losses = 0;
    else if (policy->losses < 16)
        policy->losses++;
}
