#include "runtime/paging/predictor.h"

enum {
    STREAMS = 32,
    RECENT = 32,          /* faults among which a stride is sought */
    NEAR = 4,             /* pages: a smaller step counts as sequential */
    FIRST_BATCH = 8,      /* pages of a stream, or records of a replay; later ones double */
    MOST_BYTES = 8 << 20, /* in one batch */
    MOST_RANGES = 256,    /* in one batch */
    MOST_RECORDS = 4096,
    OLDEST = 8, /* launches that a record lasts with no fault to confirm it */
};

struct stream {
    int64_t next, stride; /* a stride of 0 marks a free one */
    uint64_t batch, unconfirmed, used_at;
    bool write;
    bool ahead; /* the batch at `next` is given, but for its first NEAR pages */
};

/* One prediction, and the page that would have faulted without it. */
struct record {
    struct prediction prediction;
    uint64_t entry;
    unsigned age;
    bool ends_pattern, replayed;
};
typedef VEC(struct record) records;

struct predictor {
    uint64_t pages, page_size;
    struct predictor_counts *counts;
    records past;
    /* The rest is of the time since the last launch. */
    records present;
    struct pageset given;
    uint64_t faults;
    struct stream streams[STREAMS];
    struct recent {
        int64_t page;
        bool write;
    } recent[RECENT];
    size_t recent_count;
    struct replay {
        size_t next;
        uint64_t batch, unconfirmed;
    } replay;
};

struct predictor *predictor_create(uint64_t pages, uint64_t page_size,
                                   struct predictor_counts *counts)
{
    struct predictor *p = xcalloc(1, sizeof *p);
    *p = (struct predictor){pages, page_size, counts};
    pageset_init(&p->given, pages);
    return p;
}

