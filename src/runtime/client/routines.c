#include "runtime/client/routines.h"

#include <stdio.h>
#include <string.h>

#include "runtime/channel/request.h"
#include "runtime/client/builds.h"
#include "runtime/client/client.h"
#include "runtime/client/origin.h"

enum { ACCEPTED_MAX = 4096, ALIGNMENT_MAX = 256 };

/* Multiply-adds a second for each of the threads that fill a GPU: four of them share a lane. */
static const double RATE_OF_THREAD = 0.5e9;

static const char models[] = {
#include "runtime/client/models.inc"
    0};

enum inside { OUTSIDE, SETTING_UP, RUNNING };
static _Thread_local enum inside inside;

static uint64_t forward_inside(struct client *client, const struct wrapped_call *call,
                               enum inside how)
{
    enum inside before = inside;
    inside = before == OUTSIDE ? how : before;
    client->routines.threads_inside++;
    uint64_t status = wrapped_forward(call);
    client->routines.threads_inside--;
    inside = before;
    return status;
}

uint64_t routines_set_up(struct client *client, const struct wrapped_call *call)
{
    return forward_inside(client, call, SETTING_UP);
}

uint64_t wrap_set_up(struct client *client, struct wrapped_call *call, int detail)
{
    (void)detail;
    return routines_set_up(client, call);
}

/*
 * A routine at home uses its operands and its workspace, which have been fetched, and the library's
 * own memory, which is not in the heap. Its stream already follows the ranks. So its work and its
 * waits need no handler. The outer call has passed managed memory's gate, and keeps it open.
 */
bool routines_serve_inner(struct client *client, struct call *call, CUresult *result)
{
    unsigned flags = call->entry->rule->flags;
    if (inside == OUTSIDE)
        return false;
    bool is_work = flags & (RULE_QUEUES | RULE_WAITS) && !(flags & RULE_FREES);
    if (flags & RULE_ALLOCATES || (inside == RUNNING && is_work))
        *result = call_forward(call);
    else if (inside == RUNNING)
        *result = call_handler(client, call);
    else
        return false;
    return true;
}

/* NVIDIA's libraries may set up each other's handles in ways that no function tells of. */
static bool is_from_nvidia(struct routines *routines, const void *caller)
{
    static bool answers[] = {false, true};
    bool *answer = map_get(&routines->callers, &caller, sizeof caller);
    if (!answer) {
        answer = &answers[origin_is_nvidias(caller)];
        map_put(&routines->callers, &caller, sizeof caller, answer);
    }
    return *answer;
}

/* The first entry says whether all were found. */
static void **import(const struct wrapped_function *function, const char *const *symbols,
                     size_t extra)
{
    size_t count = 0;
    while (symbols[count])
        count++;
    void **table = xcalloc(1, (1 + count) * sizeof *table + extra);
    table[0] = table;
    for (size_t i = 0; i < count; i++)
        if (!(table[1 + i] = wrappers_sibling(function, symbols[i])))
            table[0] = NULL;
    return table;
}

void *routines_imports(struct client *client, const struct wrapped_call *call,
                       const char *const *symbols, size_t extra)
{
    struct routines *routines = &client->routines;
    const void *key[] = {call->function->library, symbols};
    if (!client->job.splits || inside != OUTSIDE)
        return NULL;
    pthread_mutex_lock(&client->lock);
    bool is_untouched = is_from_nvidia(routines, call->caller);
    void **table = map_get(&routines->imports, key, sizeof key);
    pthread_mutex_unlock(&client->lock);
    if (!table && !is_untouched) {
        void **made = import(call->function, symbols, extra);
        pthread_mutex_lock(&client->lock);
        if ((table = map_get(&routines->imports, key, sizeof key)))
            free(made);
        else
            map_put(&routines->imports, key, sizeof key, table = made);
        pthread_mutex_unlock(&client->lock);
    }
    return is_untouched || !table[0] ? NULL : table + 1;
}

