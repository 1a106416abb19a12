/* What the pager asks of each of its implementations. */
#pragma once

#include "runtime/paging/pager.h"
#include "runtime/paging/pageset.h"

struct view {
    uint64_t address, size;
    uint64_t handle; /* the module's number for it, or its place in the eager pager's file */
    char *data;      /* what pager_data() gives */
    char *shared;    /* eager: the program's pages, of which `data` is the twin */
    struct pageset backed, readable, writable;
    struct pageset dirty; /* may have been written */
};

struct pager {
    const struct backend *backend;
    uint64_t page_size;
    VEC(struct view) views; /* by address */
    int link, faults, pagemap, file;
    uint64_t file_size;
    bool replaces_pages;
};

/* Functions that return int give -1 and set errno. Those that are NULL have nothing to do. */
struct backend {
    const char *name;
    /* Sets view->data, and returns the program's descriptor. */
    int (*open_view)(struct pager *pager, struct view *view, uint64_t *offset);
    void (*close_view)(struct pager *pager, struct view *view);
    int (*back)(struct pager *pager, struct view *view, struct pages pages);
    /* These two are called before view->readable and view->writable change. */
    int (*grant)(struct pager *pager, struct view *view, struct pages pages,
                 enum host_access access);
    int (*revoke)(struct pager *pager, struct view *view, struct pages pages,
                  enum host_access keep);
    int (*collect)(struct pager *pager, struct view *view, struct pages pages, host_ranges *dirty);
    bool (*next_fault)(struct pager *pager, struct host_fault *fault);
};

extern const struct backend module_backend, userfault_backend, eager_backend;

/* Returns the descriptor for pager->faults. */
int module_start(int job, struct error *error);
bool userfault_must_replace_pages(const struct pager *pager);
int eager_trespasses(struct pager *pager, struct view *view, struct pages pages,
                     host_ranges *changed);
void eager_store(struct view *view, uint64_t offset, const char *data, uint64_t size);

struct view *pager_find(const struct pager *pager, uint64_t address);
struct host_range view_range(const struct pager *pager, const struct view *view,
                             struct pages pages);

/* Appends to `ranges`, or extends the last one if it is of the same view. */
void view_report(const struct pager *pager, const struct view *view, struct pages pages,
                 host_ranges *ranges);

/* Maps a file for the daemon alone, or gives NULL. With an `fd` of -1 the memory is anonymous. */
char *map_for_daemon(int fd, uint64_t offset, uint64_t size);

/* ftruncate(), but with EFBIG in the place of SIGXFSZ. */
int resize_file(int fd, uint64_t size);

/* Closes `fd` unless it is -1, keeps errno, and returns -1. */
int discard_descriptor(int fd);
