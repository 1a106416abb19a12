#include "runtime/operations/dispatch.h"

#include <math.h>
#include <string.h>

#include "runtime/operations/staging.h"
#include "runtime/plan/parts.h"
#include "runtime/plan/variants.h"

void dispatch_clear(struct dispatcher *dispatcher)
{
    overlap_close(&dispatcher->overlap);
}

static int reserve_merges(struct dispatcher *dispatcher, const struct conflicts *conflicts,
                          struct error *lack)
{
    if (!conflicts->all.count ||
        (dispatcher->can_merge && conflicts->twin_bytes <= dispatcher->twin_bytes))
        return 0;
    struct vote vote = ranks_command(
        dispatcher->ranks, &(struct command){COMMAND_RESERVE, .value = conflicts->twin_bytes});
    if (vote.result != CUDA_SUCCESS)
        return fail(lack, "rank %u could not prepare for it: %s", vote.rank,
                    driver_error(vote.result));
    dispatcher->can_merge = true;
    dispatcher->twin_bytes = conflicts->twin_bytes;
    return 0;
}

bool dispatch_reserve(struct dispatcher *dispatcher, const struct split *const *splits,
                      size_t count)
{
    const struct conflicts *largest = NULL;
    struct demand all = {0};
    for (size_t i = 0; i < count; i++) {
        const struct conflicts *conflicts = &splits[i]->conflicts;
        if (conflicts->all.count && (!largest || conflicts->twin_bytes > largest->twin_bytes))
            largest = conflicts;
        demand_join(&all, &splits[i]->demand);
    }
    bool has_room = (!largest || reserve_merges(dispatcher, largest, NULL) == 0) &&
                    coherence_reserve(dispatcher->placer->coherence, &all);
    demand_clear(&all);
    return has_room;
}

void dispatch_map(struct dispatcher *dispatcher, const transfer_list *transfers)
{
    struct command command = {COMMAND_MAP};
    COMMAND_PART(command, PART_TRANSFERS, *transfers);
    if (transfers->count)
        ranks_command(dispatcher->ranks, &command);
}

/* A library may have to plan for a tile, and may refuse it. That must be known before it runs. */
static int admit_tiles(struct dispatcher *dispatcher, const struct operation *operation,
                       struct error *lack)
{
    const struct kernel *kernel = operation->kernel;
    if (!kernel->routine || !libraries_may_refuse(kernel->routine))
        return 0;
    struct command command = {
        COMMAND_ADMIT, .module = kernel->module, .head.launch = operation->launch,
        .parts[PART_ARGS] = {operation->launch.args, operation->launch.args_size}};
    COMMAND_PART(command, PART_BOXES, operation->split->boxes);
    return ranks_command(dispatcher->ranks, &command).result == CUDA_SUCCESS
               ? 0
               : fail_for(lack, REASON_TILE_REFUSED);
}

static int make_room(struct dispatcher *dispatcher, const struct split *split, struct error *lack)
{
    if (reserve_merges(dispatcher, &split->conflicts, lack) < 0)
        return -1;
    return coherence_make_room(dispatcher->placer->coherence, &split->demand, lack);
}

static uint32_t entry_of(const struct operation *operation)
{
    return operation->kernel ? operation->kernel->entry : FOR_NO_KERNEL;
}

/* Whether a placed launch has stages, and the ranks can run them now. */
static bool stages_are_ready(struct dispatcher *dispatcher, struct operation *operation)
{
    struct placer *placer = dispatcher->placer;
    if (!operation->stages.count)
        return false;
    bool insists =
        placer->settings->split == SPLIT_ALWAYS || coherence_is_oversubscribed(placer->coherence);
    bool are_ready = true;
    VEC_EACH (stage, operation->stages) {
        if ((*stage)->kernel->state != KERNEL_LOADED)
            kernels_load(dispatcher->kernels, (*stage)->kernel, insists ? INFINITY : 0);
        are_ready &= operation_fits_ranks(*stage);
    }
    return are_ready;
}

/*
 * While the data exceed home, room must be made before the launch is answered, and so for all
 * stages at once. That is too early to inspect what a stage before has written.
 */
static bool prepare_stages(struct dispatcher *dispatcher, const struct operation *operation)
{
    struct coherence *coherence = dispatcher->placer->coherence;
    struct demand all = {0};
    struct error lack;
    bool are_prepared = true;
    for (size_t i = 0; i < operation->stages.count && are_prepared; i++) {
        struct operation *stage = operation->stages.at[i];
        are_prepared = dispatch_prepare(dispatcher, stage, &lack) == 0 &&
                       (i == 0 || !stage->evidence.assumptions.count);
        demand_join(&all, &stage->split->demand);
    }
    are_prepared = are_prepared && coherence_make_room(coherence, &all, &lack) == 0;
    demand_clear(&all);
    return are_prepared;
}

