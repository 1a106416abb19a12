#include "runtime/operations/placement.h"

#include <math.h>

#include "mapa/profile/obstruction.h"
#include "runtime/operations/staging.h"
#include "runtime/operations/stand_ins.h"
#include "runtime/plan/follow.h"
#include "runtime/plan/owners.h"

/* A launch takes the lead from one that is so many times shorter. */
static const double OUTWEIGHS = 2;

/* Under --split=auto a launch leads only if an even split takes under this part of its time. */
static const double WORTH_SPLITTING = 0.9;

/* A shorter launch with two pointers into an allocation may only copy one face to another. */
static const double ARENA_SECONDS = 200e-6;

/* Between the program's pageable memory and a GPU. */
static const struct link_speed PAGEABLE = {10e-6, 8e9};

void placer_start(struct placer *placer, struct coherence *coherence, const struct ranks *ranks,
                  const struct machine *machine, const struct settings *settings)
{
    *placer = (struct placer){coherence, machine, settings, .width = ranks->count};
    double speeds[RANKS_MAX];
    for (unsigned rank = 0; rank < ranks->count; rank++)
        speeds[rank] = ranks->infos[rank].instructions;
    shares_start(&placer->shares, speeds, ranks->count);
}

void placer_set_owners(struct placer *placer, struct allocation *allocation, struct layout *owners,
                       double weight)
{
    allocation->owners_weight = owners ? weight : 0;
    if (owners && allocation->owners ? layout_equal(owners, allocation->owners)
                                     : owners == allocation->owners)
        return;
    layout_release(allocation->owners);
    allocation->owners = owners ? layout_retain(owners) : NULL;
    allocation->owners_date = ++placer->clock;
}

void placer_restart(struct placer *placer, unsigned width)
{
    DIRECTORY_EACH (allocation, coherence_directory(placer->coherence), 0, UINT64_MAX)
        placer_set_owners(placer, allocation, NULL, 0);
    placer->width = width;
    placer->is_grouped = false;
    placer->restarted = ++placer->clock;
}

struct placer_ranks placer_ranks_of(const struct placer *placer)
{
    return (struct placer_ranks){placer->machine, placer->shares};
}

void placer_set_ranks(struct placer *placer, const struct placer_ranks *ranks)
{
    placer->machine = ranks->machine;
    placer->shares = ranks->shares;
    coherence_plan_for(placer->coherence, ranks->machine, ranks->shares.ranks);
    placer_restart(placer, ranks->shares.ranks);
}

static const struct profile *profile_of(const struct operation *operation)
{
    const struct profile *resolved = operation->pointers.profile;
    return resolved ? resolved : operation->kernel->analysis.profile;
}

struct split_request placer_request(const struct placer *placer, const struct operation *operation,
                                    struct series_storage *storage)
{
    const struct key_series *series = &operation->series;
    const struct kernel *kernel = operation->kernel;
    const struct kernel *original = operation->parent ? operation->parent->kernel : kernel;
    storage->series = (struct series){storage->advances, 0, series->length};
    for (uint32_t i = 0; i < series->count; i++) {
        struct advance advance = key_advance_in_arguments(series->advances[i], original->signature);
        int64_t offset =
            stage_offset(original->analysis.profile, kernel->analysis.profile, advance.offset);
        if (offset >= 0)
            storage->advances[storage->series.count++] =
                (struct advance){(uint32_t)offset, advance.size, advance.step};
    }
    return (struct split_request){
        profile_of(operation), &operation->launch, coherence_directory(placer->coherence),
        coherence_is_oversubscribed(placer->coherence) ? placer->shares.ranks : placer->width,
        placer->settings->exact_sums, placer->shares.speeds,
        .series = storage->series.count ? &storage->series : NULL, .whole = operation->whole,
        /* Profiles with their pointers filled in are freed while the memo lives. */
        .memo = operation_loads_pointers(operation) ? NULL : placer->memo,
        .rounds_borders = placer->is_rounded};
}

static bool claims_exported(const struct demand *demand)
{
    VEC_EACH (claim, demand->claims) {
        if (coherence_is_exported(claim->allocation))
            return true;
    }
    return false;
}

static void note_obstruction(const struct split_request *request, struct operation *operation)
{
    struct obstruction found = obstruction_find(request->profile, request->launch, request->series);
    if (!found.reason)
        return;
    operation->kernel->obstruction = operation->obstruction = found.reason;
    if (found.may_wait && !operation->obstacle)
        operation->obstacle = xstrdup(found.reason);
}

