#include "runtime/daemon/guests.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/channel/channel.h"
#include "runtime/channel/guest.h"
#include "runtime/daemon/survey.h"

/* The request follows the connection at once, unless its process is stopped. The job waits. */
enum { PATIENCE_MILLISECONDS = 5000 };

static int chunk_descriptor(const struct session *session, struct guest_request request)
{
    struct ranks *ranks = session->leader->ranks;
    const struct allocation *allocation =
        directory_from(coherence_directory(session->coherence), request.start);
    if (request.key != session->ipc_key || !allocation || allocation->start != request.start ||
        !coherence_is_exported(allocation))
        return -1;
    uint32_t first = chunk_of(ranks->heap, allocation->start);
    return request.index <= chunk_of(ranks->heap, allocation->end - 1) - first
               ? ranks->share_home(ranks, first + (uint32_t)request.index)
               : -1;
}

static void send_chunk(const struct session *session, int guest, struct guest_request request)
{
    int chunk = session ? chunk_descriptor(session, request) : -1;
    channel_send(guest, "", 1, NULL, 0, chunk);
    if (chunk >= 0)
        close(chunk);
}

static struct link_end end_at(const struct ranks *ranks, unsigned rank)
{
    struct link_end end = {rank};
    snprintf(end.node, sizeof end.node, "%s", ranks->infos[rank].node);
    return end;
}

/* Returns false if the guest has left, or a rank has had a fault. */
static bool send_trial(struct ranks *ranks, int guest, enum link_class class, unsigned from,
                       unsigned to)
{
    struct link_trial trial = {class, end_at(ranks, from), end_at(ranks, to)};
    trial.over_nccl = ranks->nccl_links >> class & 1;
    survey_try_link(ranks, &trial);
    return channel_send(guest, &trial, sizeof trial, NULL, 0, -1) == 0 && !ranks->finished.fault;
}

/* The first rank of each node is tried with its other ranks, and with rank 0. */
static void send_trials(const struct leader *leader, int guest)
{
    struct ranks *ranks = leader->ranks;
    bool goes_on = true;
    for (unsigned rank = 1; rank < ranks->count && goes_on; rank++) {
        struct tried_link link = survey_link_of(ranks, &leader->machine, rank);
        goes_on = send_trial(ranks, guest, link.class, link.other, rank) &&
                  send_trial(ranks, guest, link.class, rank, link.other);
    }
}

void guests_serve(const struct leader *leader, const struct session *session, int listener)
{
    struct pollfd guest = {channel_accept(listener), POLLIN};
    struct guest_request request;
    if (guest.fd < 0)
        return;
    bool has_asked = poll(&guest, 1, PATIENCE_MILLISECONDS) > 0 &&
                     channel_receive(guest.fd, &request, sizeof request, NULL, 0, NULL) == 0;
    if (has_asked && request.type == GUEST_CHUNK) {
        send_chunk(session, guest.fd, request);
    } else if (has_asked && request.type == GUEST_LINKS) {
        if (!session)
            send_trials(leader, guest.fd);
        channel_send(guest.fd, &(struct link_trial){session ? LINK_BUSY : LINK_END},
                     sizeof(struct link_trial), NULL, 0, -1);
    }
    close(guest.fd);
}
