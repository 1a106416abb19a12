/* The requests about allocations, copies, and the data of work at home. */
#include <string.h>
#include <unistd.h>

#include "runtime/coherence/managed.h"
#include "runtime/daemon/requests.h"
#include "runtime/operations/stand_ins.h"
#include "runtime/plan/parts.h"

static int done(struct session *session)
{
    session_reply(session, (struct reply){REPLY_DONE}, NULL, 0, -1);
    return 0;
}

static const struct directory *directory_of(const struct session *session)
{
    return coherence_directory(session->coherence);
}

bool requests_bring_home(struct session *session, const struct kernel *kernel,
                         const struct demand *demand, const struct region *overwritten)
{
    struct error lack;
    policy_see_detour(&session->policy);
    report_purpose(session->leader->report,
                   (struct purpose){kernel ? kernel->entry : FOR_NO_KERNEL, true});
    int status = demand ? coherence_fetch(session->coherence, demand, overwritten, &lack)
                        : coherence_gather(session->coherence, &lack);
    session->program.control->is_remote = coherence_is_remote(session->coherence);
    if (status < 0)
        session_refuse(session, kernel, &lack);
    return status == 0;
}

int serve_saw_copy(struct session *session)
{
    const struct request *request = &session->request;
    struct copy copy = request->copy;
    copy_forget_host(&copy);
    policy_see(&session->policy,
               &(struct event){EVENT_COPY, request->stays_home, .size = (double)copy_bytes(&copy),
                               .position = session->position, .detail = &copy,
                               .detail_size = sizeof copy, .goes_on = request->goes_on});
    return 0;
}

int serve_copy(struct session *session)
{
    const struct copy *copy = &session->request.copy;
    if (session->leader->never_splits || !parts_can_cut(copy, directory_of(session)))
        return -1;
    struct operation *operation = table_copy(&session->table, copy);
    uint64_t value = copy->kind == COPY_UPLOAD     ? copy->from.start
                     : copy->kind == COPY_DOWNLOAD ? copy->to.start
                                                   : copy->value;
    struct error lack;
    placer_survey(&session->placer, operation);
    /* Such a copy saves no time at home. */
    if (!stand_ins_made_copy(directory_of(session), copy))
        policy_see_offload(&session->policy, operation, clock_seconds());
    if (dispatch_copy(&session->dispatcher, operation, value, &lack) == 0)
        return done(session);
    session_refuse(session, NULL, &lack);
    return 0;
}

int serve_fetch(struct session *session)
{
    struct region source = session->request.ranges.source, target = session->request.ranges.target;
    bool overwrites = session->request.ranges.overwrites && target.length;
    struct demand demand = {0};
    if (source.length)
        demand_add(&demand, directory_of(session), (struct use){source, TOUCH_READ, HOME});
    if (target.length && !overwrites)
        demand_add(&demand, directory_of(session), (struct use){target, TOUCH_WRITE, HOME});
    if (requests_bring_home(session, NULL, &demand, overwrites ? &target : NULL))
        done(session);
    demand_clear(&demand);
    return 0;
}

int serve_wrote(struct session *session)
{
    struct region target = session->request.ranges.target;
    if (!target.length || target.count != 1)
        return -1;
    coherence_overwritten(session->coherence, target);
    return done(session);
}

int serve_gather(struct session *session)
{
    const struct kernel *kernel = kernels_get(&session->kernels, session->request.kernel);
    return requests_bring_home(session, kernel, NULL, NULL) ? done(session) : 0;
}

static void see_allocation(struct session *session, const struct allocation *allocation)
{
    if (session->policy.state != POLICY_RESTING && !allocation->stands_in)
        policy_see(&session->policy,
                   &(struct event){EVENT_ALLOCATION, .size = (double)allocation->size,
                                   .address = allocation->start, .position = session->position});
}

