/* Walks the scopes, gathering facts on the way down, and bounds each access under them. */
#include "mapa/profile/walk.h"

#include "mapa/profile/inspect.h"
#include "mapa/profile/sampling.h"
#include "mapa/profile/unroll.h"

/* How many two-way choices the guards above an access may open, and how many its address may. */
#define GUARD_CHOICES 4
#define ADDRESS_CHOICES 4

/* After the first number of steps no more cases are opened. After the second it gives up. */
#define STEPS_FOR_CASES 200000
#define MAX_STEPS 20000000

/* An index that is loose and has this many values is not bounded in any useful way. */
#define MANY_VALUES ((wide)1 << 24)

/* For the work estimate, where the data decide. */
#define GUESSED_ITERATIONS 16

/* A loop that steps by more than this is not taken to run from one loaded value to another. */
#define LONGEST_STEP 1024

static struct cases new_cases(const struct evaluator *e, int limit)
{
    return (struct cases){.limit = e->facts.steps < STEPS_FOR_CASES ? limit : 0};
}

static bool is_wild(const struct variable *variable)
{
    return (variable->flags & VARIABLE_LOOSE) &&
           variable->range.hi - variable->range.lo >= MANY_VALUES - 1;
}

static bool is_useful(const struct facts *facts, const struct form *address, struct range span,
                      uint32_t bytes)
{
    if (span.lo < 0 || span.hi + bytes > INT64_MAX)
        return false;
    for (int i = 0; i < address->count && span.hi - span.lo >= MANY_VALUES - 1; i++) {
        if (is_wild(&facts->variables.at[address->terms[i].variable]))
            return false;
    }
    return true;
}

static int bound_address(struct walk *walk, const struct access *access, struct form address)
{
    struct evaluator *e = &walk->e;
    struct range span =
        fit_window(e, &address, 64, true) ? facts_range(&e->facts, &address) : RANGE_ALL;
    if (e->facts.impossible)
        return 0;
    bool useful = is_useful(&e->facts, &address, span, access->bytes);
    return walk->visit(walk, access, useful ? &address : NULL, span);
}

/* Each interval of an inspected index is a case of its own. */
static int bound_access(struct walk *walk, const struct access *access, struct form address)
{
    struct evaluator *e = &walk->e;
    int variable, status = 0;
    const struct intervals *values = inspected_gaps(e, &address, &variable);
    if (!values)
        return bound_address(walk, access, address);
    struct form index = form_variable(variable);
    struct evaluator_mark mark = evaluator_mark(e);
    for (size_t i = 0; i < values->count && status == 0; i++) {
        facts_constrain(&e->facts, &index, (struct range){values->at[i].low, values->at[i].high});
        status = bound_address(walk, access, address);
        evaluator_rewind(e, &mark);
    }
    return status;
}

static int check_steps(struct walk *walk)
{
    if (walk->e.facts.steps > MAX_STEPS)
        return fail(walk->error, "its accesses are too many or too intricate to bound in time");
    return 0;
}

enum { TAKES_SAMPLES = 1 };

/* Returns 0 or -1. If it is told to look for them, it may stop early and return TAKES_SAMPLES. */
static int visit_cases(struct walk *walk, const struct access *access, struct cases cases,
                       bool looks_for_samples)
{
    struct evaluator *e = &walk->e;
    struct evaluator_mark mark = evaluator_mark(e);
    do {
        e->cases = cases;
        struct form address = value_of(e, access->address);
        if (looks_for_samples && takes_samples(e, access, address)) {
            evaluator_rewind(e, &mark);
            return TAKES_SAMPLES;
        }
        if (check_steps(walk) < 0 || bound_access(walk, access, address) < 0)
            return -1;
        /* What was found without a choice holds for the scope's other accesses too. */
        cases = e->cases;
        if (cases.used > 0 || e->facts.impossible)
            evaluator_rewind(e, &mark);
    } while (cases_next(&cases));
    return 0;
}

static int visit_access(struct walk *walk, const struct access *access)
{
    struct cases plain = new_cases(&walk->e, ADDRESS_CHOICES);
    int status = visit_cases(walk, access, plain, plain.limit > 0);
    if (status == TAKES_SAMPLES)
        status = visit_cases(walk, access, cases_for_samples(&walk->e, access, plain), false);
    return status;
}

static double values_of(const struct evaluator *e, int index)
{
    const struct variable *variable = &e->facts.variables.at[index];
    return is_wild(variable) ? GUESSED_ITERATIONS
                             : (double)(int64_t)(variable->range.hi - variable->range.lo + 1);
}

/* Rows that follow each other in an array share its length among them. */
static double iterations_of(struct walk *walk, int loop)
{
    struct evaluator *e = &walk->e;
    int counter = counter_of(e, loop); /* which may move the variables */
    const struct variable *variable = &e->facts.variables.at[counter];
    bool is_inner = e->profile->loops.at[loop].parent != NONE;
    walk->is_guess |= is_wild(variable) || (is_inner && (variable->flags & VARIABLE_ROUGH));
    double count = values_of(e, counter);
    if (!is_inner && count > walk->iterations)
        walk->iterations = count;
    const struct answer *starts = e->inspection->rows ? &e->inspection->rows[loop] : NULL;
    if (!starts || !starts->elements ||
        count * LONGEST_STEP < (double)(int64_t)(starts->range.hi - starts->range.lo))
        return count;
    count /= (double)starts->elements;
    return count < 1 ? 1 : count;
}

