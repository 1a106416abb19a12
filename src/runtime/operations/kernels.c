#include "runtime/operations/kernels.h"

#include <math.h>

#include "mapa/profile/resolve.h"

/* A vote stops rank 0 until all ranks have woken, so it is held only so often. */
static const double VOTE_SECONDS = 5e-3;

/* So many kernels are compiled before they are launched. A larger one takes over a second, which
 * the first transfer or the end of the job might have to wait for. */
enum { FORESEEN_MAX = 256, FORESEEN_BYTES_MAX = 384 << 10 };

static const char *const state_names[] = {"unknown", "opaque", "analysed", "loaded"};

static void set_state(struct kernels *kernels, struct kernel *kernel, enum kernel_state state)
{
    kernel->state = state;
    if (kernel->is_stage)
        return;
    kernels->control->kernels[kernel->number].state = state;
    log_debug("kernel %u (%.80s) is %s%s%s", kernel->number, kernel->symbol, state_names[state],
              kernel->analysis.reason ? ": " : "",
              kernel->analysis.reason ? kernel->analysis.reason : "");
}

static void refuse(struct kernel *kernel, const char *reason)
{
    free(kernel->analysis.reason);
    kernel->analysis.reason = xstrdup(reason);
}

struct kernel *kernels_add(struct kernels *kernels, const char *symbol, struct image *image,
                           const char *problem)
{
    struct kernel *kernel = xcalloc(1, sizeof *kernel);
    *kernel = (struct kernel){kernels->all.count, report_entry(kernels->report, symbol),
                              xstrdup(symbol), image, .module = kernels->modules++};
    VEC_PUSH(kernels->all, kernel);
    if (!image && *problem)
        refuse(kernel, problem);
    if (!image)
        set_state(kernels, kernel, KERNEL_OPAQUE);
    return kernel;
}

struct kernel *kernels_get(const struct kernels *kernels, uint32_t number)
{
    return number < kernels->all.count ? kernels->all.at[number] : NULL;
}

/* What does not steer a routine's accesses may still decide its time, and whether a rank takes it.
 */
static struct profile_parameter *routine_steering(size_t *count)
{
    *count = ROUTINE_KEY_BYTES / sizeof(uint64_t);
    struct profile_parameter *fields = xcalloc(*count, sizeof *fields);
    for (size_t i = 0; i < *count; i++)
        fields[i] = (struct profile_parameter){i * sizeof(uint64_t), sizeof(uint64_t)};
    return fields;
}

static struct signature *sign(const struct profile *profile, bool is_routine)
{
    size_t schemes;
    profile_schemes(profile, &schemes);
    struct signature parts = {.prints = profile_prints(profile),
                              .is_splittable = profile_may_split(profile) || schemes,
                              .has_loops = profile_has_loops(profile),
                              .may_wait = profile_may_wait(profile),
                              .loads_pointers = profile_loads_pointers(profile)};
    parts.bases = profile_bases(profile, &parts.base_count);
    parts.parameters = profile_parameters(profile, &parts.parameter_count);
    parts.variables = profile_variables(profile, &parts.variable_count);
    parts.textures = profile_textures(profile, &parts.texture_count);
    struct profile_parameter *steering =
        is_routine && signature_argument_bytes(&parts) == sizeof(struct routine)
            ? routine_steering(&parts.steering_count)
            : profile_steering(profile, &parts.steering_count);
    parts.steering = steering;
    struct signature *signature = signature_pack(&parts);
    free(steering);
    return signature;
}

/* Returns false if the signature is too large. */
static bool publish_signature(struct kernels *kernels, const struct kernel *kernel)
{
    const struct signature *signature = kernel->signature;
    size_t size = (signature->size + 15) / 16 * 16;
    if (size > PAYLOAD_MAX || signature_argument_bytes(signature) > ARGUMENTS_MAX ||
        size > SIGNATURE_BYTES - kernels->signature_bytes)
        return false;
    memcpy(kernels->control->signatures + kernels->signature_bytes, signature, signature->size);
    kernels->control->kernels[kernel->number].signature = kernels->signature_bytes;
    kernels->signature_bytes += size;
    return true;
}

static void set_part(struct command *command, enum part part, const void *data, size_t size)
{
    command->parts[part].data = data;
    command->parts[part].size = size;
}

