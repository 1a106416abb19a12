#include "runtime/jit/tuner.h"

#include <math.h>
#include <string.h>

#include "runtime/plan/variants.h"

/* Shapes of launch that a kernel is tuned for; and how often its constants may turn out to vary. */
enum { SHAPES = 4, RESTARTS_MAX = 3 };

enum { TRIALS_MAX = 12, SAME_SHARES_LEAST = 4 };

/* A shape is forgotten after so many launches of others; sooner if this rank's share has changed.
 */
enum { LAUNCHES_TO_FORGET = 1024, LAUNCHES_TO_FORGET_SHARE = 32 };

/* Timing costs as much as a short launch does. */
enum { LAUNCHES_PER_SAMPLE = 16, SHORT_LAUNCHES_PER_SAMPLE = 256 };

/* Seconds. A launch must be this long, and all of its kind that long, before any tuning. */
static const double SHORT_LAUNCH = 50e-6, WARM_UP = 10e-3;

/* A variant is tried for so long, in turn with the best. */
static const double MATCH = 20e-3;

/* Waiting for the end of such a launch costs nothing. */
static const double LONG_LAUNCH = 5e-3;

/* A variant must beat the best by this part. Trials may lose that part of the kernel's time. */
static const double MARGIN = 0.02, STAKE = 0.02;

struct shape {
    uint32_t grid[3], block[3], shared_bytes;
    int magnitude; /* of this rank's share */
};

struct contender {
    struct code code;
    struct variant variant; /* its `fixed` marks the parameters that are constants in it */
    double seconds;         /* the mean of its trials; older ones fade */
    double last, before;    /* the seconds of the last two */
    unsigned trials;
};

struct tuning {
    struct shape shape;
    unsigned char *parameters; /* of the first launch */
    bool *fixed;               /* the bytes that have not changed since */
    double blocks;             /* of the first launch's share, to which all times are scaled */
    uint64_t launches, last_use;
    struct box share;     /* of the last launch, */
    uint64_t same_shares; /* and of so many before it */
    double spent, lost;   /* seconds, in all launches and in trials */

    bool started;
    struct variant variants[VARIANTS_MAX];
    unsigned count, next, restarts;
    struct compilation *compilation;
    struct contender best, rival; /* the best has no code while that is the plain one */

    bool was_timed;
    CUevent start, end;
    struct contender *timed; /* whose launch the events are around, or NULL */
    double timed_blocks;
};

struct tuner {
    struct code *plain;
    struct compiler *compiler;
    struct device *device;
    enum tune_choice choice;
    struct ptx_module *module;
    struct tuning tunings[SHAPES];
    uint64_t launches;
    struct tuning *current; /* of the launch under way, or NULL */
    struct contender *runner;
    bool timing; /* its next box is to be timed */
};

struct tuner *tuner_create(struct code *plain, struct compiler *compiler, enum tune_choice choice)
{
    return xmemdup(&(struct tuner){plain, compiler, compiler->device, choice},
                   sizeof(struct tuner));
}

static void dismiss(struct contender *contender)
{
    code_unload(&contender->code);
    free(contender->variant.fixed);
    *contender = (struct contender){0};
}

static void start_over(struct tuning *tuning)
{
    compiler_finish(tuning->compilation, NULL);
    tuning->compilation = NULL;
    dismiss(&tuning->best);
    dismiss(&tuning->rival);
    tuning->timed = NULL;
    tuning->started = false;
    tuning->count = tuning->next = 0;
}

static void clear(struct tuning *tuning)
{
    start_over(tuning);
    if (tuning->start)
        cuda.cuEventDestroy(tuning->start);
    if (tuning->end)
        cuda.cuEventDestroy(tuning->end);
    free(tuning->parameters);
    free(tuning->fixed);
    *tuning = (struct tuning){0};
}

void tuner_destroy(struct tuner *tuner)
{
    if (!tuner)
        return;
    for (int i = 0; i < SHAPES; i++)
        clear(&tuner->tunings[i]);
    ptx_module_destroy(tuner->module);
    free(tuner);
}

/* Handles are put in only at the launch, so none may become a constant. */
static void unfix_handles(const struct signature *signature, bool *fixed)
{
    for (size_t i = 0; i < signature->texture_count; i++)
        if (signature->textures[i].handle < signature_parameter_bytes(signature))
            memset(fixed + signature->textures[i].handle, false, sizeof(CUtexObject));
}

