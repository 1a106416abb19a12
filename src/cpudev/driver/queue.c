#include "cpudev/driver/queue.h"

#include <fenv.h>
#include <signal.h>
#include <sys/queue.h>

#include "cpudev/engine/print.h"

/* As on a GPU, a program that submits far ahead is made to wait. */
enum { MAX_PENDING = 1 << 16 };

struct item {
    struct work work;
    CUcontext context;
    STAILQ_ENTRY(item) link;
};

static STAILQ_HEAD(, item) items = STAILQ_HEAD_INITIALIZER(items);
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER;
static pthread_cond_t work_done = PTHREAD_COND_INITIALIZER;
static uint64_t submitted, completed;
static _Thread_local bool is_worker;

static void perform(const struct item *item)
{
    bool runs = item->work.run && !item->context->fault;
    pthread_mutex_unlock(&api_lock);
    CUresult result = runs ? item->work.run(item->work.data) : CUDA_SUCCESS;
    if (result)
        print_flush(); /* later calls fail before they wait */
    if (item->work.finish)
        item->work.finish(item->work.data);
    pthread_mutex_lock(&api_lock);
    if (result)
        item->context->fault = result;
}

static void *work_forever(void *unused)
{
    is_worker = true;
    /* Kernels must not inherit the program's rounding mode or its flushing of subnormals. */
    fesetenv(FE_DFL_ENV);
    pthread_mutex_lock(&api_lock);
    for (;;) {
        while (STAILQ_EMPTY(&items))
            pthread_cond_wait(&work_arrived, &api_lock);
        struct item *item = STAILQ_FIRST(&items);
        STAILQ_REMOVE_HEAD(&items, link);
        perform(item);
        free(item);
        completed++;
        pthread_cond_broadcast(&work_done);
    }
    return unused;
}

CUresult queue_start(void)
{
    /* Signals are for the program's own threads, but for the faults of its host functions. */
    sigset_t blocked, saved;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    pthread_t worker;
    int failed = pthread_create(&worker, NULL, work_forever, NULL);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (failed)
        return CUDA_ERROR_OPERATING_SYSTEM;
    pthread_setname_np(worker, "rhac-cpudev");
    pthread_detach(worker);
    return CUDA_SUCCESS;
}

bool queue_is_worker(void)
{
    return is_worker;
}

uint64_t queue_submit(CUcontext context, struct work work)
{
    struct item *item = xcalloc(1, sizeof *item);
    *item = (struct item){work, context};
    STAILQ_INSERT_TAIL(&items, item, link);
    pthread_cond_signal(&work_arrived);
    return ++submitted;
}

uint64_t queue_last(void)
{
    return submitted;
}

bool queue_is_done(uint64_t ticket)
{
    return completed >= ticket;
}

void queue_wait(uint64_t ticket)
{
    while (!queue_is_done(ticket))
        pthread_cond_wait(&work_done, &api_lock);
    print_flush();
}

void queue_throttle(void)
{
    if (submitted - completed > MAX_PENDING)
        queue_wait(submitted - MAX_PENDING / 2);
}
