#include "runtime/analysis/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/cpus.h"
#include "common/map.h"
#include "common/paths.h"
#include "mapa/fatbin/binary.h"
#include "runtime/analysis/sources.h"

enum { PROCESSES_LEAST = 2, PROCESSES_MOST = 8, BATCH_MOST = 16 };

/* A larger program is mostly libraries, of whose kernels it launches few. */
enum { FORESEEN_FILE_BYTES = 64 << 20, FORESEEN_PTX_BYTES = 16 << 20 };

/* So many bytes of a program's cached results are parsed before they are asked for. */
enum { READ_AHEAD_BYTES = 512 << 10 };

/*
 * The cache has an entry for this symbol once it has been given all of an image's kernels. It has
 * their symbols, each after a newline.
 */
static const char all_kernels[] = "";

/* A kernel that was asked for or foreseen. It has neither bytes nor a failure while it is awaited.
 */
struct entry {
    char *symbol, *bytes, *failure;
    size_t size;
    struct result ahead; /* what the bytes say, until it is taken; or all zeros */
};

typedef VEC(struct entry *) entry_list;

struct image {
    struct packed_ptx ptx; /* without data if they could not be read */
    struct cache_key hash;
    struct map entries; /* by symbol */
    entry_list queued;
};

/* A process, and the kernels that it has yet to tell of. One that foresees lists those told of. */
struct batch {
    struct analysis analysis;
    struct image *image;
    struct cache_key tool;
    bool foresees;
    entry_list entries;
};

struct catalog {
    struct analyser *analyser;
    size_t processes; /* of each of the two kinds, at once */
    struct map images;
    struct sources sources;
    VEC(struct image *) queued, foreseen; /* those that need a process */
    VEC(struct batch) batches;
    entry_list fresh;   /* foreseen kernels that the cache did not have, */
    size_t fresh_taken; /* and how many of them have been given out */
    size_t bytes_read_ahead;
    uint64_t news;
};

struct catalog *catalog_create(struct analyser *analyser)
{
    size_t count = cpus_available() / 2;
    count = count < PROCESSES_LEAST  ? PROCESSES_LEAST
            : count < PROCESSES_MOST ? count
                                     : PROCESSES_MOST;
    return xmemdup(&(struct catalog){analyser, count}, sizeof(struct catalog));
}

static void destroy_entry(void *item)
{
    struct entry *entry = item;
    free(entry->symbol);
    free(entry->bytes);
    free(entry->failure);
    result_clear(&entry->ahead);
    free(entry);
}

static void destroy_image(void *item)
{
    struct image *image = item;
    map_clear(&image->entries, destroy_entry);
    VEC_FREE(image->queued);
    free((void *)image->ptx.data);
    free(image);
}

void catalog_destroy(struct catalog *catalog)
{
    VEC_EACH (batch, catalog->batches) {
        analysis_stop(&batch->analysis);
        VEC_FREE(batch->entries);
    }
    VEC_FREE(catalog->batches);
    VEC_FREE(catalog->queued);
    VEC_FREE(catalog->foreseen);
    VEC_FREE(catalog->fresh);
    map_clear(&catalog->images, destroy_image);
    sources_clear(&catalog->sources);
    free(catalog);
}

/* Takes over the data. The PTX counts as it is packed, so that a hit decompresses nothing. */
static struct image *image_of(struct catalog *catalog, struct packed_ptx ptx)
{
    char *form = xasprintf("packing=%d size=%" PRIu64 " check=%d", ptx.packing, ptx.plain_size,
                           catalog->analyser->checks);
    struct cache_key hash = cache_hash((struct cache_key){0}, form, strlen(form));
    free(form);
    if (ptx.data)
        hash = cache_hash(hash, ptx.data, ptx.size);
    struct image *image = map_get(&catalog->images, &hash, sizeof hash);
    if (image) {
        free((void *)ptx.data);
        return image;
    }
    image = xmemdup(&(struct image){ptx, hash}, sizeof *image);
    map_put(&catalog->images, &hash, sizeof hash, image);
    return image;
}

struct image *catalog_add(struct catalog *catalog, struct packed_ptx ptx, int fd)
{
    size_t size = 0;
    char *data = read_all(fd, ptx.size, &size);
    if (size != ptx.size) {
        free(data);
        data = NULL;
    }
    ptx.data = data;
    return image_of(catalog, ptx);
}

void catalog_keep_source(struct catalog *catalog, const void *cubin, size_t size,
                         const struct packed_ptx *ptx)
{
    sources_keep(&catalog->sources, cubin, size, ptx);
}

struct image *catalog_add_cubin(struct catalog *catalog, const void *cubin, size_t size)
{
    struct packed_ptx ptx;
    return sources_find(&catalog->sources, cubin, size, &ptx) ? image_of(catalog, ptx) : NULL;
}

