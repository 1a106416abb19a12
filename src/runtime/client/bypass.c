#include "runtime/client/bypass.h"

#include "runtime/client/client.h"

/* A library's inner launches, managed memory, replays and the report each have more to do. */
static bool is_plain(const struct client *client)
{
    return client->control && !client->routines.threads_inside && !client->managed.is_in_use &&
           !client->graphs.replay_stream && !client->control->is_recorded;
}

bool bypass_begin(struct client *client, const struct call *call, struct offer *offer)
{
    if (!offer_read(offer, call))
        return false;
    pthread_mutex_lock(&client->lock);
    if (!is_plain(client) || !watch_ignores(client, offer) || !order_is_settled(client) ||
        !(offer->kernel = modules_recent(client, offer->handle))) {
        pthread_mutex_unlock(&client->lock);
        return false;
    }
    modules_count_launch(client, offer->kernel, &offer->launch);
    launch_note_home(client, offer->kernel);
    order_begin_home(client);
    return true;
}

void bypass_end(struct client *client, const struct offer *offer, CUresult result)
{
    order_end_home(client);
    launch_note_queued(client, offer, result);
    pthread_mutex_unlock(&client->lock);
}