static void compile(struct kernels *kernels, struct kernel *kernel)
{
    if (kernel->state != KERNEL_ANALYSED || !kernel_suits_ranks(kernel))
        return;
    struct command command = {COMMAND_COMPILE, .module = kernel->module,
                              .value = kernel->print_buffer, .urgency = kernel->urgency};
    if (!kernel->is_compiling) {
        set_part(&command, PART_SYMBOL, kernel->symbol, strlen(kernel->symbol) + 1);
        if (kernel->routine)
            set_part(&command, PART_ROUTINE, kernel->routine, sizeof *kernel->routine);
        else
            set_part(&command, PART_PTX, kernel->analysis.ptx, strlen(kernel->analysis.ptx) + 1);
        set_part(&command, PART_SIGNATURE, kernel->signature, kernel->signature->size);
        VEC_PUSH(kernels->compiling, kernel);
    }
    kernel->is_compiling = true;
    ranks_command(kernels->ranks, &command);
}

/* It borrows its profile and its PTX from the original's profile. */
static struct kernel *make_stage(struct kernels *kernels, const struct kernel *original,
                                 const struct stage *stage)
{
    const char *reason = profile_reason(stage->profile);
    struct kernel *kernel = xcalloc(1, sizeof *kernel);
    *kernel =
        (struct kernel){original->number,
                        original->entry,
                        xstrdup(original->symbol),
                        .print_buffer = original->print_buffer,
                        .module = kernels->modules++,
                        .is_stage = true,
                        .state = KERNEL_ANALYSED,
                        .analysis = {stage->profile, stage->ptx, reason ? xstrdup(reason) : NULL},
                        .signature = sign(stage->profile, false)};
    return kernel;
}

static void add_stages(struct kernels *kernels, struct kernel *kernel)
{
    size_t count;
    const struct scheme *schemes = profile_schemes(kernel->analysis.profile, &count);
    for (size_t i = 0; i < count * STAGES_MAX; i++) {
        const struct stage *stage = &schemes[i / STAGES_MAX].stages[i % STAGES_MAX];
        VEC_PUSH(kernel->stages, stage->profile ? make_stage(kernels, kernel, stage) : NULL);
        kernel->expects_stages |= !scheme_table[schemes[i / STAGES_MAX].kind].is_seldom_used;
    }
}

void kernels_set_analysis(struct kernels *kernels, struct kernel *kernel, struct result analysis)
{
    if (kernel->analysis.reason) {
        free(analysis.reason);
        analysis.reason = kernel->analysis.reason;
    }
    kernel->analysis = analysis;
    kernel->signature =
        kernel->analysis.profile ? sign(kernel->analysis.profile, kernel->routine) : NULL;
    bool is_known = kernel->signature && publish_signature(kernels, kernel);
    if (kernel->signature && !is_known)
        refuse(kernel, reason_text(REASON_MANY_PARAMETERS));
    if (is_known && !kernel->routine)
        add_stages(kernels, kernel);
    set_state(kernels, kernel, is_known ? KERNEL_ANALYSED : KERNEL_OPAQUE);
    if (kernel->wants_code)
        compile(kernels, kernel);
}

/* Returns whether the analysis is there. */
static bool take_analysis(struct kernels *kernels, struct kernel *kernel)
{
    struct result analysis;
    if (kernel->state != KERNEL_UNKNOWN)
        return true;
    const char *symbol = kernel->routine ? kernel->routine->model : kernel->symbol;
    if (!catalog_take(kernels->catalog, kernel->image, symbol, &analysis))
        return false;
    kernels_set_analysis(kernels, kernel, analysis);
    return true;
}

static bool tend_analyses(struct kernels *kernels)
{
    bool is_busy = catalog_tend(kernels->catalog);
    if (kernels->news == catalog_news(kernels->catalog))
        return is_busy;
    kernels->news = catalog_news(kernels->catalog);
    size_t kept = 0;
    VEC_EACH (kernel, kernels->analysing) {
        if (!take_analysis(kernels, *kernel))
            kernels->analysing.at[kept++] = *kernel;
    }
    kernels->analysing.count = kept;
    return is_busy;
}