static struct cache_key key_of(struct cache_key tool, const struct image *image, const char *symbol)
{
    return cache_hash(cache_hash(tool, &image->hash, sizeof image->hash), symbol, strlen(symbol));
}

static char *load(struct catalog *catalog, const struct image *image, const char *symbol,
                  size_t *size)
{
    return cache_load(key_of(analyser_hash(catalog->analyser), image, symbol), size);
}

/* A tool that was replaced meanwhile may not be the one that gave the result. */
static void store(struct catalog *catalog, const struct batch *batch, const char *symbol,
                  const char *bytes, size_t size)
{
    struct cache_key now = analyser_hash(catalog->analyser), unknown = {0};
    if (memcmp(&now, &batch->tool, sizeof now) == 0 && memcmp(&now, &unknown, sizeof now) != 0)
        cache_store(key_of(now, batch->image, symbol), bytes, size);
}

static struct entry *add_entry(struct image *image, const char *symbol)
{
    struct entry *entry = xmemdup(&(struct entry){xstrdup(symbol)}, sizeof *entry);
    map_put(&image->entries, symbol, strlen(symbol), entry);
    return entry;
}

static void enqueue(struct catalog *catalog, struct image *image, struct entry *entry)
{
    if (!image->queued.count)
        VEC_PUSH(catalog->queued, image);
    VEC_PUSH(image->queued, entry);
}

static struct result parse(const struct entry *entry)
{
    struct error error;
    json_t *json = json_loads(entry->bytes, 0, NULL);
    struct profile *profile = profile_from_json(json, &error);
    json_decref(json);
    if (!profile)
        return (struct result){.reason = xstrdup(error.text)};
    const char *reason = profile_reason(profile);
    size_t start = strlen(entry->bytes) + 1;
    if (profile_has_footprint(profile) && start < entry->size)
        return (struct result){profile, xstrdup(entry->bytes + start),
                               profile_may_split(profile) ? NULL : xstrdup(reason)};
    struct result opaque = {.reason = xstrdup(reason ? reason : "it has no PTX")};
    profile_destroy(profile);
    return opaque;
}

/* A first launch may wait for its profile, while now the program is only starting the driver. */
static void read_ahead(struct catalog *catalog, struct image *image, char *symbols)
{
    for (char *symbol;
         catalog->bytes_read_ahead < READ_AHEAD_BYTES && (symbol = strsep(&symbols, "\n"));) {
        size_t size;
        bool is_new = *symbol && !map_get(&image->entries, symbol, strlen(symbol));
        char *bytes = is_new ? load(catalog, image, symbol, &size) : NULL;
        if (!bytes)
            continue;
        struct entry *entry = add_entry(image, symbol);
        entry->bytes = bytes;
        entry->size = size;
        entry->ahead = parse(entry);
        catalog->bytes_read_ahead += size;
        log_debug("the profile of %.80s is read ahead", symbol);
    }
}

void catalog_foresee(struct catalog *catalog, const char *path, unsigned arch)
{
    struct stat file;
    struct binary binary;
    if (stat(path, &file) < 0 || file.st_size > FORESEEN_FILE_BYTES ||
        binary_read(path, arch, &binary, NULL) < 0)
        return;
    for (size_t i = 0; i < binary.modules.count && binary.plain_size <= FORESEEN_PTX_BYTES; i++) {
        struct packed_ptx *ptx = &binary.modules.at[i].chosen;
        if (!ptx->data)
            continue;
        struct image *image = image_of(catalog, *ptx);
        ptx->data = NULL;
        size_t size;
        char *mark = load(catalog, image, all_kernels, &size);
        if (mark)
            read_ahead(catalog, image, mark);
        else
            VEC_PUSH(catalog->foreseen, image);
        free(mark);
    }
    binary_release(&binary);
}

bool catalog_take(struct catalog *catalog, struct image *image, const char *symbol,
                  struct result *result)
{
    struct entry *entry = map_get(&image->entries, symbol, strlen(symbol));
    if (!entry) {
        entry = add_entry(image, symbol);
        if (!image->ptx.data)
            entry->failure = xstrdup("its PTX is cut short");
        else if (!(entry->bytes = load(catalog, image, symbol, &entry->size)))
            enqueue(catalog, image, entry);
    }
    if (entry->ahead.profile || entry->ahead.reason)
        *result = entry->ahead;
    else if (entry->bytes)
        *result = parse(entry);
    else if (entry->failure)
        *result = (struct result){.reason = xstrdup(entry->failure)};
    entry->ahead = (struct result){0};
    return entry->bytes || entry->failure;
}

bool catalog_take_fresh(struct catalog *catalog, struct result *result)
{
    if (catalog->fresh_taken == catalog->fresh.count)
        return false;
    *result = parse(catalog->fresh.at[catalog->fresh_taken++]);
    return true;
}