static struct shape shape_of(const struct box_launch *launch, double blocks)
{
    struct shape shape = {.shared_bytes = launch->launch.shared_bytes, .magnitude = ilogb(blocks)};
    memcpy(shape.grid, launch->launch.grid, sizeof shape.grid);
    memcpy(shape.block, launch->launch.block, sizeof shape.block);
    return shape;
}

/* What is lost if it makes room for another shape: nothing, its time so far, or too much. */
static double worth_of(const struct tuner *tuner, const struct tuning *tuning,
                       const struct shape *other)
{
    bool is_same_launch = memcmp(&tuning->shape, other, offsetof(struct shape, magnitude)) == 0;
    if (tuner->launches - tuning->last_use >
        (is_same_launch ? LAUNCHES_TO_FORGET_SHARE : LAUNCHES_TO_FORGET))
        return 0;
    return tuning->started ? INFINITY : tuning->spent;
}

/* A new shape takes the place of the one that is worth least. */
static struct tuning *find(struct tuner *tuner, const struct box_launch *launch, double blocks)
{
    struct shape shape = shape_of(launch, blocks);
    struct tuning *spare = NULL;
    double least = INFINITY;
    for (struct tuning *each = tuner->tunings; each < tuner->tunings + SHAPES; each++) {
        if (memcmp(&each->shape, &shape, sizeof shape) == 0)
            return each;
        double worth = each->launches ? worth_of(tuner, each, &shape) : -1;
        spare = worth < least ? each : spare;
        least = fmin(worth, least);
    }
    if (!spare)
        return NULL;
    clear(spare);
    size_t size = launch->parameters.count;
    *spare = (struct tuning){shape, xmemdup(launch->parameters.at, size), xcalloc(size, 1), blocks};
    memset(spare->fixed, true, size);
    memset(spare->fixed + size - sizeof(struct box_parameter), false, sizeof(uint32_t[3]));
    unfix_handles(tuner->plain->source->signature, spare->fixed);
    device_note(tuner->device, cuda.cuEventCreate(&spare->start, 0));
    device_note(tuner->device, cuda.cuEventCreate(&spare->end, 0));
    return spare;
}

static void watch_parameters(struct tuning *tuning, const byte_list *parameters)
{
    bool broken = false;
    for (size_t i = 0; i < parameters->count; i++) {
        if (!tuning->fixed[i] || tuning->parameters[i] == (unsigned char)parameters->at[i])
            continue;
        tuning->fixed[i] = false;
        broken |= (tuning->best.variant.fixed && tuning->best.variant.fixed[i]) ||
                  (tuning->rival.variant.fixed && tuning->rival.variant.fixed[i]);
    }
    if (broken) {
        start_over(tuning);
        if (++tuning->restarts == RESTARTS_MAX)
            memset(tuning->fixed, false, parameters->count);
    }
}

/* Other blocks may take another time. Shares that keep taking turns are timed together, though. */
static void watch_share(struct tuning *tuning, const struct box *share)
{
    if (memcmp(share, &tuning->share, sizeof *share) == 0) {
        tuning->same_shares++;
        return;
    }
    if (tuning->same_shares >= SAME_SHARES_LEAST) {
        tuning->best.trials = tuning->rival.trials = 0;
        tuning->timed = NULL;
    }
    tuning->share = *share;
    tuning->same_shares = 0;
}

static bool is_open(const struct tuning *tuning)
{
    return tuning->next < tuning->count || tuning->compilation || tuning->rival.code.module;
}

static void read_time(struct device *device, struct tuning *tuning)
{
    if (!tuning->timed)
        return;
    bool waits =
        tuning->rival.code.module || (is_open(tuning) && tuning->best.seconds > LONG_LAUNCH);
    if (!waits && !device_over(device, cuda.cuEventQuery(tuning->end)))
        return;
    device_await(device, tuning->end);
    float milliseconds = 0;
    cuda.cuEventElapsedTime(&milliseconds, tuning->start, tuning->end);
    struct contender *timed = tuning->timed;
    double seconds = milliseconds / 1e3 * tuning->blocks / tuning->timed_blocks;
    tuning->was_timed = true;
    timed->trials += timed->trials < TRIALS_MAX;
    timed->seconds += (seconds - timed->seconds) / timed->trials;
    timed->before = timed->last;
    timed->last = seconds;
    if (timed == &tuning->rival)
        tuning->lost += fmax(seconds - tuning->best.seconds, 0);
    tuning->timed = NULL;
}