void kernels_analyse(struct kernels *kernels, struct kernel *kernel, double patience)
{
    if (kernel->state != KERNEL_UNKNOWN)
        return;
    double start = clock_seconds();
    if (!kernel->wants_analysis && !take_analysis(kernels, kernel))
        VEC_PUSH(kernels->analysing, kernel);
    kernel->wants_analysis = true;
    if (!(patience > 0))
        return;
    struct backoff backoff = {0};
    for (tend_analyses(kernels);
         kernel->state == KERNEL_UNKNOWN && clock_seconds() < start + patience;
         tend_analyses(kernels))
        kernels->ranks->pause(kernels->ranks, &backoff);
    trace_host(kernels->ranks->trace, ACTIVITY_ANALYSE, kernel->entry, start);
}

static void take_ballots(struct kernels *kernels, struct kernel *kernel,
                         const struct ballot *ballots)
{
    struct ballot result = ballots[STATUS_RESULT];
    kernel->is_compiling = result.value == STATUS_COMPILING;
    if (result.value == CUDA_SUCCESS) {
        kernel->block_threads_max = -ballots[STATUS_THREADS].value;
        kernel->shared_bytes_max = -ballots[STATUS_SHARED_BYTES].value;
        set_state(kernels, kernel, KERNEL_LOADED);
    } else if (!kernel->is_compiling) {
        struct error error;
        fail(&error, "rank %d could not prepare for it: %s", result.rank,
             driver_error((CUresult)result.value));
        enum reason own = kernel->routine ? libraries_reason((CUresult)result.value) : REASON_NONE;
        refuse(kernel, own ? reason_text(own) : error.text);
        kernel->cannot_load = true;
    }
}

/* Asks the ranks how far they are with some of the kernels that they compile. */
static void hold_vote(struct kernels *kernels, struct kernel *const *list, size_t count,
                      double patience)
{
    VEC(uint32_t) numbers = {0};
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(numbers, list[i]->module);
    struct command command = {COMMAND_STATUS, .entry = list[0]->entry, .patience = patience};
    COMMAND_PART(command, PART_MODULES, numbers);
    struct vote vote = ranks_command(kernels->ranks, &command);
    for (size_t i = 0; i < count; i++)
        take_ballots(kernels, list[i], vote.ballots + i * STATUS_BALLOTS);
    VEC_FREE(numbers);
    size_t kept = 0;
    VEC_EACH (kernel, kernels->compiling) {
        if ((*kernel)->is_compiling)
            kernels->compiling.at[kept++] = *kernel;
    }
    kernels->compiling.count = kept;
}

void kernels_load(struct kernels *kernels, struct kernel *kernel, double patience)
{
    double until = clock_seconds() + patience;
    enum urgency urgency = patience > 0 ? URGENCY_AWAITED : URGENCY_WANTED;
    if (!kernel->wants_code || urgency > kernel->urgency) {
        kernel->wants_code = true;
        kernel->urgency = urgency;
        compile(kernels, kernel);
    }
    kernels_analyse(kernels, kernel, patience);
    if (kernel->is_compiling && patience > 0)
        hold_vote(kernels, &kernel, 1, fmax(until - clock_seconds(), 0));
}

static void foresee_code(struct kernels *kernels, const char *ptx)
{
    if (strlen(ptx) > FORESEEN_BYTES_MAX)
        return;
    struct command command = {COMMAND_FORESEE, .module = kernels->foreseen++};
    set_part(&command, PART_PTX, ptx, strlen(ptx) + 1);
    ranks_command(kernels->ranks, &command);
}

/* Has the ranks compile the next kernel of the program's file. Returns false if there is none. */
static bool foresee_next(struct kernels *kernels)
{
    struct result result;
    if (!kernels->precompiles || kernels->foreseen >= FORESEEN_MAX ||
        !catalog_take_fresh(kernels->catalog, &result))
        return false;
    size_t count = 0;
    const struct scheme *schemes = result.profile ? profile_schemes(result.profile, &count) : NULL;
    if (result.ptx)
        foresee_code(kernels, result.ptx);
    for (size_t i = 0; i < count * STAGES_MAX; i++) {
        const struct stage *stage = &schemes[i / STAGES_MAX].stages[i % STAGES_MAX];
        if (stage->profile && !scheme_table[schemes[i / STAGES_MAX].kind].is_seldom_used)
            foresee_code(kernels, stage->ptx);
    }
    result_clear(&result);
    return true;
}

