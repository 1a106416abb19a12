/*
 * A route goes in rounds, each one group of NCCL's with the next packet of every pair of ranks.
 * NCCL orders a group's messages as it likes, so both ends must have a packet in the same round.
 */
#include "runtime/transfer/nccl_path.h"

struct nccl_path {
    struct path path;
    struct endpoint *endpoint;
    struct device *device;
    struct nccl_keeper *keeper;
    const struct nccl_lane *lane;
    /* How many of the route's rounds and packets have been posted, or unpacked. */
    size_t rounds, sent, expected, unpacked;
};

static void copy_packet(struct nccl_path *self, const struct route *route,
                        const struct packet *packet, bool packs)
{
    CUdeviceptr at = nccl_lane_slot(self->lane, packet->peer, packs);
    for (size_t i = 0; i < packet->count; i++) {
        const struct fragment *fragment = &route->packed.at[packet->first + i];
        struct region rows = fragment->region, packed = {at, rows.length, rows.length, rows.count};
        if (packs)
            tools_copy_later(self->endpoint->tools, packed, operand_of(rows));
        else
            endpoint_take(self->endpoint, fragment, operand_of(packed));
        at += fragment_room(fragment);
    }
}

static bool is_due(const struct nccl_path *self, const packet_list *packets, size_t index)
{
    return index < packets->count && packet_round(&packets->at[index]) == self->rounds;
}

/* Returns false if there is no further round. After a fault there is none, and an alarm instead. */
static bool post_round(struct nccl_path *self, const struct route *route)
{
    struct device *device = self->device;
    const packet_list *sends = &route->nccl_sends, *receives = &route->nccl_receives;
    if (device->fault != CUDA_SUCCESS ||
        (!is_due(self, sends, self->sent) && !is_due(self, receives, self->expected)))
        return false;
    struct nccl_message messages[2 * NCCL_RANKS_MAX];
    size_t count = 0;
    while (is_due(self, sends, self->sent)) {
        const struct packet *packet = &sends->at[self->sent++];
        copy_packet(self, route, packet, true);
        messages[count++] = (struct nccl_message){packet->peer, true, packet->bytes};
    }
    while (is_due(self, receives, self->expected)) {
        const struct packet *packet = &receives->at[self->expected++];
        messages[count++] = (struct nccl_message){packet->peer, false, packet->bytes};
    }
    tools_flush(self->endpoint->tools);
    device_note(device, cuda.cuEventRecord(self->lane->packed, device->stream));
    device_note(device, cuda.cuStreamWaitEvent(self->lane->stream, self->lane->packed, 0));
    if (device->fault == CUDA_SUCCESS)
        nccl_keeper_post(self->keeper, messages, count);
    device_note(device, cuda.cuEventRecord(self->lane->moved, self->lane->stream));
    self->rounds++;
    return true;
}

static void finish_round(struct nccl_path *self, const struct route *route)
{
    device_note(self->device, cuda.cuStreamWaitEvent(self->device->stream, self->lane->moved, 0));
    while (self->unpacked < self->expected)
        copy_packet(self, route, &route->nccl_receives.at[self->unpacked++], false);
    tools_flush(self->endpoint->tools);
}

static void begin(struct path *path, const struct route *route)
{
    struct nccl_path *self = (struct nccl_path *)path;
    self->rounds = self->sent = self->expected = self->unpacked = 0;
    post_round(self, route);
}

static void receive(struct path *path, const struct route *route)
{
    struct nccl_path *self = (struct nccl_path *)path;
    if (!self->rounds)
        return;
    finish_round(self, route);
    while (post_round(self, route)) {
        finish_round(self, route);
        device_pace(self->device);
    }
}

static void tend(struct path *path)
{
    nccl_keeper_tend(((struct nccl_path *)path)->keeper);
}

struct path *nccl_path_create(struct endpoint *endpoint, struct nccl_keeper *keeper)
{
    struct nccl_path self = {{begin, .receive = receive, .tend = tend},
                             endpoint,
                             endpoint->tools->device,
                             keeper,
                             nccl_keeper_lane(keeper)};
    return xmemdup(&self, sizeof self);
}