static void survey_launch(const struct placer *placer, struct operation *operation)
{
    struct series_storage storage;
    struct split_request request = placer_request(placer, operation, &storage);
    struct error error;
    struct split *whole =
        operation->kernel->signature->loads_pointers
            ? pointers_survey(placer->coherence, request, &operation->pointers, &error)
            : split_whole(&request, HOME, &error);
    if (!whole) {
        operation->obstacle = xstrdup(error.text);
        return;
    }
    request.profile = profile_of(operation);
    VEC_EACH (use, whole->uses)
        VEC_PUSH(operation->reach, *use);
    if (whole->leaves_heap || !stand_ins_suffice(&request)) {
        operation->obstacle = xstrdup(
            reason_text(whole->leaves_heap ? REASON_FOREIGN_MEMORY : REASON_BEYOND_HOST_MEMORY));
        /* Where it points to no allocation, there may be one later. */
        VEC_PUSH(operation->reach, (struct use){region_span(0, UINT64_MAX)});
        split_destroy(whole);
        return;
    }
    operation->whole = whole;
    if (claims_exported(&whole->demand))
        operation->obstacle = xstrdup(reason_text(REASON_EXPORTED_MEMORY));
    note_obstruction(&request, operation);
}

static void survey_copy(struct operation *operation)
{
    const struct copy *copy = &operation->copy;
    if (copy->kind != COPY_DOWNLOAD)
        VEC_PUSH(operation->reach, (struct use){copy_cover(copy, copy->to), TOUCH_WRITE});
    if (copy->kind == COPY_DOWNLOAD || copy->kind == COPY_WITHIN)
        VEC_PUSH(operation->reach, (struct use){copy_cover(copy, copy->from), TOUCH_READ});
}

static void survey(struct placer *placer, struct operation *operation)
{
    operation_drop_survey(operation);
    operation->is_surveyed = true;
    coherence_still_holds(placer->coherence, &operation->stamp, NULL);
    if (operation->kind == OPERATION_LAUNCH)
        survey_launch(placer, operation);
    else
        survey_copy(operation);
}

/* A launch whose pointers could not be followed is tried again each time. */
static bool survey_holds(struct placer *placer, struct operation *operation)
{
    if (!coherence_still_holds(placer->coherence, &operation->stamp,
                               operation->is_surveyed ? &operation->reach : NULL)) {
        operation_drop_survey(operation);
        return false;
    }
    return !operation_loads_pointers(operation) ||
           (operation->whole &&
            pointers_hold(placer->coherence, &operation->pointers, operation->whole));
}

void placer_survey(struct placer *placer, struct operation *operation)
{
    if (operation_loads_pointers(operation))
        coherence_begin_guessing(placer->coherence);
    if (!survey_holds(placer, operation))
        survey(placer, operation);
}

bool placer_confirm_survey(struct placer *placer, struct operation *operation)
{
    coherence_acquire(placer->coherence, &(struct demand){0});
    return survey_holds(placer, operation);
}

void placer_survey_anew(struct placer *placer, struct operation *operation)
{
    coherence_acquire(placer->coherence, &(struct demand){0});
    survey(placer, operation);
}

bool placer_is_untimed(const struct operation *operation)
{
    const struct kernel *kernel = operation->kernel;
    return kernel && !(operation->measured > 0) && !(kernel->correction > 0) &&
           !(kernel->seconds_per_thread > 0);
}

double placer_seconds(const struct placer *placer, const struct operation *operation)
{
    const struct kernel *kernel = operation->kernel;
    double bytes = (double)copy_bytes(&operation->copy);
    if (operation->parent)
        return operation->weight * placer_seconds(placer, operation->parent);
    if (placer->ignores_times && kernel && operation->whole)
        return cost_at_home(placer->machine, operation->whole);
    if (operation->measured > 0)
        return operation->measured;
    if (kernel && kernel->routine && operation->whole && placer_is_untimed(operation))
        return cost_of_routine(placer->machine, operation->whole);
    if (kernel && operation->whole && (kernel->correction > 0 || !(kernel->seconds_per_thread > 0)))
        return cost_at_home(placer->machine, operation->whole) *
               (kernel->correction > 0 ? kernel->correction : 1);
    if (kernel)
        return fmax(kernel->seconds_per_thread * launch_threads(&operation->launch),
                    COST_OF_LAUNCH);
    if (operation->copy.kind == COPY_UPLOAD || operation->copy.kind == COPY_DOWNLOAD)
        return PAGEABLE.latency + bytes / PAGEABLE.rate;
    return fmax((double)operation->reach.count * bytes / placer->machine->memory, COST_OF_LAUNCH);
}