void kernels_foresee_library(struct kernels *kernels, struct image *models,
                             const struct routine_source *source)
{
    if (!kernels->precompiles)
        return;
    struct result result;
    if (catalog_take(kernels->catalog, models, source->model, &result))
        result_clear(&result);
    struct command command = {COMMAND_FORESEE, .module = kernels->modules++};
    set_part(&command, PART_ROUTINE, source, sizeof *source);
    ranks_command(kernels->ranks, &command);
}

bool kernels_tend(struct kernels *kernels)
{
    bool analyses = tend_analyses(kernels);
    analyses |= foresee_next(kernels);
    if (kernels->compiling.count && clock_seconds() > kernels->next_vote) {
        hold_vote(kernels, kernels->compiling.at, kernels->compiling.count, 0);
        kernels->next_vote = clock_seconds() + VOTE_SECONDS;
    }
    return analyses || kernels->compiling.count;
}

static void unload(struct kernels *kernels, struct kernel *kernel)
{
    struct ranks *ranks = kernels->ranks;
    if (kernel->state == KERNEL_LOADED && !kernel->is_stage)
        report_variant(kernels->report, kernel->entry, ranks->variant(ranks, kernel->module));
    if (kernel->state == KERNEL_LOADED)
        set_state(kernels, kernel, KERNEL_ANALYSED);
    kernel->wants_code = kernel->is_compiling = false;
    VEC_EACH (stage, kernel->stages) {
        if (*stage)
            unload(kernels, *stage);
    }
}

void kernels_unload(struct kernels *kernels)
{
    VEC_EACH (kernel, kernels->all)
        unload(kernels, *kernel);
    kernels->compiling.count = 0;
}

static void destroy(struct kernel *kernel)
{
    VEC_EACH (stage, kernel->stages) {
        if (*stage)
            destroy(*stage);
    }
    VEC_FREE(kernel->stages);
    if (kernel->is_stage)
        free(kernel->analysis.reason);
    else
        result_clear(&kernel->analysis);
    free(kernel->signature);
    free(kernel->routine);
    free(kernel->reason);
    free(kernel->symbol);
    free(kernel);
}

void kernels_finish(struct kernels *kernels, const char *cause)
{
    VEC(uint32_t) entries = {0};
    VEC_EACH (each, kernels->all) {
        struct kernel *kernel = *each;
        const struct kernel_status *status = &kernels->control->kernels[kernel->number];
        /* What keeps a kernel from being split as it is does not count if stages can be. */
        const char *own = kernel->analysis.reason ? kernel->analysis.reason : kernel->obstruction;
        const char *reason =
            own && (!kernel->stages.count || (!kernel->reason && !cause)) ? own : kernel->reason;
        report_kernel(kernels->report, kernel->entry,
                      (struct launch_counts){status->launches, kernel->split_launches,
                                             kernel->one_rank_launches, status->threads,
                                             kernel->regroups_sums},
                      reason ? reason : cause);
        VEC_PUSH(entries, kernel->entry);
        destroy(kernel);
    }
    report_program(kernels->report, kernels->ranks, &kernels->control->record, entries.at,
                   entries.count);
    VEC_FREE(entries);
    VEC_FREE(kernels->images);
    VEC_FREE(kernels->all);
    VEC_FREE(kernels->analysing);
    VEC_FREE(kernels->compiling);
}

void kernel_keep_home(struct kernel *kernel, const char *reason)
{
    refuse(kernel, reason);
    kernel->cannot_load = true;
}

void kernel_set_reason(struct kernel *kernel, const char *reason)
{
    if (kernel->reason && strcmp(kernel->reason, reason) == 0)
        return;
    free(kernel->reason);
    kernel->reason = xstrdup(reason);
}

void kernel_note_time(struct kernel *kernel, double threads, double seconds)
{
    /* Any one launch may have been held up. */
    double per_thread = seconds / threads;
    kernel->seconds_per_thread =
        kernel->last_per_thread > 0 ? fmin(per_thread, kernel->last_per_thread) : per_thread;
    kernel->last_per_thread = per_thread;
}
