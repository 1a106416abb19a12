#include "common/clock.h"
#include "runtime/channel/request.h"
#include "runtime/client/client.h"

enum outcome {
    ON_RANKS,
    FETCHED, /* it is to run at home, after the last request, and needs no more than its own
                variables */
    NO_ROOM,
    UNSEEN,    /* it is to run at home after a gather, and the daemon has not heard of it */
    UNBOUNDED, /* the same, but it has */
};

static struct request request_for(enum request_type type, const struct offer *offer)
{
    return (struct request){type, .stays_home = offer->obstacle != REASON_NONE,
                            .stream = offer->stream_number, .kernel = offer->kernel->number,
                            .launch = offer->launch};
}

static void tell_obstacle(struct client *client, const struct offer *offer)
{
    modules_tell_obstacle(client, offer->kernel, offer->obstacle);
}

static enum outcome decline(struct offer *offer, enum reason reason)
{
    offer->obstacle = reason;
    return UNSEEN;
}

static size_t make_key(struct client *client, const struct offer *offer)
{
    struct launch launch = offer->launch;
    launch.args = client->launches.arguments;
    return key_make(&client->launches.key, offer->kernel->number, offer->kernel->signature,
                    &launch);
}

static enum outcome note_ticket(struct client *client, const struct offer *offer,
                                struct held_ticket *ticket, uint64_t position, bool on_ranks)
{
    ticket_use(ticket, client, position, on_ranks);
    ticket->was_on_ranks |= on_ranks;
    if (!on_ranks) {
        client->order.last = position;
        client->order.is_remote = true;
        pinned_launched(client, ticket, offer->stream, false);
        return FETCHED;
    }
    order_note_offload(client, offer->stream, position);
    pinned_launched(client, ticket, offer->stream, true);
    client->order.has_printed |= offer->kernel->signature->prints;
    variables_used(client, offer->kernel);
    return ON_RANKS;
}

static enum outcome ask(struct client *client, struct offer *offer, struct request request,
                        size_t key_size)
{
    struct kernel *kernel = offer->kernel;
    if (!offer_is_valid(offer))
        return decline(offer, REASON_INVALID_LAUNCH);
    struct reply reply = link_ask(client, request, client->launches.arguments,
                                  signature_argument_bytes(kernel->signature));
    /* The daemon has read memory that it takes to stay the same until it hears otherwise. */
    client->order.is_remote |= kernel->signature->loads_pointers;
    if (reply.type == REPLY_REFUSED)
        return NO_ROOM;
    struct held_ticket *ticket =
        tickets_add(&kernel->tickets, client, &client->launches.key, key_size);
    if (!ticket->is_confined)
        return UNBOUNDED;
    return note_ticket(client, offer, ticket, client->link.position, reply.type == REPLY_ON_RANKS);
}

/* The arguments are packed. Without a ticket the daemon must be asked, and so it must be if room is
 * short. */
static enum outcome submit(struct client *client, struct offer *offer, enum offload offload)
{
    struct kernel *kernel = offer->kernel;
    enum kernel_state state = modules_state(client, kernel);
    size_t key_size = make_key(client, offer);
    kernel->tickets.loads_pointers = kernel->signature->loads_pointers;
    struct held_ticket *ticket =
        tickets_find(&kernel->tickets, client, state, &client->launches.key, key_size);
    struct request request = request_for(REQUEST_OFFER, offer);
    request.stays_home |= offload == OFFLOAD_NONE;
    request.insists = offload == OFFLOAD_ALWAYS;
    if ((ticket && !ticket->is_confined) || (kernel->tickets.loads_pointers && request.stays_home))
        return UNSEEN;
    /* A library is asked about its tiles only when they are to run, and may refuse them. */
    if (!ticket || client->memory.is_oversubscribed ||
        (!request.stays_home && ticket->suits_ranks && kernel->routine && !ticket->was_on_ranks) ||
        (!request.stays_home && !ticket->suits_ranks && state != KERNEL_LOADED &&
         !signature_always_may_wait(kernel->signature)))
        return ask(client, offer, request, key_size);
    bool on_ranks = ticket->suits_ranks && !request.stays_home;
    request.type = on_ranks ? REQUEST_LAUNCH : REQUEST_NEED;
    request.series_number = ticket->series_number;
    uint64_t position = link_post(client, request, client->launches.arguments,
                                  signature_argument_bytes(kernel->signature));
    return note_ticket(client, offer, ticket, position, on_ranks);
}

