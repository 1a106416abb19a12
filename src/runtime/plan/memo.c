#include "runtime/plan/memo.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* A footprint of fewer steps is evaluated again in some tens of microseconds. */
enum { STEPS_TO_KEEP = 300 };

/* With more, it forgets everything. */
enum { BYTES_MOST = 32 << 20 };

/* A box is kept for so many sets of answers, since its lists may be rewritten for ever. */
enum { VARIANTS_MOST = 6 };

enum { THREADS_MAX = 8 };

struct exchange {
    struct index_array question;
    bool is_answered;
    struct intervals values;
};

/* One evaluation. It is the inspector of its own footprint, and notes what the real one says. */
struct entry {
    struct inspector recorder; /* first, so that its function finds the rest */
    struct inspector *inspector;
    pthread_mutex_t *lock; /* around the real inspector, or NULL */
    VEC(struct exchange) exchanges;
    struct footprint footprint;
    struct entry *older; /* of the same box, with other answers */
};

typedef VEC(char) key_bytes;

static void append(key_bytes *key, const void *data, size_t size)
{
    VEC_RESERVE(*key, key->count + size);
    if (size)
        memcpy(key->at + key->count, data, size);
    key->count += size;
}

static key_bytes key_of(const struct profile *profile, const struct launch *launch,
                        const struct box *box, const struct footprint *options)
{
    const struct series *series = options->series;
    const uint64_t head[] = {(uintptr_t)profile,         launch->shared_bytes,
                             launch->args_size,          options->heap.start,
                             options->heap.length,       options->skips_overwrites,
                             options->inspector != NULL, series ? series->length : 0};
    key_bytes key = {0};
    append(&key, head, sizeof head);
    append(&key, launch->grid, sizeof launch->grid);
    append(&key, launch->block, sizeof launch->block);
    append(&key, box, sizeof *box);
    append(&key, launch->args, launch->args_size);
    if (series)
        append(&key, series->advances, series->count * sizeof *series->advances);
    return key;
}

static void destroy(void *first)
{
    for (struct entry *entry = first, *older; entry; entry = older) {
        older = entry->older;
        VEC_FREE(entry->exchanges);
        VEC_FREE(entry->footprint.touches);
        free(entry);
    }
}

void memo_clear(struct memo *memo)
{
    map_clear(&memo->entries, destroy);
    memo->bytes = 0;
}

static bool record(struct inspector *recorder, const struct index_array *question,
                   struct intervals *values)
{
    struct entry *entry = (struct entry *)recorder;
    if (entry->lock)
        pthread_mutex_lock(entry->lock);
    bool is_answered = entry->inspector->values(entry->inspector, question, values);
    if (entry->lock)
        pthread_mutex_unlock(entry->lock);
    VEC_PUSH(entry->exchanges, (struct exchange){*question, is_answered,
                                                 is_answered ? *values : (struct intervals){0}});
    return is_answered;
}

/* Returns NULL if the evaluation fails. */
static struct entry *evaluate(const struct profile *profile, const struct launch *launch,
                              const struct box *box, const struct footprint *options,
                              pthread_mutex_t *lock, struct error *error)
{
    struct entry *entry = xcalloc(1, sizeof *entry);
    *entry = (struct entry){{record}, options->inspector, lock};
    entry->footprint =
        (struct footprint){options->inspector ? &entry->recorder : NULL, .series = options->series,
                           .skips_overwrites = options->skips_overwrites, .heap = options->heap};
    if (footprint_evaluate(profile, launch, box, &entry->footprint, error) == 0)
        return entry;
    destroy(entry);
    return NULL;
}

/*
 * The same answers lead to the same questions. So up to the first other answer this asks just what
 * an evaluation would, and the inspector learns what the footprint rests on.
 */
static bool gets_same_answers(const struct entry *entry, struct inspector *inspector)
{
    VEC_EACH (exchange, entry->exchanges) {
        struct intervals values;
        bool is_answered = inspector->values(inspector, &exchange->question, &values);
        if (is_answered != exchange->is_answered ||
            (is_answered &&
             (values.count != exchange->values.count ||
              memcmp(values.at, exchange->values.at, values.count * sizeof *values.at) != 0)))
            return false;
    }
    return true;
}