int dispatch_prepare(struct dispatcher *dispatcher, struct operation *operation, struct error *lack)
{
    struct placer *placer = dispatcher->placer;
    struct coherence *coherence = placer->coherence;
    report_purpose(dispatcher->report, (struct purpose){entry_of(operation)});
    bool holds = placer_still_holds(placer, operation);
    /* The host's writes to an array of indices are known only after this. */
    coherence_acquire(coherence, holds ? &operation->split->demand : &(struct demand){0});
    if (!holds ||
        !inspector_review(coherence, operation->whole, &operation->evidence, &operation->ledger) ||
        !staging_still_holds(placer, operation)) {
        ranks_flush(dispatcher->ranks);
        double start = clock_seconds();
        placer_place(placer, operation);
        trace_host(dispatcher->ranks->trace, ACTIVITY_PLAN, entry_of(operation), start);
        coherence_acquire(coherence, &operation->split->demand);
    }
    operation->runs_in_stages = stages_are_ready(dispatcher, operation);
    operation->prepares_stages_early = coherence_is_oversubscribed(coherence);
    if (operation->runs_in_stages && operation->prepares_stages_early)
        operation->runs_in_stages = prepare_stages(dispatcher, operation);
    if (operation->runs_in_stages)
        return 0;
    if (!operation->has_memory && (admit_tiles(dispatcher, operation, lack) < 0 ||
                                   make_room(dispatcher, operation->split, lack) < 0)) {
        if (coherence_is_oversubscribed(coherence))
            return -1;
        placer_retreat(placer, operation, lack->text);
        if (admit_tiles(dispatcher, operation, lack) < 0) {
            operation->obstacle = xstrdup(lack->text);
            return -1;
        }
        coherence_acquire(coherence, &operation->split->demand);
    }
    operation->has_memory = true;
    report_purpose(dispatcher->report,
                   (struct purpose){entry_of(operation), operation->reason && !operation->parent});
    return 0;
}

static struct kept_plan *find_plan(struct operation *operation)
{
    for (struct kept_plan *kept = operation->plans; kept < operation->plans + PLANS_KEPT; kept++)
        if (kept->plan && plan_fits(kept->plan))
            return kept;
    return NULL;
}

/* The bytes that the ranks move of their own accord, in merges and through the staging memory. */
static void count_other_bytes(const struct operation *operation, const struct split *split,
                              struct plan *plan)
{
    VEC_EACH (conflict, split->conflicts.all)
        plan_count_bytes(plan, conflict->region.start,
                         region_bytes(conflict->region) * (rankset_count(&conflict->writers) - 1));
    enum copy_kind kind = operation->copy.kind;
    for (size_t i = 0; i < split->parts.count && (kind == COPY_UPLOAD || kind == COPY_DOWNLOAD);
         i++) {
        const struct copy_part *part = &split->parts.at[i];
        if (part->rank != HOME)
            plan_count_bytes(plan, kind == COPY_UPLOAD ? part->to.start : part->from.start,
                             part->length * part->count);
    }
}

/*
 * Takes over a new plan, and returns where it is. An operation's first plan is seldom needed again,
 * and many operations run only once, so that one goes into `once`, which the caller clears.
 */
static struct kept_plan *keep(struct dispatcher *dispatcher, struct operation *operation,
                              struct kept_plan made, struct kept_plan *once)
{
    count_other_bytes(operation, made.parts ? made.parts : operation->split, made.plan);
    dispatcher->plans++;
    log_debug("a new plan for %s %u has %zu transfers, and moves %ju bytes",
              operation->kernel ? "kernel" : "a copy of kind",
              operation->kernel ? operation->kernel->number : operation->copy.kind,
              made.plan->transfers.count, (uintmax_t)made.plan->bytes);
    struct kept_plan *kept =
        operation->runs ? &operation->plans[operation->plans_made++ % PLANS_KEPT] : once;
    kept_plan_clear(kept);
    *kept = made;
    return kept;
}

static void run(struct dispatcher *dispatcher, struct operation *operation, struct command *command,
                const struct kept_plan *kept, const struct kept_plan *once)
{
    command->slot =
        kept == once ? SLOT_FOR_ONCE : operation->first_slot + (kept - operation->plans);
    command->entry = entry_of(operation);
    if (command->type == COMMAND_RUN)
        COMMAND_PART(*command, PART_TRANSFERS, kept->plan->transfers);
    command->may_wait = command->type == COMMAND_REPEAT && !kept->plan->host_bytes;
    ranks_command(dispatcher->ranks, command);
    coherence_commit(dispatcher->placer->coherence, kept->plan);
    operation->runs++;
}