double placer_seconds_on_rank(const struct placer *placer, const struct operation *operation)
{
    return placer_seconds(placer, operation) * operation->split->share;
}

static bool has_newer_owners(const struct placer *placer, const struct operation *operation)
{
    VEC_EACH (use, operation->reach) {
        DIRECTORY_EACH (allocation, coherence_directory(placer->coherence), use->region.start,
                        region_end(use->region))
            if (allocation->owners_date > operation->date)
                return true;
    }
    return false;
}

bool placer_still_holds(const struct placer *placer, struct operation *operation)
{
    if (operation->kind == OPERATION_LAUNCH && !operation->split)
        return false;
    if (operation->date != placer->clock &&
        (operation->date < placer->restarted || has_newer_owners(placer, operation)))
        return false;
    operation->date = placer->clock;
    return true;
}

struct launch_cutter {
    struct cutter cutter;
    struct following following;
    bool leads;
};

static bool is_worth_splitting(const struct following *following, const struct split *split)
{
    return cost_on_ranks(following->machine, split, following->seconds) +
               cost_of_merges(following->machine, split) + cost_of_fragments(split) <
           WORTH_SPLITTING * following->seconds;
}

static struct split *cut(const struct cutter *base, const struct split_request *request,
                         struct error *error)
{
    const struct launch_cutter *cutter = (const struct launch_cutter *)base;
    const struct following *following = &cutter->following;
    if (cutter->leads) {
        struct split *even = split_make(request, error);
        if (!even || following->latitude == LATITUDE_OWNERS || is_worth_splitting(following, even))
            return even;
        split_destroy(even);
    }
    return follow_owners(request, following, error);
}

/* Such owners, as of a loop that strides over the array, suit few other launches. */
static bool is_interleaved(const struct layout *owners)
{
    VEC_EACH (band, owners->bands) {
        if (band->period)
            return true;
    }
    return false;
}

static bool outweighs(double seconds, const struct allocation *allocation)
{
    return seconds > OUTWEIGHS * allocation->owners_weight;
}

/* Owners that a launch may replace are set aside while it is cut. */
static void set_aside_owners(const struct split *whole, double seconds, struct layout **aside)
{
    VEC_EACH (claim, whole->demand.claims) {
        struct allocation *allocation = claim->allocation;
        bool may_replace = allocation->owners &&
                           (outweighs(seconds, allocation) || is_interleaved(allocation->owners));
        *aside++ = may_replace ? allocation->owners : NULL;
        if (may_replace)
            allocation->owners = NULL;
    }
}

/* Owners only ever get plainer or heavier, so that two launches cannot take turns at replacing
 * them. */
static bool are_better(const struct layout *owners, double seconds,
                       const struct allocation *allocation)
{
    if (!allocation->owners)
        return true;
    bool are_plain = !is_interleaved(owners), were_plain = !is_interleaved(allocation->owners);
    return are_plain == were_plain ? outweighs(seconds, allocation) : are_plain;
}

/* An allocation without owners gets those that the split implies, or else its old ones back. */
static void adopt_owners(struct placer *placer, const struct operation *operation, double seconds,
                         struct layout **aside)
{
    const struct split *split = operation->split;
    VEC_EACH (each, operation->whole->demand.claims) {
        struct allocation *allocation = each->allocation;
        struct layout *old = *aside++;
        if (allocation->owners || (operation->parent && allocation == operation->parent->scratch))
            continue;
        allocation->owners = old;
        const struct claim *claim = demand_claim(&split->demand, allocation);
        struct layout *owners = claim && split->ranks > 1 ? owners_of_claim(claim) : NULL;
        if (owners && are_better(owners, seconds, allocation))
            placer_set_owners(placer, allocation, owners, seconds);
        layout_release(owners);
    }
}