struct phase *routines_begin(struct routine_call *call, const struct wrapped_call *wrapped,
                             enum library_kind library, int failure)
{
    memset(call, 0, sizeof *call); /* all bytes of a routine are in its key */
    call->wrapped = wrapped;
    call->library = library;
    call->failure = failure;
    call->phase_count = 1;
    struct phase *phase = call->phases;
    phase->model = "dense";
    phase->block[0] = phase->block[1] = 1;
    for (int axis = 0; axis < 3; axis++)
        phase->routine.extent[axis] = 1;
    return phase;
}

/* The host's fault on managed memory could not be served while the library reads it. */
bool routines_scalar(const struct client *client, struct routine *routine, int scalar,
                     uint64_t pointer, uint32_t size, bool is_on_device)
{
    if (!pointer || !size || (!is_on_device && memory_in_heap(client, pointer)))
        return false;
    if (is_on_device)
        routine->operands[scalar] =
            (struct routine_operand){pointer, .count = 1, .size = size, OPERAND_READ};
    else
        memcpy(scalar == OP_ALPHA ? routine->alpha : routine->beta,
               (const void *)(uintptr_t)pointer, size);
    return true;
}

bool routines_beta_is_zero(const struct routine *routine)
{
    return !routine->operands[OP_BETA].use && !routine->beta[0] && !routine->beta[1];
}

uint32_t routines_type_size(int type)
{
    enum { R_32F = 0, R_64F = 1, R_16F = 2, C_32F = 4, C_64F = 5, R_16BF = 14 };
    static const unsigned char sizes[] = {
        [R_16F] = 2, [R_16BF] = 2, [R_32F] = 4, [R_64F] = 8, [C_32F] = 8, [C_64F] = 16};
    return (unsigned)type < COUNT_OF(sizes) ? sizes[type] : 0;
}

struct routine_operand routines_matrix(struct matrix matrix, int row_axis, int column_axis,
                                       uint64_t depth, enum operand_use use)
{
    uint64_t steps[AXIS_DEPTH + 1] = {[2] = matrix.batch_stride * matrix.size};
    steps[matrix.is_transposed ? column_axis : row_axis] = matrix.size;
    steps[matrix.is_transposed ? row_axis : column_axis] = matrix.leading * matrix.size;
    return (struct routine_operand){matrix.start,
                                    {steps[0], steps[1], steps[2]},
                                    steps[AXIS_DEPTH] ? depth : 1,
                                    steps[AXIS_DEPTH],
                                    matrix.size,
                                    use};
}

/* Mapping memory could break a capture, or wait for a kernel that waits for the host. */
uint64_t routines_scratch(struct client *client)
{
    struct routines *routines = &client->routines;
    pthread_mutex_lock(&client->lock);
    const struct block *block = memory_block_at(client, routines->scratch);
    if (!block || block->id != routines->scratch_id) {
        block = client_fault(client) || order_obstacle_now(client) || !order_may_wait(client)
                    ? NULL
                    : memory_allocate(client, SCRATCH_RESULT + SCALAR_BYTES_MAX);
        routines->scratch = block ? block->start : 0;
        routines->scratch_id = block ? block->id : 0;
    }
    uint64_t start = routines->scratch;
    pthread_mutex_unlock(&client->lock);
    return start;
}

struct image *routines_models(struct client *client)
{
    if (!client->routines.models)
        client->routines.models = modules_own_image(models);
    return client->routines.models;
}

/* cuBLAS's header puts _v2 into many names. The report has them as the program's source does. */
static char *name_in_source(const char *function)
{
    char *name = xstrdup(function), *version = strstr(name, "_v2");
    if (version) {
        const char *rest = version + strlen("_v2");
        memmove(version, rest, strlen(rest) + 1);
    }
    return name;
}