static bool needs_messages(const struct ranks *ranks)
{
    return rankset_count(&ranks->peers) + 1 < ranks->count;
}

static void note_regrouping(const struct operation *operation)
{
    struct kernel *kernel = operation->parent ? operation->parent->kernel : operation->kernel;
    kernel->regroups_sums |=
        kernel->routine && kernel->routine->regroups && operation->split->ranks > 1;
    VEC_EACH (conflict, operation->split->conflicts.all)
        kernel->regroups_sums |= conflict->style.op == WRITE_FLOAT_ADD;
}

static void describe_launch(const struct dispatcher *dispatcher, const struct operation *operation,
                            struct command *command)
{
    const struct placer *placer = dispatcher->placer;
    const struct split *split = operation->split;
    command->type = COMMAND_RUN;
    command->module = operation->kernel->module;
    command->head = (struct task_head){
        operation->launch,
        {placer_seconds_on_rank(placer, operation),
         variants_reuse(placer->memo, operation->kernel->analysis.profile, &operation->launch)},
        .drains = pacing_drains(dispatcher->ranks, placer, operation),
        .is_even = split->is_even,
        .is_whole = operation->reason && !operation->parent};
    COMMAND_PART(*command, PART_BOXES, split->boxes);
    COMMAND_PART(*command, PART_CONFLICTS, split->conflicts.all);
    if (placer->settings->check)
        COMMAND_PART(*command, PART_USES, split->uses);
}

static void note_arguments(struct operation *operation, const void *arguments)
{
    size_t size = operation->launch.args_size;
    if (operation->last_arguments && memcmp(operation->last_arguments, arguments, size) == 0)
        return;
    if (!operation->last_arguments)
        operation->last_arguments = xcalloc(size + 1, 1);
    memcpy(operation->last_arguments, arguments, size);
    operation->argument_date++;
}

static void count_launch(const struct operation *operation)
{
    struct kernel *kernel = operation->kernel;
    const struct operation *main =
        operation->runs_in_stages ? operation_main_stage(operation) : operation;
    kernel->regroups_sums |= operation->runs_in_stages && operation->scheme->regroups;
    kernel->split_launches += !main->reason;
    kernel->one_rank_launches += main->split->ranks == 1;
    if (main->reason)
        kernel_set_reason(kernel, operation->stages.count && !operation->runs_in_stages
                                      ? reason_text(REASON_COMPILING)
                                      : main->reason);
}

/* Returns NULL only if the demand is too intricate even where all its bytes are in one place. */
static struct plan *make_plan(struct dispatcher *dispatcher, const struct operation *operation,
                              const struct split *split)
{
    ranks_flush(dispatcher->ranks);
    double start = clock_seconds();
    struct plan *plan = coherence_plan(dispatcher->placer->coherence, &split->demand);
    trace_host(dispatcher->ranks->trace, ACTIVITY_PLAN, entry_of(operation), start);
    return plan;
}

static void run_launch(struct dispatcher *dispatcher, struct operation *operation,
                       uint64_t position, const void *arguments)
{
    struct command command = {COMMAND_REPEAT, .value = position};
    struct kept_plan once = {0}, *kept = find_plan(operation);
    if (!kept && coherence_recall(dispatcher->placer->coherence, &operation->split->demand))
        kept = find_plan(operation);
    if (!kept) {
        /* Every split has been checked to work from one place. */
        coherence_tidy(dispatcher->placer->coherence, &operation->split->demand);
        struct plan *plan = make_plan(dispatcher, operation, operation->split);
        kept = keep(dispatcher, operation, (struct kept_plan){plan}, &once);
        describe_launch(dispatcher, operation, &command);
        note_regrouping(operation);
    }
    note_arguments(operation, arguments);
    if (kept->argument_date != operation->argument_date) {
        command.parts[PART_ARGS].data = arguments;
        command.parts[PART_ARGS].size = operation->launch.args_size;
    }
    kept->argument_date = operation->argument_date;
    if (needs_messages(dispatcher->ranks))
        overlap_add_launch(&dispatcher->overlap, dispatcher->placer, operation, kept, &command);
    /* A launch that fetches waits for other ranks anyway, and one that joins must not. */
    if (!kept->plan->transfers.count && !command.joins)
        pacing_await_idle(dispatcher->ranks, dispatcher->placer, operation);
    run(dispatcher, operation, &command, kept, &once);
    kept_plan_clear(&once);
}

