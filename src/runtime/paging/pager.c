#include "runtime/paging/pager.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/channel/channel.h"
#include "runtime/paging/backend.h"
#include "runtime/paging/link.h"

/* The part of one view that a range covers. */
struct part {
    struct view *view;
    struct pages pages;
};

/* The index of the first view that ends after `address`. */
static size_t position(const struct pager *pager, uint64_t address)
{
    size_t low = 0, high = pager->views.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct view *view = &pager->views.at[middle];
        if (view->address + view->size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct view *pager_find(const struct pager *pager, uint64_t address)
{
    size_t i = position(pager, address);
    bool found = i < pager->views.count && pager->views.at[i].address <= address;
    return found ? &pager->views.at[i] : NULL;
}

/* Moves `part`, which starts as zeros, to the next view in the range. */
static bool next_part(const struct pager *pager, uint64_t address, uint64_t size, struct part *part)
{
    uint64_t end = size > UINT64_MAX - address ? UINT64_MAX : address + size;
    size_t i = part->view ? (size_t)(part->view - pager->views.at) + 1 : position(pager, address);
    if (!size || i == pager->views.count || pager->views.at[i].address >= end)
        return false;
    struct view *view = &pager->views.at[i];
    uint64_t from = address > view->address ? address - view->address : 0;
    uint64_t to = end - view->address < view->size ? end - view->address : view->size;
    *part = (struct part){view, {from / pager->page_size, (to - 1) / pager->page_size + 1}};
    return true;
}

static int failed(struct error *error, const char *action, uint64_t address)
{
    return fail(error, "cannot %s managed memory at %#" PRIx64 " on the host: %s", action, address,
                errno == EDQUOT ? "the job's quota in the kernel module is used up"
                                : strerror(errno));
}

static int choose_backend(struct pager *pager, int module, struct error *error)
{
    enum link_offer offer;
    int fd = -1;
    if (poll(&(struct pollfd){pager->link, POLLIN}, 1, 0) != 1 ||
        channel_receive(pager->link, &offer, sizeof offer, NULL, 0, &fd) < 0)
        return fail(error, "the program has not said how its memory can be paged");
    if (module >= 0) {
        discard_descriptor(fd);
        pager->backend = &module_backend;
        return pager->faults = module_start(module, error);
    }
    if (offer != OFFER_NOTHING && fd < 0)
        return fail(error, "the descriptor for paging the program's memory did not arrive");
    if (offer == OFFER_FAULTS) {
        pager->backend = &userfault_backend;
        pager->faults = fd;
        pager->replaces_pages = userfault_must_replace_pages(pager);
    } else {
        pager->backend = &eager_backend;
        pager->pagemap = fd;
    }
    return 0;
}

struct pager *pager_create(int link, int module, struct error *error)
{
    struct pager *pager = xcalloc(1, sizeof *pager);
    pager->page_size = sysconf(_SC_PAGESIZE);
    pager->link = link;
    pager->faults = pager->pagemap = pager->file = -1;
    if (choose_backend(pager, module, error) >= 0)
        return pager;
    pager_destroy(pager);
    return NULL;
}

static void free_view(struct view *view)
{
    munmap(view->data, view->size);
    if (view->shared)
        munmap(view->shared, view->size);
    pageset_free(&view->backed);
    pageset_free(&view->readable);
    pageset_free(&view->writable);
    pageset_free(&view->dirty);
}

void pager_destroy(struct pager *pager)
{
    if (!pager)
        return;
    VEC_EACH (view, pager->views)
        free_view(view);
    VEC_FREE(pager->views);
    discard_descriptor(pager->link);
    discard_descriptor(pager->faults);
    discard_descriptor(pager->pagemap);
    discard_descriptor(pager->file);
    free(pager);
}

const char *pager_name(const struct pager *pager)
{
    return pager->backend->name;
}

bool pager_serves_faults(const struct pager *pager)
{
    return pager->backend != &eager_backend;
}

bool pager_allows_pinning(const struct pager *pager)
{
    return !pager->replaces_pages;
}

int pager_descriptor(const struct pager *pager)
{
    return pager->faults;
}

int pager_add_view(struct pager *pager, uint64_t address, uint64_t size, uint64_t *offset,
                   struct error *error)
{
    if (!size || address % pager->page_size || size > INT64_MAX || address > INT64_MAX - size)
        return fail(error, "%" PRIu64 " bytes at %#" PRIx64 " are no range of pages", size,
                    address);
    if (next_part(pager, address, size, &(struct part){0}))
        return fail(error, "managed memory at %#" PRIx64 " overlaps an earlier view", address);
    uint64_t pages = (size - 1) / pager->page_size + 1;
    struct view view = {address, pages * pager->page_size};
    *offset = 0;
    int fd = pager->backend->open_view(pager, &view, offset);
    if (fd < 0)
        return failed(error, "create", address);
    pageset_init(&view.backed, pages);
    pageset_init(&view.readable, pages);
    pageset_init(&view.writable, pages);
    pageset_init(&view.dirty, pages);
    size_t i = position(pager, address);
    VEC_PUSH(pager->views, view);
    struct view *place = &pager->views.at[i];
    memmove(place + 1, place, (pager->views.count - 1 - i) * sizeof view);
    *place = view;
    return fd;
}

void pager_remove_view(struct pager *pager, uint64_t address)
{
    struct view *view = pager_find(pager, address);
    if (!view)
        return;
    pager->backend->close_view(pager, view);
    free_view(view);
    pager->views.count--;
    memmove(view, view + 1, (pager->views.at + pager->views.count - view) * sizeof *view);
}

static int back(struct pager *pager, struct part part, struct error *error)
{
    if (!pager->backend->back)
        return 0;
    PAGESET_EACH (run, &part.view->backed, part.pages, false) {
        if (pager->backend->back(pager, part.view, run) < 0)
            return failed(error, "back", view_range(pager, part.view, run).address);
        pageset_put(&part.view->backed, run, true);
    }
    return 0;
}

void *pager_data(struct pager *pager, uint64_t address, uint64_t size, struct error *error)
{
    struct view *view = pager_find(pager, address);
    struct part part = {0};
    if (!view || size > view->address + view->size - address) {
        fail(error, "%" PRIu64 " bytes at %#" PRIx64 " are not in one managed allocation", size,
             address);
        return NULL;
    }
    if (next_part(pager, address, size, &part) && back(pager, part, error) < 0)
        return NULL;
    return view->data + (address - view->address);
}

int pager_store(struct pager *pager, uint64_t address, const void *data, uint64_t size,
                struct error *error)
{
    char *target = pager_data(pager, address, size, error);
    if (!target)
        return -1;
    struct view *view = pager_find(pager, address);
    if (pager_serves_faults(pager))
        memcpy(target, data, size);
    else
        eager_store(view, address - view->address, data, size);
    return 0;
}

bool pager_next_fault(struct pager *pager, struct host_fault *fault)
{
    return pager->backend->next_fault && pager->backend->next_fault(pager, fault);
}

enum host_access pager_access(const struct pager *pager, uint64_t address)
{
    const struct view *view = pager_find(pager, address);
    if (!view)
        return HOST_NONE;
    uint64_t page = (address - view->address) / pager->page_size;
    if (pageset_has(&view->writable, page))
        return HOST_WRITE;
    return pageset_has(&view->readable, page) ? HOST_READ : HOST_NONE;
}

int pager_grant(struct pager *pager, uint64_t address, uint64_t size, enum host_access access,
                struct error *error)
{
    for (struct part part = {0}; access != HOST_NONE && next_part(pager, address, size, &part);) {
        if (back(pager, part, error) < 0)
            return -1;
        if (pager->backend->grant &&
            pager->backend->grant(pager, part.view, part.pages, access) < 0)
            return failed(error, "map", part.view->address);
        pageset_put(&part.view->readable, part.pages, true);
        if (access == HOST_WRITE)
            pageset_put(&part.view->writable, part.pages, true);
    }
    return 0;
}

int pager_revoke(struct pager *pager, uint64_t address, uint64_t size, enum host_access keep,
                 struct error *error)
{
    for (struct part part = {0}; keep != HOST_WRITE && next_part(pager, address, size, &part);) {
        struct view *view = part.view;
        struct pageset *lost = keep == HOST_READ ? &view->writable : &view->readable;
        struct pages hull = {0};
        PAGESET_EACH (run, lost, part.pages, true)
            hull = (struct pages){hull.end ? hull.first : run.first, run.end};
        if (hull.end && pager->backend->revoke &&
            pager->backend->revoke(pager, view, hull, keep) < 0)
            return failed(error, "protect", view->address);
        pageset_put(&view->writable, hull, false);
        pageset_put(lost, hull, false);
    }
    return 0;
}

int pager_collect(struct pager *pager, uint64_t address, uint64_t size, host_ranges *dirty,
                  struct error *error)
{
    if (pager_revoke(pager, address, size, HOST_READ, error) < 0)
        return -1;
    for (struct part part = {0}; next_part(pager, address, size, &part);)
        if (pager->backend->collect(pager, part.view, part.pages, dirty) < 0)
            return failed(error, "find the writes to", part.view->address);
    return 0;
}

int pager_trespasses(struct pager *pager, uint64_t address, uint64_t size, host_ranges *changed,
                     struct error *error)
{
    if (pager_serves_faults(pager))
        return 0;
    for (struct part part = {0}; next_part(pager, address, size, &part);)
        if (eager_trespasses(pager, part.view, part.pages, changed) < 0)
            return failed(error, "find the writes to", part.view->address);
    return 0;
}
