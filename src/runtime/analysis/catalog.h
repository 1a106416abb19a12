/*
 * The analyses of one program's kernels. They come from the cache, or from processes of rhac-mapa
 * that run in the background. An *image* is the PTX of one module, known by its contents.
 */
#pragma once

#include "mapa/profile/profile.h"
#include "runtime/analysis/analyser.h"

struct catalog;
struct image;

struct catalog *catalog_create(struct analyser *analyser);
void catalog_destroy(struct catalog *catalog);

/* `fd` holds the data of `ptx`. If they cannot be read, the image's kernels all say so. */
struct image *catalog_add(struct catalog *catalog, struct packed_ptx ptx, int fd);

/* Keeps the PTX that a cubin was made from, also for later jobs. */
void catalog_keep_source(struct catalog *catalog, const void *cubin, size_t size,
                         const struct packed_ptx *ptx);

/* The image of the PTX that was kept for a cubin, or NULL. */
struct image *catalog_add_cubin(struct catalog *catalog, const void *cubin, size_t size);

/* Starts on the kernels in a program's file, so that they may be known before their first launch.
 */
void catalog_foresee(struct catalog *catalog, const char *path, unsigned arch);

/* What is known of a kernel. Without a profile it may touch anything. */
struct result {
    struct profile *profile;
    char *ptx;    /* rewritten, if there is a profile */
    char *reason; /* why it cannot be split, or NULL */
};

/*
 * Returns true with the result, which is then the caller's. Otherwise it sees to it that the kernel
 * gets analysed, and should be called again when catalog_news() has changed.
 */
bool catalog_take(struct catalog *catalog, struct image *image, const char *symbol,
                  struct result *result);

/* The next foreseen kernel that no earlier job had analysed, or false if there is none yet. */
bool catalog_take_fresh(struct catalog *catalog, struct result *result);

void result_clear(struct result *result);

/* Starts processes and reads their output. Returns whether any is left. */
bool catalog_tend(struct catalog *catalog);

/* A count of the results that have come. */
uint64_t catalog_news(const struct catalog *catalog);