/* How often the box's threads run a scope, at most. */
static double executions(struct walk *walk, const struct scope *scope)
{
    struct evaluator *e = &walk->e;
    double count = 1;
    for (int loop = scope->loop; loop != NONE; loop = e->profile->loops.at[loop].parent)
        count *= iterations_of(walk, loop);
    for (int i = 0; i < INDEX_VARIABLES; i++)
        count *= values_of(e, i);
    return count;
}

/*
 * Which scopes are being visited. The code after a loop lies below the loop's scopes in the tree.
 * So an unrolled loop is visited once for each iteration, and once more on the way to that code.
 */
struct pass {
    int within; /* the loop that is being unrolled, or NONE: scopes outside it are left out */
    int after;  /* a loop that has been unrolled, or NONE: its scopes only give their guards */
    int choices;
};

static bool is_done(const struct walk *walk, struct pass pass, int loop)
{
    return pass.after != NONE && loop_is_within(walk->e.profile, loop, pass.after);
}

static int visit_accesses(struct walk *walk, const struct scope *scope)
{
    struct evaluator *e = &walk->e;
    const struct access *accesses = e->profile->accesses.at;
    struct evaluator_mark mark = evaluator_mark(e);
    for (int at = scope->first_access; at != NONE; at = accesses[at].next_in_scope) {
        if ((!walk->accesses || walk->accesses[at]) && visit_access(walk, &accesses[at]) < 0)
            return -1;
    }
    /* An index that might wrap here may be affine under further guards. */
    evaluator_rewind(e, &mark);
    return 0;
}

static int visit_child(struct walk *walk, int child, struct pass pass, double *work);

static int visit_case(struct walk *walk, const struct scope *scope, struct cases *cases,
                      struct pass pass, double *work)
{
    struct evaluator *e = &walk->e;
    bool is_due = !is_done(walk, pass, scope->loop);
    e->cases = *cases;
    if (scope->condition != NONE)
        assume_that(e, scope->condition, true);
    double count = is_due ? executions(walk, scope) : 0;
    *cases = e->cases;
    if (e->facts.impossible)
        return 0;
    *work = count * scope->instructions;
    if (is_due && visit_accesses(walk, scope) < 0)
        return -1;
    pass.choices -= cases->used;
    for (int at = scope->first_child; at != NONE; at = e->profile->scopes.at[at].next_sibling) {
        if (visit_child(walk, at, pass, work) < 0)
            return -1;
    }
    return 0;
}

/* Adds the work of the costliest case, since each case counts nearly all threads as its own. */
static int visit_scope(struct walk *walk, const struct scope *scope, struct pass pass, double *work)
{
    struct evaluator_mark mark = evaluator_mark(&walk->e);
    struct cases cases = new_cases(&walk->e, pass.choices);
    double most = 0;
    do {
        double part = 0;
        if (check_steps(walk) < 0 || visit_case(walk, scope, &cases, pass, &part) < 0)
            return -1;
        most = part > most ? part : most;
        evaluator_rewind(&walk->e, &mark);
    } while (cases_next(&cases));
    *work += most;
    return 0;
}

/* Once the steps run short, the remaining iterations are taken together. */
static int visit_iterations(struct walk *walk, const struct scope *header, int count, int choices,
                            double *work)
{
    struct evaluator *e = &walk->e;
    struct evaluator_mark mark = evaluator_mark(e);
    for (int first = 0, last; first < count; first = last + 1) {
        last = e->facts.steps < STEPS_FOR_CASES ? first : count - 1;
        assume_iterations(e, header->loop, (struct range){first, last});
        if (visit_scope(walk, header, (struct pass){header->loop, NONE, choices}, work) < 0)
            return -1;
        evaluator_rewind(e, &mark);
    }
    return 0;
}

/* The number of iterations to visit one by one if a scope starts a loop, or else 0. */
static int iterations_to_unroll(struct walk *walk, const struct scope *scope, struct pass pass)
{
    const struct profile *profile = walk->e.profile;
    int loop = scope->loop;
    if (loop == NONE || !profile->loops.at[loop].is_unrolled || is_done(walk, pass, loop) ||
        loop_is_within(profile, profile->scopes.at[scope->parent].loop, loop) ||
        walk->e.facts.steps >= STEPS_FOR_CASES)
        return 0;
    return count_iterations(&walk->e, loop);
}

static int visit_child(struct walk *walk, int child, struct pass pass, double *work)
{
    const struct profile *profile = walk->e.profile;
    const struct scope *scope = &profile->scopes.at[child];
    if ((walk->scopes && !walk->scopes[child]) ||
        (pass.within != NONE && !loop_is_within(profile, scope->loop, pass.within)))
        return 0;
    int count = iterations_to_unroll(walk, scope, pass);
    if (count > 0) {
        if (visit_iterations(walk, scope, count, pass.choices, work) < 0)
            return -1;
        pass.after = scope->loop;
    }
    return is_done(walk, pass, scope->common_loop) ? 0 : visit_scope(walk, scope, pass, work);
}

int walk_box(struct walk *walk, const struct subject *subject, const struct inspection *inspection)
{
    evaluator_init(&walk->e, subject, inspection);
    int status = visit_scope(walk, &subject->profile->scopes.at[0],
                             (struct pass){NONE, NONE, GUARD_CHOICES}, &walk->work);
    walk->steps = walk->e.facts.steps;
    evaluator_release(&walk->e);
    return status;
}