static void promote(struct tuning *tuning)
{
    dismiss(&tuning->best);
    tuning->best = tuning->rival;
    tuning->rival = (struct contender){0};
    tuning->timed = NULL;
}

static void judge(struct tuning *tuning)
{
    const struct contender *rival = &tuning->rival;
    bool hopeless = rival->trials > 1 && rival->seconds > 1.5 * tuning->best.seconds;
    if (!rival->trials || !tuning->best.trials ||
        (rival->trials < TRIALS_MAX && rival->trials * rival->seconds < MATCH && !hopeless))
        return;
    if (rival->seconds < (1 - MARGIN) * tuning->best.seconds)
        promote(tuning);
    else
        dismiss(&tuning->rival);
}

static const struct ptx_function *parse(struct tuner *tuner)
{
    const struct source *source = tuner->plain->source;
    if (!tuner->module)
        tuner->module = ptx_parse(source->ptx, NULL);
    return tuner->module ? ptx_find_kernel(tuner->module, source->symbol, NULL) : NULL;
}

static void list_variants(struct tuner *tuner, const struct box_launch *launch,
                          const struct box *box)
{
    struct tuning *tuning = tuner->current;
    const struct ptx_function *kernel = parse(tuner);
    int resident = 0;
    tuning->started = true;
    if (!kernel ||
        cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &resident, tuner->plain->function, (int)launch_block_threads(&launch->launch),
            launch->launch.shared_bytes) != CUDA_SUCCESS)
        return;
    double waves = box_blocks(box) / resident /
                   driver_attribute(tuner->device->id, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    struct prospect prospect = {vary_freedom(tuner->module, kernel), *box,
                                tuner->choice == TUNE_ALWAYS ? INFINITY : waves,
                                launch->hints.reuse};
    tuning->count = variants_list(&prospect, tuning->variants);
    for (struct variant *each = tuning->variants; each < tuning->variants + tuning->count; each++) {
        each->parameters = prospect.freedom.constants ? tuning->parameters : NULL;
        each->block = tuning->shape.block;
        each->unrolls |= tuner->choice == TUNE_ALWAYS && prospect.freedom.unrolls;
    }
}

static void compile_next(struct tuner *tuner, size_t size)
{
    struct tuning *tuning = tuner->current;
    struct variant *variant = &tuning->rival.variant;
    *variant = tuning->variants[tuning->next++];
    variant->fixed = variant->parameters ? xmemdup(tuning->fixed, size) : NULL;
    char *ptx = vary_print(tuner->module, parse(tuner), variant);
    tuning->compilation = compiler_start(tuner->compiler, ptx, COMPILE_LINK, NO_CLAIM);
    free(ptx);
}

/* A larger stack could make the launch fail for want of memory. */
static int stack_of(const struct code *code)
{
    int bytes = 0;
    cuda.cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, code->function);
    return bytes;
}

static void load_rival(struct tuner *tuner, const struct launch *launch)
{
    struct tuning *tuning = tuner->current;
    struct code *code = &tuning->rival.code;
    bool usable = code_load(code, tuner->plain->source, tuning->compilation) == CUDA_SUCCESS &&
                  code_admit(code, launch) == CUDA_SUCCESS &&
                  stack_of(code) <= stack_of(tuner->plain);
    tuning->compilation = NULL;
    code->walk = tuning->rival.variant.walk;
    if (!usable)
        dismiss(&tuning->rival);
    else if (tuning->best.seconds < MATCH)
        tuning->best.trials = 0;
}

static void adopt_first(struct tuner *tuner, const struct box_launch *launch, const struct box *box)
{
    struct tuning *tuning = tuner->current;
    list_variants(tuner, launch, box);
    if (!tuning->count)
        return;
    compile_next(tuner, launch->parameters.count);
    load_rival(tuner, &launch->launch);
    promote(tuning);
    tuning->count = 0;
}

static void explore(struct tuner *tuner, const struct box_launch *launch, const struct box *box)
{
    struct tuning *tuning = tuner->current;
    if (!tuning->started && tuning->best.seconds > SHORT_LAUNCH && tuning->spent > WARM_UP)
        list_variants(tuner, launch, box);
    if (tuning->compilation && compiler_await(tuning->compilation, 0) && tuning->best.trials)
        load_rival(tuner, &launch->launch);
    if (tuning->next < tuning->count && !tuning->compilation && !tuning->rival.code.module &&
        compiler_is_idle(tuner->compiler) && tuning->lost <= STAKE * tuning->spent)
        compile_next(tuner, launch->parameters.count);
}