/* The kernel that stands for the function with that model, or NULL. */
static struct kernel *kernel_for(struct client *client, const struct routine_call *call,
                                 const char *model)
{
    struct routines *routines = &client->routines;
    const void *key[] = {call->wrapped->function, model};
    struct kernel *kernel = map_get(&routines->kernels, key, sizeof key);
    if (!kernel) {
        struct routine_source source = {call->library, !call->keeps_bits,
                                        .least_arch = call->needs_trial ? client->job.arch : 0};
        if (!builds_describe(call->wrapped->function->library, &source))
            return NULL;
        snprintf(source.model, sizeof source.model, "%s", model);
        snprintf(source.function, sizeof source.function, "%s",
                 wrappers_name(call->wrapped->function));
        kernel = xmemdup(&(struct kernel){routines_models(client), name_in_source(source.function)},
                         sizeof *kernel);
        kernel->routine = xmemdup(&source, sizeof source);
        map_put(&routines->kernels, key, sizeof key, kernel);
    }
    return modules_introduce(client, kernel) && !kernel->is_opaque ? kernel : NULL;
}

/* What calls have in common that a library takes or refuses alike. */
struct kind {
    const void *function;
    uint64_t variant;
    struct routine routine;
};

enum { KIND_BYTES = offsetof(struct kind, routine) + ROUTINE_KEY_BYTES };

static void find_kind(const struct routine_call *call, struct kind *kind)
{
    *kind = (struct kind){call->wrapped->function, call->variant};
    memcpy(&kind->routine, &call->phases[0].routine, sizeof kind->routine);
    for (int i = 0; i < OPERANDS; i++)
        kind->routine.operands[i].start %= ALIGNMENT_MAX;
}

static enum reason obstacle_in_memory(const struct client *client, const struct routine *routine)
{
    for (const struct routine_operand *operand = routine->operands;
         operand < routine->operands + OPERANDS; operand++) {
        if (!operand->use)
            continue;
        if (!memory_holds(client, region_span(operand->start, routine_span(routine, operand))))
            return REASON_FOREIGN_MEMORY;
        if (memory_block_at(client, operand->start)->exposed)
            return REASON_EXPORTED_MEMORY;
    }
    return REASON_NONE;
}

static bool is_aligned(const struct routine *routine)
{
    for (int i = 0; i < OPERANDS; i++)
        if (routine->operands[i].use && routine->operands[i].start % routine->operands[i].size)
            return false;
    return true;
}

/* A call that the library refuses leaves its result as it was. */
static void keep_old_bytes(struct routine *routine)
{
    for (int i = 0; i < OPERANDS; i++)
        if (routine->operands[i].use & OPERAND_WRITTEN)
            routine->operands[i].use |= OPERAND_READ;
}

/* A call on its way through the client. */
struct job {
    struct client *client;
    struct routine_call *call;
    bool has_begun; /* somewhere, so it is too late to leave it untouched */
    bool is_at_home;
    int status; /* from the library there */
    unsigned char result[SCALAR_BYTES_MAX];
};