/* A stage may inspect what the one before it has written, so it is prepared only in its turn. */
static void run_stages(struct dispatcher *dispatcher, struct operation *operation,
                       uint64_t position, const void *arguments)
{
    VEC_EACH (stage, operation->stages) {
        struct error lack;
        if (!operation->prepares_stages_early)
            dispatch_prepare(dispatcher, *stage, &lack); /* home is not oversubscribed */
        run_launch(dispatcher, *stage, position, staging_arguments(*stage, arguments));
    }
    if (operation->scratch)
        coherence_discard(dispatcher->placer->coherence, operation->scratch);
    operation->runs++;
}

/* A rank counts its tile's entries again only if the row offsets have another date. */
static void run_sparse(struct dispatcher *dispatcher, struct operation *operation,
                       uint64_t position, const void *arguments)
{
    struct routine routine;
    memcpy(&routine, arguments, sizeof routine);
    const struct routine_operand *offsets = &routine.operands[OP_A];
    routine.offsets_date = evidence_date(
        dispatcher->placer->coherence, region_span(offsets->start, routine_span(&routine, offsets)),
        &operation->offsets);
    run_launch(dispatcher, operation, position, &routine);
}

void dispatch_launch(struct dispatcher *dispatcher, struct operation *operation, uint64_t position,
                     const void *arguments)
{
    const struct routine_source *source = operation->kernel->routine;
    pacing_await_round(&dispatcher->rounds, dispatcher->ranks, dispatcher->placer, operation);
    if (operation->runs_in_stages)
        run_stages(dispatcher, operation, position, arguments);
    else if (source && source->library == LIBRARY_SPARSE)
        run_sparse(dispatcher, operation, position, arguments);
    else
        run_launch(dispatcher, operation, position, arguments);
    count_launch(operation);
}

/* The parts must suit the layouts as they are when the plan is made, so nothing may move between.
 */
static struct kept_plan plan_copy(struct dispatcher *dispatcher, struct operation *operation,
                                  struct error *lack)
{
    struct coherence *coherence = dispatcher->placer->coherence;
    const struct directory *directory = coherence_directory(coherence);
    struct kept_plan made = {.parts = parts_cut(&operation->copy, directory, false)};
    bool has_room = coherence_reserve(coherence, &made.parts->demand);
    if (has_room && (made.plan = coherence_draft(coherence, &made.parts->demand)))
        return made;
    split_destroy(made.parts);
    made.parts = parts_cut(&operation->copy, directory, true);
    if (make_room(dispatcher, made.parts, lack) == 0)
        made.plan = make_plan(dispatcher, operation, made.parts);
    else
        kept_plan_clear(&made);
    return made;
}

static void count_staged(struct report *report, enum copy_kind kind, const struct split *parts)
{
    VEC_EACH (part, parts->parts) {
        if (part->rank != HOME && (kind == COPY_UPLOAD || kind == COPY_DOWNLOAD))
            report_staged(report, kind == COPY_UPLOAD ? HOME : part->rank,
                          kind == COPY_UPLOAD ? part->rank : HOME, part->length * part->count);
    }
}

int dispatch_copy(struct dispatcher *dispatcher, struct operation *operation, uint64_t value,
                  struct error *lack)
{
    struct placer *placer = dispatcher->placer;
    report_purpose(dispatcher->report, (struct purpose){FOR_NO_KERNEL});
    overlap_close(&dispatcher->overlap);
    if (!placer_still_holds(placer, operation))
        placer_place(placer, operation);
    struct demand reach = {0};
    VEC_EACH (use, operation->reach)
        demand_add(&reach, coherence_directory(placer->coherence), *use);
    coherence_acquire(placer->coherence, &reach);
    struct kept_plan once = {0}, *kept = find_plan(operation);
    if (!kept)
        coherence_tidy(placer->coherence, &reach);
    demand_clear(&reach);

    /* The program is going to ask whether a download has arrived. */
    struct command command = {COMMAND_REPEAT, .value = value,
                              .ends_with_fence = operation->copy.kind == COPY_DOWNLOAD};
    if (!kept) {
        struct kept_plan made = plan_copy(dispatcher, operation, lack);
        if (!made.plan)
            return -1;
        kept = keep(dispatcher, operation, made, &once);
        command.type = COMMAND_RUN;
        command.head = (struct task_head){.copy_kind = operation->copy.kind, operation->copy.unit};
        COMMAND_PART(command, PART_COPY, kept->parts->parts);
    }
    run(dispatcher, operation, &command, kept, &once);
    count_staged(dispatcher->report, operation->copy.kind, kept->parts);
    kept_plan_clear(&once);
    return 0;
}