/* Home must be idle. */
static enum outcome submit_with_stand_ins(struct client *client, struct offer *offer,
                                          enum offload offload)
{
    pinned_redirect(client, offer->kernel, client->launches.arguments);
    if (pinned_upload(client, offer->stream) != CUDA_SUCCESS)
        return NO_ROOM;
    enum outcome outcome = submit(client, offer, offload);
    /* The daemon has only seen an address outside the heap, and has given that as the reason. */
    if ((outcome == UNBOUNDED || outcome == UNSEEN) && !offer->obstacle)
        offer->obstacle = client->pinned.problem;
    if (outcome == UNBOUNDED)
        offer->kernel->told = REASON_NONE;
    return outcome;
}

/* Tries to do better than a gather: on the ranks, or at home with only the launch's own bytes. */
static enum outcome try_daemon(struct client *client, struct offer *offer, enum offload offload)
{
    struct kernel *kernel = offer->kernel;
    enum reason obstacle = offer->follows ? order_obstacle_now(client) : order_obstacle(client);
    offer->obstacle = offer->obstacle ? offer->obstacle : obstacle;
    if ((offer->obstacle && !client->order.is_remote) || obstacle == REASON_CONTEXTS ||
        obstacle == REASON_CAPTURE || !launch_is_possible(&offer->launch))
        return decline(offer, offer->obstacle ? offer->obstacle : REASON_INVALID_LAUNCH);
    modules_describe(client, kernel, offload == OFFLOAD_ALWAYS);
    const struct signature *signature = modules_signature(client, kernel);
    if (!signature || (signature->loads_pointers && (offload == OFFLOAD_NONE || offer->obstacle)))
        return UNSEEN;

    /* Making room may take memory from under work at home, and variables are read there. */
    bool needs_idle_home = signature->variable_count || client->memory.is_oversubscribed ||
                           (offload != OFFLOAD_NONE && !offer->obstacle);
    if (obstacle && needs_idle_home)
        return UNSEEN;
    if (!offer_pack(offer, client->launches.arguments))
        return decline(offer, REASON_INVALID_LAUNCH);
    if (needs_idle_home && !order_await_unknown_work(client))
        return decline(offer, REASON_WAITS_FOR_HOST);
    if (needs_idle_home && order_wait_home(client) != CUDA_SUCCESS)
        return decline(offer, REASON_EARLIER_FAULT);
    enum reason problem = variables_fill(client, kernel, client->launches.arguments);
    if (!problem)
        problem = textures_fill(client, kernel, client->launches.arguments);
    if (problem)
        return decline(offer, problem);
    if (offload != OFFLOAD_NONE && !offer->obstacle)
        offer->obstacle = textures_send(client, kernel, client->launches.arguments);
    /* Recalling them after the reply could take the room that it has made for the launch. */
    if (client->memory.is_oversubscribed)
        variables_recall_of(client, kernel, false);
    if (offload != OFFLOAD_NONE && !offer->obstacle)
        return submit_with_stand_ins(client, offer, offload);
    pinned_leave(client);
    return submit(client, offer, offload);
}

/* Returns the position of the request, or 0. */
static uint64_t tell_of_launch(struct client *client, struct offer *offer)
{
    struct kernel *kernel = offer->kernel;
    if (!client->job.splits || client->control->is_resting || !launch_is_possible(&offer->launch))
        return 0;
    size_t size = 0;
    if (modules_signature(client, kernel) && offer_pack(offer, client->launches.arguments)) {
        variables_guess(client, kernel, client->launches.arguments);
        enum reason problem = textures_fill(client, kernel, client->launches.arguments);
        offer->obstacle = offer->obstacle ? offer->obstacle : problem;
        tell_obstacle(client, offer);
        if (!offer->obstacle && pinned_redirect(client, kernel, client->launches.arguments))
            pinned_guess(client);
        size = make_key(client, offer);
    }
    return link_tell(client, request_for(REQUEST_SAW_LAUNCH, offer), &client->launches.key, size);
}

/*
 * A library loads code inside the first call that needs it, which must not count as the call's
 * time. Of a call that waits for its result anyway, only the first is suspect.
 */
