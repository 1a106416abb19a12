#include "runtime/daemon/requests.h"

#include "runtime/channel/request.h"

static int serve_saw_call(struct session *session)
{
    enum event_kind kind = session->request.type == REQUEST_SAW_WAIT ? EVENT_WAIT : EVENT_CALL;
    policy_see(&session->policy, &(struct event){kind, .position = session->position});
    return 0;
}

static int serve_time(struct session *session)
{
    const struct request *request = &session->request;
    policy_see_time(&session->policy, request->time.position, request->time.seconds,
                    request->time.clock);
    return 0;
}

static int serve_fence(struct session *session)
{
    session->policy.history->counters.round_trips += session->request.type == REQUEST_FENCE;
    program_add_fence(&session->program, session->leader->ranks, session->position);
    return 0;
}

static int serve_reset(struct session *session)
{
    session_reset(session);
    session_reply(session, (struct reply){REPLY_DONE}, NULL, 0, -1);
    return 0;
}

enum answer { NEVER_ANSWERED, MAY_BE_ANSWERED, ALWAYS_ANSWERED };

static const struct {
    request_fn *serve;
    enum answer answer;
    request_fn *serve_if_gone;
} servers[REQUEST_TYPES] = {
    [REQUEST_IMAGE] = {serve_image, NEVER_ANSWERED, serve_image},
    [REQUEST_CUBIN] = {serve_cubin, NEVER_ANSWERED, serve_cubin},
    [REQUEST_SOURCE] = {serve_source, NEVER_ANSWERED, serve_source},
    [REQUEST_KERNEL] = {serve_kernel, NEVER_ANSWERED, serve_kernel},
    [REQUEST_LIBRARY] = {serve_library},
    [REQUEST_REASON] = {serve_reason, NEVER_ANSWERED, serve_reason},
    [REQUEST_DESCRIBE] = {serve_describe, ALWAYS_ANSWERED},
    [REQUEST_SAW_LAUNCH] = {serve_saw_launch, NEVER_ANSWERED, serve_saw_launch},
    [REQUEST_SAW_COPY] = {serve_saw_copy, NEVER_ANSWERED, serve_saw_copy},
    [REQUEST_SAW_CALL] = {serve_saw_call, NEVER_ANSWERED, serve_saw_call},
    [REQUEST_SAW_WAIT] = {serve_saw_call, NEVER_ANSWERED, serve_saw_call},
    [REQUEST_TIME] = {serve_time, NEVER_ANSWERED, serve_time},
    [REQUEST_LAUNCH] = {serve_launch, NEVER_ANSWERED, serve_dead_launch},
    [REQUEST_COPY] = {serve_copy, MAY_BE_ANSWERED},
    [REQUEST_FENCE] = {serve_fence},
    [REQUEST_PROGRESS] = {serve_fence},
    [REQUEST_FETCH] = {serve_fetch, MAY_BE_ANSWERED},
    [REQUEST_WROTE] = {serve_wrote, MAY_BE_ANSWERED},
    [REQUEST_NEED] = {serve_need},
    [REQUEST_GATHER] = {serve_gather, MAY_BE_ANSWERED},
    [REQUEST_ALLOCATE] = {serve_allocate, ALWAYS_ANSWERED},
    [REQUEST_DISCARD] = {serve_discard},
    [REQUEST_FREE] = {serve_free, ALWAYS_ANSWERED},
    [REQUEST_EXPORT] = {serve_export, ALWAYS_ANSWERED},
    [REQUEST_ROOM] = {serve_room, ALWAYS_ANSWERED},
    [REQUEST_RESET] = {serve_reset, ALWAYS_ANSWERED},
    [REQUEST_PAGING] = {serve_paging, ALWAYS_ANSWERED},
    [REQUEST_QUIET] = {serve_quiet, MAY_BE_ANSWERED},
    [REQUEST_RESUME] = {serve_quiet, ALWAYS_ANSWERED},
    [REQUEST_PREFETCH] = {serve_hint},
    [REQUEST_PREFER_HOST] = {serve_hint},
    [REQUEST_OFFER] = {serve_offer, ALWAYS_ANSWERED},
    [REQUEST_CONSIDER] = {serve_consider, ALWAYS_ANSWERED},
    [REQUEST_CACHE] = {serve_cache, ALWAYS_ANSWERED},
    [REQUEST_OUTPUT] = {serve_output, ALWAYS_ANSWERED},
    [REQUEST_STAGING] = {serve_staging, ALWAYS_ANSWERED},
    [REQUEST_TEXTURE] = {serve_texture, ALWAYS_ANSWERED},
};

static int serve(struct session *session)
{
    const struct request *request = &session->request;
    if (!request_is_sound(request))
        return -1;
    enum answer answer = servers[request->type].answer;
    if (answer == (request->wants_reply ? NEVER_ANSWERED : ALWAYS_ANSWERED))
        return -1;
    /* Any other request may take long. */
    if (request->type != REQUEST_LAUNCH && request->type != REQUEST_COPY)
        ranks_flush(session->leader->ranks);
    request_fn *server = session->program.is_gone ? servers[request->type].serve_if_gone
                                                  : servers[request->type].serve;
    int status = server ? server(session) : 0;
    report_purpose(session->leader->report, (struct purpose){FOR_NO_KERNEL});
    return status;
}

enum served requests_serve_next(struct session *session)
{
    struct ring *ring = &session->program.control->ring;
    if (ring_is_empty(ring))
        return SERVED_NOTHING;
    ssize_t size = ring_peek(ring, &session->request, sizeof session->request, session->payload,
                             PAYLOAD_MAX, &session->position);
    if (size >= 0) {
        ring_release(ring, session->position);
        session->payload[size] = '\0';
        session->payload_size = size;
    }
    if (size < 0 || serve(session) < 0) {
        log_line("the program sent a request that makes no sense (type %d)", session->request.type);
        return SERVED_NONSENSE;
    }
    return request_is_urgent(&session->request) ? SERVED_WORK : SERVED_NEWS;
}