/* It stands in the place of a driver's function, so the lock is released meanwhile. */
static CUresult call_library(struct job *job)
{
    job->has_begun = job->is_at_home = true;
    job->status = (int)forward_inside(job->client, job->call->wrapped, RUNNING);
    return job->status ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

/* The daemon hears of the download wherever the call runs, so that the step stays the same. */
static CUresult take_result(struct job *job, const struct offer *offer)
{
    struct client *client = job->client;
    struct copy copy = {COPY_DOWNLOAD, 1, .width = job->call->result_size, 1, 1};
    copy.to = copy_packed(&copy, (uintptr_t)job->result);
    copy.from = copy_packed(&copy, client->routines.scratch + SCRATCH_RESULT);
    copy_simplify(&copy);
    link_tell(client,
              (struct request){REQUEST_SAW_COPY, .stays_home = offer->obstacle != REASON_NONE,
                               .copy = copy},
              NULL, 0);
    if (job->is_at_home) {
        watch_collect(client);
        return client_fault(client);
    }
    order_expect_events(client);
    CUresult result = order_wait_home(client);
    if (result == CUDA_SUCCESS)
        result = staged_copy(client, &copy, offer->stream);
    return result == CUDA_SUCCESS ? order_wait_ranks(client, client->order.last) : result;
}

/* The daemon would find those in memory too, but perhaps only in the second phase. */
static enum reason obstacle_of(const struct client *client, const struct routine_call *call,
                               bool is_trial)
{
    for (size_t i = 0; i < call->phase_count; i++) {
        enum reason obstacle = obstacle_in_memory(client, &call->phases[i].routine);
        if (obstacle)
            return obstacle;
    }
    if (client->job.exact_sums && !call->keeps_bits)
        return REASON_EXACT_TILES;
    return is_trial ? REASON_FIRST_CALL : REASON_NONE;
}

static void note_accepted(struct routines *routines, const struct kind *kind)
{
    if (routines->accepted.count == ACCEPTED_MAX)
        map_clear(&routines->accepted, NULL);
    map_put(&routines->accepted, kind, KIND_BYTES, routines);
}

static CUresult on_routine(struct client *client, struct call *outer)
{
    struct job *job = ARG(outer, 1, struct job *);
    struct routine_call *call = job->call;
    if (!client->control || !order_single_context(client) || client->order.captures)
        return CUDA_ERROR_NOT_SUPPORTED;
    struct kind kind;
    if (call->needs_trial)
        find_kind(call, &kind);
    bool is_trial = call->needs_trial && !map_get(&client->routines.accepted, &kind, KIND_BYTES);
    enum reason obstacle = obstacle_of(client, call, is_trial);
    struct offer offers[PHASES_MAX] = {0};
    void *values[PHASES_MAX];
    for (size_t i = 0; i < call->phase_count; i++) {
        struct phase *phase = &call->phases[i];
        if (is_trial)
            keep_old_bytes(&phase->routine);
        values[i] = &phase->routine;
        offers[i] = (struct offer){
            .launch = routine_launch(&phase->routine, phase->block[0], phase->block[1]),
            .values = &values[i],
            .stream = call->stream ? call->stream : CU_STREAM_LEGACY,
            .obstacle = obstacle,
            .kernel = kernel_for(client, call, phase->model),
            .least_seconds = call->multiply_adds / (client->job.threads * RATE_OF_THREAD)};
        if (!offers[i].kernel || !launch_is_possible(&offers[i].launch) ||
            !is_aligned(&phase->routine))
            return CUDA_ERROR_NOT_SUPPORTED;
    }
    CUresult result =
        launch_phases(client, outer, offers, call->phase_count, call->workspace, &job->has_begun);
    if (result == CUDA_SUCCESS && is_trial)
        note_accepted(&client->routines, &kind);
    return result == CUDA_SUCCESS && call->result ? take_result(job, offers) : result;
}

uint64_t routines_run(struct client *client, struct routine_call *call)
{
    static const struct rule queues = {"", on_routine, RULE_QUEUES},
                             waits = {"", on_routine, RULE_QUEUES | RULE_WAITS};
    struct job job = {client, call};
    struct entry_point entry = {(void *)call_library, call->result ? &waits : &queues};
    struct call outer = {&entry, {(uintptr_t)&job}};
    CUresult result =
        client->managed.is_in_use ? managed_dispatch(client, &outer) : call_handler(client, &outer);
    /* The library will meet an earlier fault, or a lack of room, for itself. */
    if (!job.has_begun)
        return wrapped_forward(call->wrapped);
    if (job.status || result != CUDA_SUCCESS)
        return job.status ? job.status : call->failure;
    if (call->result && !job.is_at_home)
        memcpy(call->result, job.result, call->result_size);
    return 0;
}
