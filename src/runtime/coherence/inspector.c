#include "runtime/coherence/inspector.h"

#include <math.h>

#include "runtime/coherence/host.h"
#include "runtime/coherence/inquiry.h"

/* Each round can follow one more level of indices. */
enum { ROUNDS = 4, PAUSE_MAX = 1024 };

/* An inspected split must touch less than this part of what the plain one does. */
static const double USEFUL = 0.9;

/*
 * Or less than the first part of one array, and so save the second part of all its bytes. A sparse
 * matrix dwarfs its vector, but only the vector moves, and a link is far slower than memory.
 */
static const double USEFUL_IN_ARRAY = 0.75, SAVING_LEAST = 0.005;

/* Following rewrites may cost so many cuts more than it has saved. */
static const double DEBT_MOST = 2;

void ledger_clear(struct ledger *ledger)
{
    evidence_clear(&ledger->watched);
    *ledger = (struct ledger){0};
}

/* A clock that stands still while the inspector waits for the ranks' earlier work. */
static double busy_seconds(const struct coherence *coherence)
{
    return clock_seconds() - coherence->waited;
}

static struct split *narrow(const struct cutter *cutter, const struct split_request *request,
                            struct inquiry *inquiry)
{
    struct coherence *coherence = inquiry->coherence;
    struct split *split = NULL;
    if (!coherence->home_may_write)
        host_yield(coherence, &request->whole->demand);
    for (int round = 0; round < ROUNDS && inquiry_learn(inquiry); round++) {
        split_destroy(split);
        split = cutter->cut(cutter, request, NULL);
    }
    findings_keep(coherence, &request->whole->demand);
    return split;
}

/* For each rank that has work, so that a launch which stays whole does not look frugal. */
static double bytes_touched(const struct split *split)
{
    double bytes = 0;
    VEC_EACH (use, split->uses)
        bytes += (double)region_bytes(use->region);
    return (bytes + (double)split->conflicts.bytes) / split->ranks;
}

static bool is_useful(const struct split *narrowed, const struct split *plain)
{
    double touched = bytes_touched(plain), saved = touched - bytes_touched(narrowed);
    if (saved > (1 - USEFUL) * touched)
        return true;
    VEC_EACH (claim, plain->demand.claims) {
        double before = claim_bytes(claim) / plain->ranks;
        double after =
            claim_bytes(demand_claim(&narrowed->demand, claim->allocation)) / narrowed->ranks;
        if (after < USEFUL_IN_ARRAY * before &&
            fmin(saved, before - after) > SAVING_LEAST * touched)
            return true;
    }
    return false;
}

/* It is never more than the launch takes, so that inspecting cannot cost more than that either. */
static double saving_of(const struct coherence *coherence, const struct cutter *cutter,
                        const struct split *narrowed, const struct split *plain)
{
    if (!plain || coherence->is_oversubscribed)
        return INFINITY;
    return fmin(cutter->seconds, cost_of_bytes(coherence->machine, narrowed->ranks,
                                               bytes_touched(plain) - bytes_touched(narrowed)));
}

struct split *inspector_cut(struct coherence *coherence, const struct cutter *cutter,
                            struct split_request request, struct inspections *inspections,
                            struct evidence *evidence, struct ledger *ledger, struct error *error)
{
    double start = busy_seconds(coherence);
    struct inquiry inquiry =
        inquiry_start(coherence, evidence, &request.whole->uses, &request.whole->demand);
    inquiry.is_mute = true;
    inquiry.pads = ledger->pads;
    ledger->is_waived &= !coherence->is_oversubscribed;
    request.inspector = inspections->paused || ledger->is_waived ? NULL : &inquiry.inspector;
    inspections->paused -= inspections->paused != 0;
    struct split *plain = cutter->cut(cutter, &request, error);
    bool has_questions = inquiry.open.count;
    struct split *narrowed = has_questions ? narrow(cutter, &request, &inquiry) : NULL;
    inquiry_end(&inquiry);
    if (!has_questions)
        return plain;

    if (narrowed && (!plain || is_useful(narrowed, plain))) {
        ledger->cost = busy_seconds(coherence) - start;
        ledger->saving = saving_of(coherence, cutter, narrowed, plain);
        split_destroy(plain);
        inspections->pause = 0;
        return narrowed;
    }
    split_destroy(narrowed);
    evidence_clear(evidence);
    /* A failed guess proves nothing, so the launch is inspected again before it runs. */
    evidence->is_guess = coherence->home_may_write;
    if (!evidence->is_guess)
        inspections->paused = inspections->pause =
            inspections->pause < PAUSE_MAX ? 2 * inspections->pause + 1 : PAUSE_MAX;
    return plain;
}

static void waive(struct ledger *ledger, const struct evidence *evidence)
{
    log_debug("indices change too often to be worth %.3g s of inspecting, which saves %.3g s",
              ledger->cost, ledger->saving);
    evidence_clear(&ledger->watched);
    VEC_EACH (witness, evidence->witnesses)
        VEC_PUSH(ledger->watched.witnesses, *witness);
    ledger->is_waived = true;
    ledger->forgone = 0;
}

/* Returns false once the lists have stayed the same for as long as would have repaid a cut. */
static bool stays_waived(const struct coherence *coherence, struct ledger *ledger)
{
    struct evidence *watched = &ledger->watched;
    ledger->forgone = evidence_holds(coherence, watched) ? ledger->forgone + ledger->saving : 0;
    watched->era = coherence->era;
    VEC_EACH (witness, watched->witnesses) {
        const struct allocation *now = directory_find(&coherence->directory, witness->address);
        witness->version = now ? now->version : 0;
    }
    ledger->is_waived = ledger->forgone <= ledger->cost;
    return ledger->is_waived;
}

bool inspector_review(struct coherence *coherence, const struct split *whole,
                      struct evidence *evidence, struct ledger *ledger)
{
    bool holds = evidence_holds(coherence, evidence);
    if (ledger->is_waived)
        return stays_waived(coherence, ledger) && holds;
    if (!holds && !evidence->is_guess && ledger->debt > DEBT_MOST * ledger->cost) {
        waive(ledger, evidence);
        return false;
    }
    if (!holds) {
        bool was_guess = evidence->is_guess;
        double start = busy_seconds(coherence);
        holds = evidence_renew(coherence, evidence);
        findings_keep(coherence, &whole->demand);
        ledger->pads |= !holds && !was_guess;
        if (!was_guess)
            ledger->debt += busy_seconds(coherence) - start + (holds ? 0 : ledger->cost);
    }
    ledger->debt = fmax(ledger->debt - ledger->saving, 0);
    return holds;
}

bool inspector_foresee_rewrites(const struct evidence *evidence, struct ledger *ledger)
{
    if (ledger->cost <= ledger->saving)
        return false;
    waive(ledger, evidence);
    return true;
}