static struct entry *find(const struct memo *memo, const key_bytes *key,
                          struct inspector *inspector)
{
    struct entry *entry = map_get(&memo->entries, key->at, key->count);
    while (entry && !gets_same_answers(entry, inspector))
        entry = entry->older;
    return entry;
}

/* Takes over the entry. */
static void keep(struct memo *memo, const key_bytes *key, struct entry *entry)
{
    if (memo->bytes > BYTES_MOST)
        memo_clear(memo);
    memo->bytes += sizeof *entry + key->count +
                   entry->exchanges.capacity * sizeof *entry->exchanges.at +
                   entry->footprint.touches.capacity * sizeof *entry->footprint.touches.at;
    entry->older = map_put(&memo->entries, key->at, key->count, entry);
    for (int kept = 1; entry->older && kept < VARIANTS_MOST; kept++)
        entry = entry->older;
    destroy(entry->older);
    entry->older = NULL;
}

static void copy_result(struct footprint *to, const struct footprint *from)
{
    to->touches.count = 0;
    VEC_EACH (touch, from->touches)
        VEC_PUSH(to->touches, *touch);
    to->work = from->work;
    to->iterations = from->iterations;
    to->is_guess = from->is_guess;
    to->steps = from->steps;
}

int memo_evaluate(struct memo *memo, const struct profile *profile, const struct launch *launch,
                  const struct box *box, struct footprint *footprint, struct error *error)
{
    if (!memo)
        return footprint_evaluate(profile, launch, box, footprint, error);
    key_bytes key = key_of(profile, launch, box, footprint);
    struct entry *found = find(memo, &key, footprint->inspector);
    struct entry *made = found ? NULL : evaluate(profile, launch, box, footprint, NULL, error);
    int status = found || made ? 0 : -1;
    memo->evaluations += !found;
    if (status == 0)
        copy_result(footprint, found ? &found->footprint : &made->footprint);
    if (made && made->footprint.steps >= STEPS_TO_KEEP)
        keep(memo, &key, made);
    else
        destroy(made);
    VEC_FREE(key);
    return status;
}

struct job {
    const struct box *box;
    struct footprint options;
    key_bytes key;
    struct entry *entry;
};

struct batch {
    const struct profile *profile;
    const struct launch *launch;
    VEC(struct job) jobs;
    atomic_size_t taken;
    pthread_mutex_t lock;
};

static void *work(void *argument)
{
    struct batch *batch = argument;
    for (size_t next; (next = batch->taken++) < batch->jobs.count;) {
        struct job *job = &batch->jobs.at[next];
        job->entry =
            evaluate(batch->profile, batch->launch, job->box, &job->options, &batch->lock, NULL);
    }
    return NULL;
}

/* This thread works too, so it does not matter if others cannot be started. */
static void run_batch(struct batch *batch, unsigned threads)
{
    pthread_t helpers[THREADS_MAX - 1];
    size_t count = 0;
    while (count + 1 < threads && count + 1 < batch->jobs.count && count < COUNT_OF(helpers) &&
           pthread_create(&helpers[count], NULL, work, batch) == 0)
        count++;
    work(batch);
    while (count)
        pthread_join(helpers[--count], NULL);
}

void memo_prefetch(struct memo *memo, const struct profile *profile, const struct launch *launch,
                   const struct footprint *options, const struct foreseen_box *boxes, size_t count)
{
    if (!memo || memo->threads < 2)
        return;
    struct batch batch = {profile, launch, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < count; i++) {
        struct job job = {&boxes[i].box, *options};
        job.options.skips_overwrites = boxes[i].skips_overwrites;
        job.key = key_of(profile, launch, job.box, &job.options);
        if (find(memo, &job.key, options->inspector))
            VEC_FREE(job.key);
        else
            VEC_PUSH(batch.jobs, job);
    }
    run_batch(&batch, memo->threads);
    memo->evaluations += batch.jobs.count;
    VEC_EACH (job, batch.jobs) {
        if (job->entry)
            keep(memo, &job->key, job->entry);
        VEC_FREE(job->key);
    }
    VEC_FREE(batch.jobs);
}
