/* The library's entry points: the driver's exported symbols, and what cuGetProcAddress gives out.
 */
#include <dlfcn.h>
#include <stdatomic.h>

#include "common/alloc.h"
#include "runtime/audit/locate.h"
#include "runtime/client/bypass.h"
#include "runtime/client/client.h"
#include "runtime/client/wrappers.h"

#define WORD_TYPES_6 uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t
#define PARAMETERS                                                                          \
    uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g,     \
        uint64_t h, uint64_t i, uint64_t j, uint64_t k, uint64_t l, uint64_t m, uint64_t n, \
        uint64_t o, uint64_t p, uint64_t q, uint64_t r, double x, double y
#define CALL(entry)                                                         \
    (&(struct call){entry,                                                  \
                    {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r}, \
                    {x, y},                                                 \
                    __builtin_return_address(0)})

/* Some callers pass fewer words, and what is read in their place is never used. */
#define FORWARDER __attribute__((no_sanitize("address", "thread")))

typedef CUresult forwarder_fn(WORD_TYPES_6, WORD_TYPES_6, WORD_TYPES_6, double, double);

/* dispatch() has this inlined, to keep one frame less open: see bypass.h. */
static inline CUresult forward(const struct call *call)
{
    const uint64_t *w = call->words;
    forwarder_fn *real = (forwarder_fn *)call->entry->real;
    return real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12],
                w[13], w[14], w[15], w[16], w[17], call->floats[0], call->floats[1]);
}

CUresult call_forward(const struct call *call)
{
    return forward(call);
}

CUstream call_stream(const struct call *call)
{
    const struct entry_point *entry = call->entry;
    CUstream stream = entry->rule->stream ? ARG(call, entry->rule->stream, CUstream) : NULL;
    if (stream)
        return stream;
    return entry->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

CUresult call_handler(struct client *client, struct call *call)
{
    const struct rule *rule = call->entry->rule;
    pthread_mutex_lock(&client->lock);
    if (client->graphs.replay_stream)
        graphs_await_replay(client, call);
    bool heeds_fault = !(rule->flags & RULE_AFTER_FAULT);
    CUresult result =
        heeds_fault && client_fault(client) ? client->fault : rule->handler(client, call);
    /* Work at home that has waited for the ranks ends well even if theirs has not. */
    if (result == CUDA_SUCCESS && heeds_fault && rule->flags & RULE_WAITS)
        result = client_fault(client);
    bool must_finish = rule->flags & RULE_SYNC_MEMOP && client->memory.synchronous;
    pthread_mutex_unlock(&client->lock);
    if (must_finish && result == CUDA_SUCCESS)
        result = cuda.cuStreamSynchronize(call_stream(call));
    return result;
}

/* The driver's interface has no place for a context of ours, so the process has this one. */
static struct client the_client = CLIENT_INITIALIZER;
static bool driver_loaded;

/* In the child of a process that has used the driver, which refuses all its calls. */
static bool is_forked;

static void after_fork(void)
{
    pthread_mutex_init(&the_client.lock, NULL);
    is_forked = the_client.link.has_tried;
    link_detach(&the_client);
}

static void load_driver(void)
{
    struct error error;
    char *path = locate_driver();
    if (!path)
        log_line("%s is not set, so the GPU driver cannot be found; the job's command must not "
                 "clear it",
                 JOB_DRIVER);
    else if (driver_open(path, &error) < 0)
        log_line("cannot load the GPU driver: %s", error.text);
    else
        driver_loaded = true;
    free(path);
    pthread_atfork(NULL, NULL, after_fork);
}

/* The real driver, or NULL. */
static void *client_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return driver_loaded ? cuda.library : NULL;
}

static CUresult attempt(struct call *call)
{
    if (!call->entry->rule->handler || is_forked)
        return call_forward(call);
    CUresult result;
    if (the_client.routines.threads_inside && routines_serve_inner(&the_client, call, &result))
        return result;
    return the_client.managed.is_in_use ? managed_dispatch(&the_client, call)
                                        : call_handler(&the_client, call);
}

/* Any call may need the memory that the program has freed: for code, a stack or an array, say. */
static CUresult retry_with_room(struct call *call)
{
    pthread_mutex_lock(&the_client.lock);
    bool has_room = frees_reclaim(&the_client, true);
    has_room = pool_empty(&the_client) || has_room || arrays_recall(&the_client);
    pthread_mutex_unlock(&the_client.lock);
    return has_room ? attempt(call) : CUDA_ERROR_OUT_OF_MEMORY;
}

/*
 * Few programs check their launches, since on one GPU those do not run out of memory. So after one
 * that has, every wait fails too, until the program shows that it knows by freeing something.
 */
