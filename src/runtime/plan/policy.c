#include "runtime/plan/policy.h"

static const double SPLIT_OVERHEAD = 30e-6;

/* Between a GPU and its host, as over PCIe. */
static const struct link_speed HOST_LINK = {20e-6, 20e9};

/* The part of its past gains, real or forgone, that a spell may put at risk. */
static const double STAKE = 1.0 / 16;

/* The wait for a launch may come so many launches later. */
enum { LAUNCHES_IN_FLIGHT = 64 };

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static double time_over(struct link_speed link, double bytes)
{
    return bytes > 0 ? link.latency + bytes / link.rate : 0;
}

double policy_estimate(const struct machine *machine, const struct split *split)
{
    return larger(split->work / machine->instructions, split_bytes(split) / machine->memory);
}

double policy_gain(const struct machine *machine, const struct split *split, double threads,
                   double home)
{
    double share = machine->takes_turns ? 1 : larger(split->share, machine->threads / threads);
    double merging =
        time_over(machine->nodes[split->boxes.count - 1] ? machine->far : machine->near,
                  (double)split->contests.busiest);
    return home * larger(1 - share, 0) - SPLIT_OVERHEAD - machine->near.latency - merging;
}

/* Starts as all zeros. */
struct load {
    double sent[RANKS_MAX], received[RANKS_MAX], busiest;
};

static void add_load(struct load *load, unsigned from, unsigned to, double bytes)
{
    load->busiest = larger(load->busiest, load->sent[from] += bytes);
    load->busiest = larger(load->busiest, load->received[to] += bytes);
}

double policy_cost(const struct machine *machine, const struct plan *plan)
{
    if (!plan->transfers.count)
        return 0;
    struct load near = {0}, far = {0};
    VEC_EACH (transfer, plan->transfers) {
        if (transfer->from == ZEROS)
            continue;
        unsigned from = rank_of(transfer->from), to = rank_of(transfer->to);
        double bytes = (double)region_bytes(transfer->region);
        if (machine->nodes[from] != machine->nodes[to])
            add_load(&far, machine->nodes[from], machine->nodes[to], bytes);
        else if (from != to)
            add_load(&near, from, to, bytes);
    }
    double network = time_over(machine->far, far.busiest);
    return larger(network, time_over(machine->near, near.busiest)) +
           time_over(HOST_LINK, (double)plan->host_bytes);
}

double policy_busiest(const struct plan *plan)
{
    struct load load = {0};
    VEC_EACH (transfer, plan->transfers) {
        if (transfer->from < HOST && transfer->to < HOST)
            add_load(&load, transfer->from, transfer->to, (double)region_bytes(transfer->region));
    }
    return load.busiest;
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

void policy_grant(struct policy *policy, double cost)
{
    policy->allowance += cost;
    policy->balance += cost;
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

void policy_credit(struct policy *policy, double home)
{
    policy->asked = 0;
    policy->longest = larger(policy->longest, home);
    double least = -LAUNCHES_IN_FLIGHT * policy->longest;
    if (policy->delay > least)
        policy->delay = larger(policy->delay - home, least);
}

bool policy_charge(struct policy *policy, double seconds)
{
    policy->delay += seconds;
    if (!policy->in_spell || policy->delay <= policy->allowance)
        return true;
    policy->spent = policy->earned + policy->delay;
    policy_end_spell(policy);
    return false;
}

void policy_excuse(struct policy *policy, double seconds)
{
    policy->delay -= seconds;
}

bool policy_gathers(struct policy *policy, double seconds, double cost)
{
    policy->asked += seconds;
    return policy->asked >= larger(2 * cost, STAKE * policy->longest);
}

void policy_end_spell(struct policy *policy)
{
    policy->asked = 0;
    if (!policy->in_spell)
        return;
    policy->in_spell = false;
    if (policy->earned >= policy->spent)
        policy->losses = 0;
    else if (policy->losses < 16)
        policy->losses++;
}