/* Programs carve many arrays out of one allocation. That shows where a launch is given two. */
static void find_arenas(struct placer *placer, const struct operation *operation)
{
    const struct signature *signature = operation->kernel->signature;
    VEC_EACH (claim, operation->whole->demand.claims) {
        struct allocation *allocation = claim->allocation;
        for (size_t i = 0; i < signature->base_count && !allocation->is_arena; i++) {
            uint64_t pointer;
            memcpy(&pointer, (const char *)operation->launch.args + signature->bases[i].offset,
                   sizeof pointer);
            allocation->is_arena = owners_see_two_arrays(claim, pointer);
        }
        if (allocation->is_arena)
            placer_set_owners(placer, allocation, NULL, 0);
    }
}

static bool must_split(struct placer *placer)
{
    if (placer->settings->split == SPLIT_ALWAYS || coherence_is_oversubscribed(placer->coherence))
        return true;
    placer->seed *= 6364136223846793005u;
    return placer->seed >> 62;
}

static double blocks_of(const struct launch *launch)
{
    return launch_threads(launch) / (double)launch_block_threads(launch);
}

static void place_launch(struct placer *placer, struct operation *operation, double seconds,
                         bool insists)
{
    struct kernel *kernel = operation->kernel;
    struct series_storage storage;
    struct split_request request = placer_request(placer, operation, &storage);
    struct following following = {placer->machine, seconds,
                                  insists ? LATITUDE_OWNERS : LATITUDE_ANY, !placer->is_greedy};
    struct launch_cutter cutter = {{cut, seconds},
                                   following,
                                   !follow_has_owners(operation->whole) ||
                                       coherence_is_oversubscribed(placer->coherence)};
    struct error error;
    fail(&error, "%s",
         operation->obstruction ? operation->obstruction : reason_text(REASON_ONE_BLOCK));
    bool may_split = !operation->obstruction && blocks_of(&operation->launch) > 1;
    if (may_split && request.ranks == 1)
        fail_for(&error, REASON_WAS_SLOWER);
    else if (may_split)
        operation->split =
            inspector_cut(placer->coherence, &cutter.cutter, request, &kernel->inspections,
                          &operation->evidence, &operation->ledger, &error);
    if (!operation->split) {
        following.latitude = LATITUDE_WHOLE;
        operation->split = follow_owners(&request, &following, NULL);
        operation->reason = xstrdup(error.text);
    } else if (operation->split->ranks == 1 && following.latitude == LATITUDE_ANY) {
        operation->reason = xstrdup(reason_text(REASON_WHOLE_IS_FASTER));
    }
    /* The same request has given `whole`, so it cannot fail. */
    if (!operation->split)
        operation->split = split_whole(&request, HOME, NULL);
    /* Other launches run beside it, so the ranks share the kernel's work, as in a split. */
    if (placer->is_grouped && !operation->parent) {
        free(operation->reason);
        operation->reason = NULL;
    }
}

void placer_place(struct placer *placer, struct operation *operation)
{
    operation_drop_placement(operation);
    if (operation->kind == OPERATION_LAUNCH) {
        double seconds = placer_seconds(placer, operation);
        if (seconds > ARENA_SECONDS && !operation->parent && !placer->is_grouped)
            find_arenas(placer, operation);
        struct layout **aside =
            xcalloc(operation->whole->demand.claims.count + 1, sizeof(struct layout *));
        uint64_t since = placer->clock;
        set_aside_owners(operation->whole, seconds, aside);
        bool insists = must_split(placer);
        place_launch(placer, operation, seconds, insists);
        adopt_owners(placer, operation, seconds, aside);
        free(aside);
        const struct split *split = operation->split;
        log_debug("%skernel %u (%.3g s) is placed on %u ranks, %s along axis %d%s%s",
                  operation->parent ? "a stage of " : "", operation->kernel->number, seconds,
                  split->ranks, split->is_even ? "evenly" : "by its data", split->axis,
                  operation->reason ? ": " : "", operation->reason ? operation->reason : "");
        staging_place(placer, operation, since, insists);
    }
    operation->date = placer->clock;
}

void placer_retreat(struct placer *placer, struct operation *operation, const char *reason)
{
    operation_drop_placement(operation);
    struct series_storage storage;
    struct split_request request = placer_request(placer, operation, &storage);
    operation->split = split_whole(&request, HOME, NULL);
    operation->reason = xstrdup(reason);
    operation->date = placer->clock;
}