void predictor_destroy(struct predictor *p)
{
    if (!p)
        return;
    predictor_launch(p);
    VEC_FREE(p->past);
    VEC_FREE(p->present);
    pageset_free(&p->given);
    free(p);
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Returns how many of the pages are new. */
static uint64_t give(struct predictor *p, struct record record, predictions *out)
{
    uint64_t before = p->given.members;
    pageset_put(&p->given, record.prediction.pages, true);
    p->counts->prefetched_bytes += (p->given.members - before) * p->page_size;
    if (record.age < OLDEST && p->present.count < MOST_RECORDS)
        VEC_PUSH(p->present, record);
    struct prediction *last = out->count ? &VEC_LAST(*out) : NULL;
    if (last && last->write == record.prediction.write &&
        last->pages.end == record.prediction.pages.first)
        last->pages.end = record.prediction.pages.end;
    else
        VEC_PUSH(*out, record.prediction);
    return p->given.members - before;
}

static void give_up(struct predictor *p, uint64_t *unconfirmed)
{
    p->counts->bytes_in_vain += *unconfirmed * p->page_size;
    *unconfirmed = 0;
}

static struct record *recall(struct predictor *p, uint64_t page, bool write)
{
    for (size_t i = 0; i < p->past.count; i++) {
        struct record *record = &p->past.at[(p->replay.next + i) % p->past.count];
        if (record->entry == page && record->prediction.write == write && !record->replayed)
            return record;
    }
    return NULL;
}

static void repeat(struct predictor *p, struct record *record, predictions *out)
{
    struct replay *replay = &p->replay;
    bool as_expected = replay->batch && record == &p->past.at[replay->next];
    if (!as_expected)
        give_up(p, &replay->unconfirmed);
    replay->batch = as_expected ? smaller(2 * replay->batch, MOST_RANGES) : FIRST_BATCH;
    replay->unconfirmed = 0;
    record->age = 0;
    for (uint64_t count = 0, pages = 0; count < replay->batch; count++, record++) {
        pages += record->prediction.pages.end - record->prediction.pages.first;
        if (count && pages * p->page_size > MOST_BYTES)
            break;
        if (!record->replayed)
            replay->unconfirmed +=
                give(p, (struct record){record->prediction, record->entry, record->age}, out);
        record->replayed = true;
        if (record->ends_pattern) {
            *replay = (struct replay){0};
            return;
        }
    }
    replay->next = record - p->past.at;
}

/* Gives the pages of a scan that lie between two distances from stream->next. */
static uint64_t give_stretch(struct predictor *p, const struct stream *stream, uint64_t from,
                             uint64_t to, predictions *out)
{
    uint64_t next = stream->next, left = stream->stride > 0 ? p->pages - next : next + 1;
    to = smaller(to, left);
    struct pages pages = stream->stride > 0 ? (struct pages){next + from, next + to}
                                            : (struct pages){next + 1 - to, next + 1 - from};
    /* A long scan is soon found again, so it leaves no record. */
    return from < to ? give(p, (struct record){{pages, stream->write}, .age = OLDEST}, out) : 0;
}

/*
 * A long scan is kept one batch ahead, so that the host reads while the next batch is copied. The
 * first pages of that batch are held back, and their fault asks for the one after.
 */
static void run_ahead(struct predictor *p, struct stream *stream, predictions *out)
{
    uint64_t batch = stream->batch;
    stream->unconfirmed = give_stretch(p, stream, 0, stream->ahead ? NEAR : batch, out);
    stream->unconfirmed += give_stretch(p, stream, batch + NEAR, 2 * batch, out);
    stream->ahead = true;
    stream->used_at = p->faults;
    stream->next += (int64_t)batch * stream->stride;
    if (stream->next < 0 || (uint64_t)stream->next >= p->pages)
        *stream = (struct stream){0};
}

static void advance(struct predictor *p, struct stream *stream, int64_t page, predictions *out)
{
    bool sequential = llabs(stream->stride) == 1;
    uint64_t most = sequential ? MOST_BYTES / p->page_size : MOST_RANGES;
    stream->batch = stream->batch ? smaller(2 * stream->batch, most) : FIRST_BATCH;
    if (sequential && stream->batch == most) {
        run_ahead(p, stream, out);
        return;
    }
    uint64_t room = stream->stride > 0 ? p->pages - 1 - page : (uint64_t)page;
    uint64_t left = room / llabs(stream->stride) + 1, count = smaller(stream->batch, left);
    uint64_t width = sequential ? count : 1;
    stream->unconfirmed = 0;
    for (uint64_t i = 0; i < count; i += width) {
        uint64_t entry = page + (int64_t)i * stream->stride;
        uint64_t first = stream->stride > 0 ? entry : entry + 1 - width;
        stream->unconfirmed +=
            give(p, (struct record){{{first, first + width}, stream->write}, entry}, out);
    }
    stream->next = page + (int64_t)count * stream->stride;
    stream->used_at = p->faults;
    if (count == left)
        *stream = (struct stream){0};
}

static struct stream *find_stream(struct predictor *p, int64_t page, bool write)
{
    for (struct stream *stream = p->streams; stream < p->streams + STREAMS; stream++) {
        int64_t beyond = stream->stride > 0 ? page - stream->next : stream->next - page;
        if (stream->stride && stream->write == write && beyond >= 0 &&
            beyond < (llabs(stream->stride) == 1 ? NEAR : 1))
            return stream;
    }
    return NULL;
}

static bool is_recent(const struct predictor *p, int64_t page, bool write)
{
    for (size_t i = 0; i < smaller(p->recent_count, RECENT); i++)
        if (p->recent[i].page == page && p->recent[i].write == write)
            return true;
    return false;
}

/* Two faults near each other make a scan, and three at equal distances a stride. Else 0. */
static int64_t find_stride(const struct predictor *p, int64_t page, bool write)
{
    int64_t found = 0;
    for (size_t i = 0; i < smaller(p->recent_count, RECENT); i++) {
        int64_t step = page - p->recent[i].page;
        if (!step || p->recent[i].write != write)
            continue;
        if (llabs(step) < NEAR)
            return step > 0 ? 1 : -1;
        if (is_recent(p, page - 2 * step, write) && (!found || llabs(step) < llabs(found)))
            found = step;
    }
    return found;
}

static struct stream *start_stream(struct predictor *p, int64_t page, bool write)
{
    int64_t stride = find_stride(p, page, write);
    if (!stride)
        return NULL;
    struct stream *oldest = p->streams;
    for (struct stream *stream = p->streams; stream < p->streams + STREAMS; stream++)
        oldest = stream->used_at < oldest->used_at ? stream : oldest;
    give_up(p, &oldest->unconfirmed);
    *oldest = (struct stream){.stride = stride, .write = write};
    return oldest;
}

void predictor_fault(struct predictor *p, uint64_t page, bool write, predictions *out)
{
    out->count = 0;
    p->faults++;
    p->counts->faults++;
    pageset_put(&p->given, (struct pages){page, page + 1}, true);
    struct stream *stream = find_stream(p, (int64_t)page, write);
    struct record *record = stream ? NULL : recall(p, page, write);
    if (record) {
        repeat(p, record, out);
    } else if (stream || (stream = start_stream(p, (int64_t)page, write))) {
        advance(p, stream, (int64_t)page, out);
    } else {
        p->recent[p->recent_count++ % RECENT] = (struct recent){(int64_t)page, write};
        give(p, (struct record){{{page, page + 1}, write}, page}, out);
    }
}

/* Keeps those of `from` that are young enough and were not copied by a replay. */
static void keep(records *kept, const records *from)
{
    VEC_EACH (record, *from) {
        if (!record->replayed && record->age < OLDEST && kept->count < MOST_RECORDS) {
            VEC_PUSH(*kept, *record);
            VEC_LAST(*kept).age++;
        }
        if (kept->count && (record->ends_pattern || record == &VEC_LAST(*from)))
            VEC_LAST(*kept).ends_pattern = true;
    }
}

void predictor_launch(struct predictor *p)
{
    if (!p->faults)
        return;
    records kept = {0};
    keep(&kept, &p->present);
    keep(&kept, &p->past);
    VEC_FREE(p->past);
    p->past = kept;
    for (struct stream *stream = p->streams; stream < p->streams + STREAMS; stream++) {
        give_up(p, &stream->unconfirmed);
        *stream = (struct stream){0};
    }
    give_up(p, &p->replay.unconfirmed);
    p->replay = (struct replay){0};
    PAGESET_EACH (run, &p->given, ((struct pages){0, p->pages}), true)
        pageset_put(&p->given, run, false);
    p->faults = p->recent_count = p->present.count = 0;
}