int serve_allocate(struct session *session)
{
    const struct request *request = &session->request;
    struct coherence *coherence = session->coherence;
    bool is_managed = request->block.is_managed;
    if (!request->block.size || (is_managed && !managed_pager(coherence)))
        return -1;
    struct allocation *allocation = coherence_allocate(
        coherence, request->block.size, is_managed ? getpagesize() : 1, request->block.may_spill);
    struct reply reply = {REPLY_DONE};
    struct error error;
    int view =
        allocation && is_managed ? managed_add(coherence, allocation, &reply.offset, &error) : -1;
    if (allocation && is_managed && view < 0) {
        log_line("cannot make managed memory: %s", error.text);
        coherence_free(coherence, allocation);
    } else if (allocation) {
        reply.start = allocation->start;
        reply.end = allocation->end;
        allocation->stands_in = request->block.stands_in;
        allocation->is_arena = request->block.is_arena;
        see_allocation(session, allocation);
    }
    session_reply(session, reply, NULL, 0, view);
    if (view >= 0)
        close(view);
    return 0;
}

static struct allocation *allocation_at(const struct session *session, uint64_t start)
{
    struct allocation *allocation = directory_from(directory_of(session), start);
    return allocation && allocation->start == start ? allocation : NULL;
}

int serve_discard(struct session *session)
{
    struct allocation *allocation = allocation_at(session, session->request.block.start);
    if (!allocation)
        return -1;
    see_allocation(session, allocation);
    coherence_discard(session->coherence, allocation);
    return 0;
}

int serve_free(struct session *session)
{
    uint64_t start;
    if (session->payload_size % sizeof start)
        return -1;
    for (size_t at = 0; at < session->payload_size; at += sizeof start) {
        memcpy(&start, session->payload + at, sizeof start);
        struct allocation *allocation = allocation_at(session, start);
        if (!allocation)
            return -1;
        see_allocation(session, allocation);
        /* Its addresses may be given out again, and be used at home at once. */
        ranks_wait(session->leader->ranks);
        coherence_free(session->coherence, allocation);
    }
    return done(session);
}

int serve_export(struct session *session)
{
    struct allocation *allocation = allocation_at(session, session->request.block.start);
    struct error lack;
    if (!allocation)
        return -1;
    if (coherence_export(session->coherence, allocation, &lack) == 0)
        session_reply(session, (struct reply){REPLY_DONE, .ipc_key = session->ipc_key}, NULL, 0,
                      -1);
    else
        session_refuse(session, NULL, &lack);
    return 0;
}

int serve_room(struct session *session)
{
    struct room room = coherence_room(session->coherence, session->request.block.may_spill);
    session_reply(session, (struct reply){REPLY_DONE}, &room, sizeof room, -1);
    return 0;
}

int serve_staging(struct session *session)
{
    session_reply(session, (struct reply){REPLY_DONE}, NULL, 0, session->leader->ranks->staging);
    return 0;
}

int serve_paging(struct session *session)
{
    const struct leader *leader = session->leader;
    int link = managed_pager(session->coherence) ? -1 : program_take_descriptor(&session->program);
    if (link < 0)
        return -1;
    struct error error;
    struct reply reply = {REPLY_DONE};
    if (managed_start(session->coherence, link, leader->module, report_faults(leader->report),
                      &error) < 0) {
        log_line("%s", error.text);
        reply.type = REPLY_REFUSED;
    } else {
        report_paging(leader->report, pager_name(managed_pager(session->coherence)));
        reply.is_eager = !pager_serves_faults(managed_pager(session->coherence));
    }
    session_reply(session, reply, NULL, 0, -1);
    return 0;
}

int serve_quiet(struct session *session)
{
    faults_set_quiet(session->coherence, session->request.type == REQUEST_QUIET);
    return done(session);
}

int serve_hint(struct session *session)
{
    faults_hint(session->coherence, session->request.ranges.target,
                session->request.type == REQUEST_PREFER_HOST);
    return 0;
}