__attribute__((noinline)) static CUresult dispatch(struct call *call)
{
    atomic_bool *has_lost_launch = &the_client.memory.has_lost_launch;
    unsigned flags = call->entry->rule->flags;
    struct offer offer;
    CUresult result;
    if (flags & RULE_LAUNCH && !is_forked && bypass_begin(&the_client, call, &offer)) {
        result = forward(call);
        bypass_end(&the_client, &offer, result);
    } else {
        result = attempt(call);
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY && !is_forked)
        result = retry_with_room(call);
    if (call->is_lost)
        *has_lost_launch = true;
    if (!*has_lost_launch || result != CUDA_SUCCESS)
        return result;
    if (flags & RULE_FREES)
        *has_lost_launch = false;
    return *has_lost_launch && flags & RULE_WAITS ? CUDA_ERROR_OUT_OF_MEMORY : result;
}

EXPORT wrapped_entry_fn rhac_wrapped_call;
uint64_t rhac_wrapped_call(struct wrapped_call *call)
{
    return is_forked ? wrapped_forward(call) : wrappers_call(&the_client, call);
}

/* Exported symbols find their driver function and their rule at the first call. */
struct export
{
    const char *symbol;
    struct entry_point entry;
    atomic_bool resolved;
};

static void resolve(struct export *export)
{
    void *library = client_driver();
    pthread_mutex_lock(&the_client.lock);
    if (!export->resolved) {
        export->entry.real = library ? dlsym(library, export->symbol) : NULL;
        export->entry.rule = rule_for_symbol(export->symbol, &export->entry.per_thread);
        export->resolved = true;
    }
    pthread_mutex_unlock(&the_client.lock);
}

__attribute__((noinline)) static CUresult call_export(struct export *export, struct call *call)
{
    if (!export->resolved)
        resolve(export);
    if (!export->entry.real)
        return client_driver() ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_NO_DEVICE;
    return dispatch(call);
}

#define ENTRY(symbol)                                     \
    EXPORT forwarder_fn export_##symbol __asm__(#symbol); \
    FORWARDER CUresult export_##symbol(PARAMETERS)        \
    {                                                     \
        static struct export export = {#symbol};          \
        return call_export(&export, CALL(&export.entry)); \
    }
#include "runtime/client/exports.inc"

/* cuGetProcAddress gives out one of these for each driver function that is not harmless. */
/* clang-format off */
#define TIMES_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TIMES_64(X, n) TIMES_8(X, n##0) TIMES_8(X, n##1) TIMES_8(X, n##2) TIMES_8(X, n##3) \
                       TIMES_8(X, n##4) TIMES_8(X, n##5) TIMES_8(X, n##6) TIMES_8(X, n##7)
#define TIMES_512(X, n) TIMES_64(X, n##0) TIMES_64(X, n##1) TIMES_64(X, n##2) TIMES_64(X, n##3) \
                        TIMES_64(X, n##4) TIMES_64(X, n##5) TIMES_64(X, n##6) TIMES_64(X, n##7)
#define EACH_SPARE(X) TIMES_512(X, 00) TIMES_512(X, 01)
/* clang-format on */

static struct entry_point spare_entries[2 * 512];

#define SPARE(octal)                                    \
    FORWARDER static CUresult spare_##octal(PARAMETERS) \
    {                                                   \
        return dispatch(CALL(&spare_entries[octal]));   \
    }
EACH_SPARE(SPARE)

#define SPARE_ADDRESS(octal) spare_##octal,
static forwarder_fn *const spares[] = {EACH_SPARE(SPARE_ADDRESS)};

static void *spare_for(struct entry_point entry)
{
    static size_t used;
    size_t at = 0;
    while (at < used &&
           (spare_entries[at].real != entry.real || spare_entries[at].rule != entry.rule ||
            spare_entries[at].per_thread != entry.per_thread))
        at++;
    if (at == COUNT_OF(spares))
        log_fatal("the program uses more than %zu driver functions that RHAC must see", at);
    if (at == used)
        spare_entries[used++] = entry;
    return (void *)spares[at];
}

/* A newer release may give an old name another signature or meaning. */
static bool has_changed(const char *name, void *real, int version, cuuint64_t flags)
{
    void *known = real;
    return version > RULES_CUDA_VERSION &&
           (cuda.cuGetProcAddress(name, &known, RULES_CUDA_VERSION, flags, NULL) != CUDA_SUCCESS ||
            known != real);
}

CUresult on_get_proc_address(struct client *client, struct call *call)
{
    (void)client;
    const char *name = ARG(call, 1, const char *);
    void **function = ARG(call, 2, void **);
    int version = ARG(call, 3, int);
    cuuint64_t flags = ARG(call, 4, cuuint64_t);
    CUresult result = call_forward(call);
    if (result != CUDA_SUCCESS || !*function)
        return result;

    const struct rule *rule =
        rule_for_name(name, version, has_changed(name, *function, version, flags));
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    if (rule->handler)
        *function = spare_for((struct entry_point){*function, rule, per_thread});
    return result;
}
