#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/cpus.h"
#include "runtime/client/client.h"

enum { AREA_BYTES = STAGING_BYTES / STAGING_AREAS, ALIGNMENT = 256 };

/* A piece of a download that is under way. */
struct arrival {
    struct copy piece; /* with its true place on the host */
    uint64_t offset, position;
};

static char *staging_of(struct client *client)
{
    if (client->staged.bytes)
        return client->staged.bytes;
    link_ask(client, (struct request){REQUEST_STAGING}, NULL, 0);
    int fd = client->link.descriptor;
    void *bytes = mmap(NULL, STAGING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        log_fatal("cannot share memory with the daemon: %s", strerror(errno));
    close(fd);
    return client->staged.bytes = bytes;
}

/*
 * The offset of so many bytes within one area, which the ranks are done with. A fence tells when
 * they are done with the area before. A download brings its own.
 */
static uint64_t take_room(struct client *client, uint64_t size, bool needs_fence)
{
    struct staged *staged = &client->staged;
    uint64_t used = staged->cursor % AREA_BYTES;
    if (used + size > AREA_BYTES)
        staged->cursor += AREA_BYTES - used;
    uint64_t offset = staged->cursor % STAGING_BYTES, area = offset / AREA_BYTES;
    if (offset % AREA_BYTES == 0) {
        if (needs_fence)
            link_has_finished(client, staged->last_use[(area + STAGING_AREAS - 1) % STAGING_AREAS]);
        link_await(client, staged->last_use[area], false);
    }
    staged->cursor += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return offset;
}

static void move_rows(struct client *client, struct copy rows, struct copy_side to,
                      struct copy_side from)
{
    struct copiers *copiers = &client->staged.copiers;
    if (!copiers->has_started && copy_bytes(&rows) >= COPIERS_BYTES_LEAST)
        copiers_start(copiers, copiers_wanted(cpus_available()));
    rows.to = to;
    rows.from = from;
    copiers_copy(copiers, &rows);
}

static struct copy_side staged_side(struct client *client, const struct copy *piece,
                                    uint64_t offset)
{
    return copy_packed(piece, (uintptr_t)staging_of(client) + offset);
}

/* The arrival says where the piece is staged, if it is. */
static CUresult submit(struct client *client, CUstream stream, struct arrival *arrival)
{
    struct request request = {REQUEST_COPY, .copy = arrival->piece};
    struct copy *copy = &request.copy;
    bool uploads = copy->kind == COPY_UPLOAD, downloads = copy->kind == COPY_DOWNLOAD;
    if (uploads || downloads) {
        arrival->offset = take_room(client, copy_bytes(copy), uploads);
        if (uploads)
            move_rows(client, *copy, staged_side(client, copy, arrival->offset), copy->from);
        *(uploads ? &copy->from : &copy->to) = copy_packed(copy, arrival->offset);
        copy_simplify(copy);
    }
    CUresult result = CUDA_SUCCESS;
    if (client->memory.is_oversubscribed)
        result = link_request(client, request, &arrival->position);
    else
        arrival->position = link_post(client, request, NULL, 0);
    if (result != CUDA_SUCCESS)
        return result;
    if (uploads || downloads)
        client->staged.last_use[arrival->offset / AREA_BYTES] = arrival->position;
    if (!downloads)
        memory_note_use(memory_block_at(client, copy->to.start), arrival->position, true);
    if (downloads || copy->kind == COPY_WITHIN)
        memory_note_use(memory_block_at(client, copy->from.start), arrival->position, false);
    order_note_offload(client, stream, arrival->position);
    return CUDA_SUCCESS;
}

/* A time loop waits about as long in each step, so the copiers are woken just before that ends. */
static void await_large(struct client *client, uint64_t position)
{
    struct staged *staged = &client->staged;
    double start = clock_seconds();
    link_await_until(client, position, start + staged->last_wait - COPIERS_AWAKE_SECONDS / 2);
    copiers_wake(&staged->copiers);
    link_await(client, position, false);
    staged->last_wait = clock_seconds() - start;
}

static CUresult receive(struct client *client, const struct arrival *arrival)
{
    if (copy_bytes(&arrival->piece) >= COPIERS_BYTES_LEAST)
        await_large(client, arrival->position);
    else
        link_await(client, arrival->position, false);
    if (!client_fault(client))
        move_rows(client, arrival->piece, arrival->piece.to,
                  staged_side(client, &arrival->piece, arrival->offset));
    return client->fault;
}

/* The next piece: one that fits an area, or home's room. */
static bool next_piece(const struct client *client, const struct copy *copy, uint64_t *done,
                       struct copy *piece)
{
    bool is_staged = copy->kind == COPY_UPLOAD || copy->kind == COPY_DOWNLOAD;
    bool is_short_of_room = client->memory.is_oversubscribed;
    uint64_t most = is_short_of_room ? client->memory.piece : UINT64_MAX;
    return copy_next_part(copy, is_staged && most > AREA_BYTES ? AREA_BYTES : most,
                          is_short_of_room, done, piece);
}

CUresult staged_copy(struct client *client, const struct copy *copy, CUstream stream)
{
    /* The room of a new piece may lie in the area after the last one's. */
    struct arrival arrivals[STAGING_AREAS - 1];
    size_t sent = 0, received = 0;
    CUresult result = CUDA_SUCCESS;
    struct arrival next;
    for (uint64_t done = 0;
         result == CUDA_SUCCESS && next_piece(client, copy, &done, &next.piece);) {
        if (sent - received == COUNT_OF(arrivals))
            result = receive(client, &arrivals[received++ % COUNT_OF(arrivals)]);
        if (result == CUDA_SUCCESS)
            result = submit(client, stream, &next);
        if (result == CUDA_SUCCESS && copy->kind == COPY_DOWNLOAD) {
            link_has_finished(client, next.position);
            arrivals[sent++ % COUNT_OF(arrivals)] = next;
        }
    }
    while (result == CUDA_SUCCESS && received < sent)
        result = receive(client, &arrivals[received++ % COUNT_OF(arrivals)]);
    return result;
}

CUresult staged_write_back(struct client *client, const struct copy *copy, unsigned char *twin,
                           CUstream stream)
{
    const unsigned char *staging = (const unsigned char *)staging_of(client);
    struct arrival arrival = {*copy};
    CUresult result = submit(client, stream, &arrival);
    if (result == CUDA_SUCCESS)
        writebacks_add(client, (struct writeback){arrival.position, staging + arrival.offset,
                                                  (unsigned char *)(uintptr_t)copy->to.start, twin,
                                                  copy->width});
    return result;
}