static bool has_loaded_code(const struct client *client, const struct call *call,
                            const struct offer *offer, double began)
{
    return clock_seconds() - began > QUEUEING_SECONDS &&
           (!(call->entry->rule->flags & RULE_WAITS) ||
            client->control->kernels[offer->kernel->number].launches <= PHASES_MAX);
}

static CUresult run_timed(struct client *client, const struct call *call, const struct offer *offer,
                          uint64_t position)
{
    struct lap lap;
    struct probe probe;
    bool is_recorded = client->control->is_recorded;
    if (is_recorded)
        timing_begin(client, &lap, offer);
    watch_begin_launch(client, &probe, offer, position);
    bool may_load = offer->kernel->routine && probe.start;
    double began = may_load ? clock_seconds() : 0;
    CUresult result = order_run_at_home(client, call);
    bool is_void = may_load && has_loaded_code(client, call, offer, began);
    watch_end(client, &probe, is_void ? CUDA_ERROR_NOT_READY : result);
    if (is_recorded)
        timing_end(client, &lap, result);
    return result;
}

void launch_note_home(struct client *client, const struct kernel *kernel)
{
    client->memory.needs_one_gpu |=
        (client->job.splits && modules_state(client, kernel) == KERNEL_OPAQUE) ||
        (kernel->signature && !kernel->signature->is_splittable);
}

void launch_note_queued(struct client *client, const struct offer *offer, CUresult result)
{
    arrays_note_launch(client, offer->kernel);
    const struct signature *signature = offer->kernel->signature;
    if (result == CUDA_SUCCESS && signature && signature->may_wait)
        order_note_poll(client, offer->stream);
    client->order.has_unknown_work |= !signature && !offer->kernel->routine;
}

static CUresult run_at_home(struct client *client, const struct call *call,
                            const struct offer *offer, uint64_t position)
{
    CUresult result = position || client->control->is_recorded
                          ? run_timed(client, call, offer, position)
                          : order_run_at_home(client, call);
    launch_note_queued(client, offer, result);
    return result;
}

/* A launch that came before its kernel's analysis could not be planned, so it waits for that. */
static enum outcome describe_for_prediction(struct client *client, struct offer *offer)
{
    modules_describe(client, offer->kernel, true);
    offer->obstacle = offer->obstacle ? offer->obstacle : order_obstacle_now(client);
    tell_obstacle(client, offer);
    return UNSEEN;
}

/* A model can neither be sampled, nor does the number of its instructions tell its time. */
static bool can_be_judged(const struct client *client, const struct offer *offer)
{
    return !offer->kernel->routine || offer->least_seconds > 0 ||
           watch_estimate(client, offer->kernel->number, 1) > 0;
}

static enum outcome place(struct client *client, struct offer *offer)
{
    if (!client->job.splits)
        return UNSEEN;
    watch_before_launch(client, offer);
    if (client->job.predicts)
        return describe_for_prediction(client, offer);
    enum offload offload = order_offload(client);
    if (offload == OFFLOAD_NONE && !client->order.is_remote && watch_ignores(client, offer))
        return UNSEEN;
    if (offload == OFFLOAD_NONE) {
        order_return_home(client, offer->kernel->number);
        offer->obstacle = offer->obstacle ? offer->obstacle : order_obstacle_now(client);
        if (!offer->obstacle && can_be_judged(client, offer) && single_is_taken(client, offer))
            offload = OFFLOAD_READY;
    }
    enum outcome outcome = offload != OFFLOAD_NONE || client->order.is_remote
                               ? try_daemon(client, offer, offload)
                               : UNSEEN;
    tell_obstacle(client, offer);
    return outcome;
}

static void count_launch(struct client *client, struct offer *offer)
{
    offer->stream_number = watch_stream_number(client, offer->stream);
    modules_count_launch(client, offer->kernel, &offer->launch);
}

/* The position of the request that told of a launch at home, or 0 if it is not to be timed. */
static uint64_t position_at_home(struct client *client, struct offer *offer, enum outcome outcome)
{
    return outcome == UNSEEN    ? tell_of_launch(client, offer)
           : outcome == FETCHED ? client->order.last
                                : 0;
}