/*
 * The ranks' balance is looked at more often than a long launch is timed. One that was slow by
 * chance would show in the mean at several looks in a row, so the shorter of the last two counts.
 */
static struct estimate estimate_share(const struct tuning *tuning, const struct box *box)
{
    const struct contender *best = &tuning->best;
    bool is_long = best->seconds > LONG_LAUNCH;
    double seconds = is_long && best->trials > 1 ? fmin(best->last, best->before) : best->seconds;
    return (struct estimate){tuning->was_timed ? seconds * box_blocks(box) / tuning->blocks : NAN,
                             is_open(tuning) || best->trials < (is_long ? 2 : 1)};
}

struct estimate tuner_prepare(struct tuner *tuner, const struct box_launch *launch,
                              const struct box *box)
{
    struct tuning *tuning = tuner->current = find(tuner, launch, box_blocks(box));
    tuner->launches++;
    if (!tuning)
        return (struct estimate){launch->hints.seconds};
    tuning->last_use = tuner->launches;
    watch_share(tuning, box);
    watch_parameters(tuning, &launch->parameters);
    if (!tuning->launches++ || tuning->best.seconds == 0)
        tuning->best.seconds = launch->hints.seconds;
    bool samples = is_open(tuning) || tuning->best.seconds > SHORT_LAUNCH ||
                   tuning->launches % SHORT_LAUNCHES_PER_SAMPLE == 1;
    if (samples)
        read_time(tuner->device, tuning);
    judge(tuning);
    tuning->spent += tuning->best.seconds;
    if (tuner->choice == TUNE_ALWAYS && !tuning->started)
        adopt_first(tuner, launch, box);
    else if (tuner->choice == TUNE_AUTO && tuner->device->fault == CUDA_SUCCESS)
        explore(tuner, launch, box);
    bool is_on_trial = tuning->rival.code.module && tuning->rival.trials < tuning->best.trials;
    tuner->runner = is_on_trial ? &tuning->rival : &tuning->best;
    tuner->timing =
        samples && !tuning->timed &&
        (tuning->rival.code.module || tuning->best.trials < TRIALS_MAX ||
         tuning->best.seconds > LONG_LAUNCH || tuning->launches % LAUNCHES_PER_SAMPLE == 1);
    return estimate_share(tuning, box);
}

/* Whether the best variant's constants are these parameters. */
static bool best_suits(const struct tuning *tuning, const byte_list *parameters)
{
    const bool *fixed = tuning->best.variant.fixed;
    for (size_t i = 0; fixed && i < parameters->count; i++)
        if (fixed[i] && tuning->parameters[i] != (unsigned char)parameters->at[i])
            return false;
    return true;
}

void tuner_resume(struct tuner *tuner, const struct box_launch *launch, const struct box *box)
{
    struct shape shape = shape_of(launch, box_blocks(box));
    tuner->current = NULL;
    tuner->timing = false;
    for (struct tuning *each = tuner->tunings; each < tuner->tunings + SHAPES; each++) {
        if (memcmp(&each->shape, &shape, sizeof shape) == 0 &&
            best_suits(each, &launch->parameters)) {
            tuner->current = each;
            tuner->runner = &each->best;
        }
    }
}

CUresult tuner_launch(struct tuner *tuner, struct box_launch *launch, const struct box *box)
{
    struct tuning *tuning = tuner->current;
    if (!tuning)
        return code_launch(tuner->plain, launch, box);
    struct contender *runner = tuner->runner;
    if (tuner->timing)
        device_note(tuner->device, cuda.cuEventRecord(tuning->start, tuner->device->stream));
    CUresult result = code_launch(runner->code.module ? &runner->code : tuner->plain, launch, box);
    if (tuner->timing) {
        device_note(tuner->device, cuda.cuEventRecord(tuning->end, tuner->device->stream));
        tuning->timed = runner;
        tuning->timed_blocks = box_blocks(box);
    }
    tuner->timing = false;
    return result;
}

char *tuner_describe(const struct tuner *tuner)
{
    const struct contender *best = tuner->current ? &tuner->current->best : NULL;
    return best && best->code.module ? variants_describe(&best->variant) : NULL;
}
