#include "runtime/client/client.h"

/* For one kernel. It is more than the daemon has plans for. */
enum { TICKETS_MAX = 4096 };

enum { PAUSE_MAX = 1024 };

static void destroy(void *item)
{
    struct held_ticket *ticket = item;
    if (ticket)
        free(ticket->first);
    free(ticket);
}

void tickets_clear(struct tickets *tickets)
{
    map_clear(&tickets->by_key, destroy);
    for (int i = 0; i < SERIES_TICKETS; i++) {
        destroy(tickets->series[i]);
        tickets->series[i] = NULL;
    }
}

/* The daemon cannot hand a launch back, so it must be asked if the pointers may have changed. */
static bool pointers_are_same(const struct held_ticket *ticket, const struct client *client)
{
    if (ticket->is_for_once || ticket->gathered != client->order.gathered ||
        ticket->all_used != client->memory.all_used)
        return false;
    for (const struct block_use *use = ticket->uses; use < ticket->uses + ticket->use_count; use++)
        if (use->has_pointers && use->version != use->block->version)
            return false;
    return true;
}

static bool still_holds(struct tickets *tickets, const struct held_ticket *ticket,
                        const struct client *client)
{
    if (!tickets->loads_pointers)
        return true;
    if (ticket->is_confined)
        return pointers_are_same(ticket, client);
    bool is_paused = tickets->paused;
    tickets->paused -= is_paused;
    return is_paused;
}

struct held_ticket *tickets_find(struct tickets *tickets, const struct client *client,
                                 enum kernel_state state, const struct key *key, size_t size)
{
    if (tickets->generation != client->memory.generation || tickets->state != state)
        tickets_clear(tickets);
    tickets->generation = client->memory.generation;
    tickets->state = state;
    struct held_ticket *ticket = map_get(&tickets->by_key, key, size);
    for (int i = 0; i < SERIES_TICKETS && !ticket; i++) {
        struct held_ticket *series = tickets->series[i];
        uint64_t position;
        if (series && key_in_series(series->first, &series->series, key, size, &position))
            ticket = series;
    }
    return ticket && still_holds(tickets, ticket, client) ? ticket : NULL;
}

static void note_verdict(struct tickets *tickets, bool is_confined)
{
    tickets->paused = is_confined ? 0 : tickets->pause;
    tickets->pause = is_confined                  ? 0
                     : tickets->pause < PAUSE_MAX ? 2 * tickets->pause + 1
                                                  : PAUSE_MAX;
}

/* A ticket for pointers is given again and again, and the one before must not be found instead. */
static void forget(struct tickets *tickets, const struct key *key, size_t size)
{
    destroy(map_remove(&tickets->by_key, key, size));
    for (struct held_ticket **series = tickets->series; series < tickets->series + SERIES_TICKETS;
         series++) {
        uint64_t position;
        if (*series && key_in_series((*series)->first, &(*series)->series, key, size, &position)) {
            destroy(*series);
            *series = NULL;
        }
    }
}

struct held_ticket *tickets_add(struct tickets *tickets, const struct client *client,
                                const struct key *key, size_t size)
{
    const struct ticket *given = (const struct ticket *)client->link.payload;
    struct held_ticket *ticket =
        xcalloc(1, sizeof *ticket + given->use_count * sizeof *ticket->uses);
    *ticket = (struct held_ticket){given->is_confined,
                                   given->suits_ranks,
                                   given->has_more_uses,
                                   given->series_number,
                                   given->series,
                                   NULL,
                                   0,
                                   given->is_for_once};
    for (const struct ticket_use *use = given->uses; use < given->uses + given->use_count; use++) {
        /* A loose footprint may reach the daemon's own memory, such as the scratch of stages. */
        struct block *block = memory_any_block_at(client, use->start);
        if (block)
            ticket->uses[ticket->use_count++] =
                (struct block_use){block, use->writes, use->written, use->has_pointers};
    }
    if (tickets->state != given->state)
        tickets_clear(tickets);
    tickets->state = given->state;
    if (tickets->loads_pointers) {
        note_verdict(tickets, given->is_confined);
        forget(tickets, key, size);
    }
    if (given->series_number) {
        ticket->first = xmemdup(key, size);
        key_advance(ticket->first, &ticket->series, -(int64_t)given->position);
        struct held_ticket **place = &tickets->series[tickets->series_made++ % SERIES_TICKETS];
        destroy(*place);
        return *place = ticket;
    }
    if (tickets->by_key.count == TICKETS_MAX)
        map_clear(&tickets->by_key, destroy);
    destroy(map_put(&tickets->by_key, key, size, ticket));
    return ticket;
}

void ticket_use(struct held_ticket *ticket, struct client *client, uint64_t position, bool on_ranks)
{
    for (struct block_use *use = ticket->uses; use < ticket->uses + ticket->use_count; use++) {
        if (use->writes)
            memory_note_use(use->block, position, on_ranks);
        else
            memory_note_read(use->block, position);
        /* Its own writes are known to spare its pointers. */
        use->version = use->block->version;
    }
    if (ticket->may_use_all)
        client->memory.all_used = position;
    ticket->gathered = client->order.gathered;
    ticket->all_used = client->memory.all_used;
}