static CUresult try_launch(struct client *client, struct call *call, struct offer *offer)
{
    if (order_is_captured(client, offer->stream))
        return order_run_at_home(client, call);
    struct kernel *kernel =
        client->control ? modules_kernel(client, offer->handle, &offer->is_function) : NULL;
    if (!kernel || !modules_introduce(client, kernel))
        return on_anything(client, call);
    offer->kernel = kernel;
    if (kernel->is_modelled)
        offer->obstacle = REASON_LIBRARY_CODE;
    count_launch(client, offer);

    enum outcome outcome = place(client, offer);
    if (outcome == ON_RANKS || outcome == NO_ROOM)
        return outcome == ON_RANKS ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    launch_note_home(client, kernel);
    client->memory.needs_one_gpu |= outcome == UNBOUNDED && kernel->signature->loads_pointers;
    uint64_t position = position_at_home(client, offer, outcome);
    CUresult result = CUDA_SUCCESS;
    if (outcome == FETCHED)
        variables_recall_of(client, kernel, true);
    else
        result = order_gather(client, kernel->number);
    if (result == CUDA_SUCCESS)
        result = order_follow(client, offer->stream, outcome == FETCHED ? client->order.last : 0);
    return result == CUDA_SUCCESS ? run_at_home(client, call, offer, position) : result;
}

CUresult on_launch(struct client *client, struct call *call)
{
    struct offer offer;
    if (!offer_read(&offer, call))
        return on_anything(client, call);
    CUresult result = try_launch(client, call, &offer);
    call->is_lost = result == CUDA_ERROR_OUT_OF_MEMORY && client->memory.is_oversubscribed;
    return result;
}

/* Home cannot run one phase alone, so a phase that the ranks refuse now becomes a fault. */
static CUresult finish_on_ranks(struct client *client, struct offer *offers, size_t count)
{
    for (struct offer *offer = offers + 1; offer < offers + count; offer++) {
        count_launch(client, offer);
        offer->follows = true;
        if (try_daemon(client, offer, OFFLOAD_ALWAYS) != ON_RANKS && !client_fault(client)) {
            log_line("the ranks have begun %s and cannot finish it, most likely for lack of memory",
                     offer->kernel->symbol);
            client->fault = CUDA_ERROR_LAUNCH_FAILED;
        }
    }
    return client->fault;
}

/* Otherwise a later fetch could bring its old bytes home while the library uses it. */
static CUresult fetch_workspace(struct client *client, struct region workspace)
{
    struct block *block = workspace.length ? memory_block_at(client, workspace.start) : NULL;
    if (!block || !memory_is_shared(client, block))
        return CUDA_SUCCESS;
    uint64_t room = block->start + block->size - workspace.start;
    workspace.length = workspace.length < room ? workspace.length : room;
    CUresult result = link_request(
        client, (struct request){REQUEST_FETCH, .ranges.target = workspace}, &client->order.last);
    memory_note_use(block, client->order.last, false);
    return result;
}

CUresult launch_phases(struct client *client, const struct call *call, struct offer *offers,
                       size_t count, struct region workspace, bool *is_on_ranks)
{
    count_launch(client, offers);
    enum outcome outcome = place(client, offers);
    *is_on_ranks = outcome == ON_RANKS;
    if (outcome == ON_RANKS || outcome == NO_ROOM)
        return outcome == ON_RANKS ? finish_on_ranks(client, offers, count)
                                   : CUDA_ERROR_OUT_OF_MEMORY;
    client->memory.needs_one_gpu |=
        outcome == UNBOUNDED && offers->kernel->signature->loads_pointers;
    uint64_t position = position_at_home(client, offers, outcome);
    /* Making room for one request may take away what another has fetched. */
    bool is_fetched = outcome == FETCHED && !client->memory.is_oversubscribed;
    for (struct offer *offer = offers + 1; offer < offers + count; offer++) {
        count_launch(client, offer);
        offer->follows = true;
        offer->obstacle = offers->obstacle;
        outcome = is_fetched ? try_daemon(client, offer, OFFLOAD_NONE) : UNSEEN;
        position_at_home(client, offer, outcome);
        is_fetched = outcome == FETCHED;
    }
    CUresult result = is_fetched ? fetch_workspace(client, workspace)
                                 : order_gather(client, offers->kernel->number);
    if (result == CUDA_SUCCESS)
        result = order_follow(client, offers->stream, is_fetched ? client->order.last : 0);
    return result == CUDA_SUCCESS ? run_at_home(client, call, offers, position) : result;
}
