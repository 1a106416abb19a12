/* The footprint of a box: a touch for each access, by its bounds or else by its pointer. */
#include "mapa/profile/footprint.h"

#include "mapa/profile/inspect.h"
#include "mapa/profile/obstruction.h"
#include "mapa/profile/overwrite.h"
#include "mapa/profile/touches.h"
#include "mapa/profile/walk.h"

/* No memory is ever mapped below this address. */
#define NULL_PAGE 4096

#define FAR_BELOW_ZERO (-65536)

/*
 * Takes the launch's number out of an address and its span, and returns its factor. Returns 0 and
 * leaves both alone unless the rest is narrower, and stays a valid address in every launch.
 */
static int64_t make_sliding(struct evaluator *e, struct form *address, struct range *span,
                            uint32_t bytes)
{
    struct form rest = *address;
    int64_t slide = take_slide(&rest);
    if (!slide)
        return 0;
    struct range first = facts_range(&e->facts, &rest);
    if (first.hi - first.lo >= span->hi - span->lo ||
        !range_within(swept_range(e->series, first, slide), (struct range){0, INT64_MAX - bytes}))
        return 0;
    *address = rest;
    *span = first;
    return slide;
}

/*
 * A rare case of an access, such as a[i - 1] behind a guard on data, may seem to reach where no
 * correct program goes. Leaves out such addresses, and returns false if none are left.
 */
static bool keep_valid(struct evaluator *e, const struct access *access, struct region heap,
                       struct range *span)
{
    struct range valid = {heap.start, (wide)heap.start + heap.length - access->bytes};
    uint64_t pointer;
    int64_t slide;
    if (!heap.length || range_within(*span, valid))
        return true;
    if (span->hi < NULL_PAGE)
        return false;
    if (find_pointer(e, access->address, &pointer, &slide) && !slide && region_has(heap, pointer))
        *span = range_meet(*span, valid);
    return span->lo <= span->hi;
}

static void add_bounded(struct evaluator *e, const struct sink *sink, const struct access *access,
                        struct form address, struct range span, struct touch touch)
{
    touch.slide = make_sliding(e, &address, &span, access->bytes);
    if (!touch.slide && !keep_valid(e, access, sink->footprint->heap, &span))
        return;
    show_remainders(e, &address);
    touches_add(sink, &e->facts, &address, span, access->bytes, touch);
}

/* What is left of any signed number after a division is no bound: half of it is before the array.
 */
static bool is_barely_bounded(const struct facts *facts, const struct form *address)
{
    for (int i = 0; i < address->count; i++) {
        const struct variable *variable = &facts->variables.at[address->terms[i].variable];
        if ((variable->flags & VARIABLE_LOOSE) && variable->range.lo <= FAR_BELOW_ZERO)
            return true;
    }
    return false;
}

static int add_touches(struct walk *walk, const struct access *access, const struct form *address,
                       struct range span)
{
    struct evaluator *e = &walk->e;
    struct touch touch = {.kind = access->write ? TOUCH_WRITE : TOUCH_READ, .style = access->style};
    uint64_t pointer;
    if ((!address || is_barely_bounded(&e->facts, address)) &&
        find_pointer(e, access->address, &pointer, &touch.slide)) {
        touch.region = region_span(pointer, 1);
        touch.anywhere = true;
        touches_merge(walk->context, touch);
    } else if (address) {
        add_bounded(e, walk->context, access, *address, span, touch);
    } else if (!e->facts.impossible) {
        return fail(walk->error,
                    "the %s at %s has no known bounds, and no single pointer argument that it "
                    "is an offset from",
                    access->write ? "write" : "read", access->source);
    }
    return 0;
}

static bool has_atomics(const struct profile *profile)
{
    VEC_EACH (access, profile->accesses) {
        if (access->write && access->style.op != WRITE_STORE)
            return true;
    }
    return false;
}

static int check_launch(const struct profile *profile, const struct launch *launch,
                        const struct box *box, struct error *error)
{
    if (!profile_has_footprint(profile))
        return fail(error, "%s", profile->reason);
    if (launch->args_size < profile_argument_bytes(profile))
        return fail(error, "the launch has %u bytes of arguments, and the kernel takes %u",
                    launch->args_size, profile_argument_bytes(profile));
    for (int axis = 0; axis < 3; axis++) {
        if ((uint64_t)box->first[axis] + box->count[axis] > launch->grid[axis])
            return fail(error, "the box of blocks reaches outside the grid");
    }
    return 0;
}

static int check_obstruction(const struct subject *subject, struct obstruction obstruction,
                             struct error *error)
{
    if (obstruction.unknown)
        return fail(error, "%s", obstruction.unknown);
    for (int axis = 0; axis < 3 && obstruction.reason && !subject->profile->cooperates; axis++) {
        if (subject->box->count[axis] != subject->launch->grid[axis])
            return fail(error, "%s", obstruction.reason);
    }
    return 0;
}

int footprint_evaluate(const struct profile *profile, const struct launch *launch,
                       const struct box *box, struct footprint *footprint, struct error *error)
{
    footprint->touches.count = 0;
    footprint->work = 0;
    static const struct series one_launch = {.length = 1};
    struct subject subject = {profile, launch, footprint->series ? footprint->series : &one_launch,
                              box};
    if (check_launch(profile, launch, box, error) < 0 ||
        check_series(subject.series, launch, error) < 0)
        return -1;
    struct obstruction obstruction = obstruction_find(profile, launch, subject.series);
    if (check_obstruction(&subject, obstruction, error) < 0)
        return -1;
    struct inspection inspection = {0};
    if (footprint->inspector && !obstruction.reason)
        inspect(&inspection, &subject, footprint->inspector);
    struct footprint reads = {0};
    struct sink sink = {
        footprint, .keeps_reads = has_atomics(profile),
        .reads = profile->certain_stores.count && !footprint->skips_overwrites ? &reads : NULL};
    struct walk walk = {.visit = add_touches, .context = &sink, .error = error};
    int status = walk_box(&walk, &subject, &inspection);
    footprint->work = walk.work;
    footprint->iterations = walk.iterations;
    footprint->steps = walk.steps;
    if (status == 0 && sink.reads && !obstruction.may_wait)
        mark_overwrites(footprint, &reads, &subject);
    touches_simplify(&(struct sink){footprint, .keeps_reads = sink.keeps_reads});
    VEC_FREE(reads.touches);
    footprint->is_guess = walk.is_guess;
    inspection_release(&inspection);
    return status;
}