void result_clear(struct result *result)
{
    profile_destroy(result->profile);
    free(result->ptx);
    free(result->reason);
}

static void note_failure(struct catalog *catalog, struct entry *entry, const struct error *error)
{
    entry->failure = xstrdup(error->text);
    catalog->news++;
}

static void note_result(struct catalog *catalog, struct batch *batch, struct printed_result result)
{
    struct entry *entry = map_get(&batch->image->entries, result.symbol, strlen(result.symbol));
    entry = entry ? entry : add_entry(batch->image, result.symbol);
    free(result.symbol);
    if (batch->foresees) {
        VEC_PUSH(catalog->fresh, entry);
        VEC_PUSH(batch->entries, entry);
    }
    if (entry->bytes) {
        free(result.bytes);
        return;
    }
    entry->bytes = result.bytes;
    entry->size = result.size;
    store(catalog, batch, entry->symbol, entry->bytes, entry->size);
    catalog->news++;
}

static void store_symbols(struct catalog *catalog, const struct batch *batch)
{
    char *symbols;
    size_t size;
    FILE *list = open_memstream(&symbols, &size);
    if (!list)
        return;
    VEC_EACH (entry, batch->entries)
        fprintf(list, "\n%s", (*entry)->symbol);
    fputc('\n', list);
    if (fclose(list) == 0)
        store(catalog, batch, all_kernels, symbols, size);
    free(symbols);
    log_debug("the analysis of a module has ended, with %zu kernels", batch->entries.count);
}

/* The first kernel without a result is what ended the process. The others get another one. */
static void end_batch(struct catalog *catalog, struct batch *batch, const struct error *error)
{
    VEC_EACH (entry, batch->entries) {
        if ((*entry)->bytes)
            continue;
        if (error)
            note_failure(catalog, *entry, error);
        else
            enqueue(catalog, batch->image, *entry);
        error = NULL;
    }
    if (batch->foresees)
        store_symbols(catalog, batch);
    analysis_stop(&batch->analysis);
    VEC_FREE(batch->entries);
}

/* Returns whether the batch goes on. */
static bool read_batch(struct catalog *catalog, struct batch *batch)
{
    struct printed_result result;
    struct error error;
    int status;
    while ((status = analysis_next(&batch->analysis, &result, &error)) > 0)
        note_result(catalog, batch, result);
    if (status < 0)
        end_batch(catalog, batch, &error);
    return status == 0;
}

static size_t count_batches(const struct catalog *catalog, bool foresees)
{
    size_t count = 0;
    VEC_EACH (batch, catalog->batches)
        count += batch->foresees == foresees;
    return count;
}

/* Gives one process its share of the last queued image's kernels. */
static void start_queued(struct catalog *catalog, size_t free_processes)
{
    struct image *image = VEC_LAST(catalog->queued);
    struct batch batch = {.image = image, .tool = analyser_hash(catalog->analyser)};
    char *symbols[BATCH_MOST + 1] = {0};
    size_t share =
        catalog->queued.count > 1 ? BATCH_MOST : (image->queued.count - 1) / free_processes + 1;
    while (image->queued.count && batch.entries.count < share && batch.entries.count < BATCH_MOST) {
        struct entry *entry = image->queued.at[--image->queued.count];
        if (entry->bytes)
            continue;
        symbols[batch.entries.count] = entry->symbol;
        VEC_PUSH(batch.entries, entry);
    }
    catalog->queued.count -= !image->queued.count;
    struct error error;
    if (batch.entries.count &&
        analysis_start(&batch.analysis, catalog->analyser, &image->ptx, symbols, &error) == 0) {
        VEC_PUSH(catalog->batches, batch);
        return;
    }
    VEC_EACH (entry, batch.entries)
        note_failure(catalog, *entry, &error);
    VEC_FREE(batch.entries);
}

static void start_foreseen(struct catalog *catalog)
{
    struct batch batch = {.image = catalog->foreseen.at[--catalog->foreseen.count],
                          .tool = analyser_hash(catalog->analyser),
                          .foresees = true};
    if (analysis_start(&batch.analysis, catalog->analyser, &batch.image->ptx, NULL, NULL) == 0)
        VEC_PUSH(catalog->batches, batch);
}

bool catalog_tend(struct catalog *catalog)
{
    size_t kept = 0;
    VEC_EACH (batch, catalog->batches) {
        if (read_batch(catalog, batch))
            catalog->batches.at[kept++] = *batch;
    }
    catalog->batches.count = kept;
    while (catalog->queued.count && count_batches(catalog, false) < catalog->processes)
        start_queued(catalog, catalog->processes - count_batches(catalog, false));
    while (catalog->foreseen.count && count_batches(catalog, true) < catalog->processes)
        start_foreseen(catalog);
    return catalog->batches.count != 0;
}

uint64_t catalog_news(const struct catalog *catalog)
{
    return catalog->news;
}
