#include "runtime/rehearsal/rehearsal.h"

#include <math.h>

#include "runtime/daemon/requests.h"
#include "runtime/daemon/survey.h"
#include "runtime/steps/internal.h"

bool rehearsal_route(const struct fake_ranks *fake, struct route *route, const struct command *task,
                     unsigned rank, unsigned phase)
{
    const struct transfer *transfers = task->parts[PART_TRANSFERS].data;
    size_t count = COMMAND_COUNT(task, PART_TRANSFERS, struct transfer), first = 0;
    while (first < count && transfers[first].phase < phase)
        first++;
    size_t end = first;
    while (end < count && transfers[end].phase == phase)
        end++;
    struct rankset peers = fake_ranks_peers(fake, rank);
    route_transfers(route, (struct viewpoint){rank, fake->ranks.count, &peers}, transfers + first,
                    end - first);
    return phase == 0 || first < count;
}

static void observe(void *context, const struct command *command)
{
    struct rehearsal *rehearsal = context;
    if (command->type != COMMAND_RUN)
        return;
    if (command->parts[PART_BOXES].size) {
        rehearsal->planned.count = 0;
        command_encode(command, &rehearsal->planned);
    }
    unsigned phase = 0;
    while (rehearsal_route(rehearsal->fake, &rehearsal->route, command, HOME, phase))
        phase++;
}

struct rehearsal *rehearsal_create(unsigned ranks, unsigned per_node, enum split_choice split)
{
    struct rehearsal *rehearsal = xcalloc(1, sizeof *rehearsal);
    struct fake_ranks *fake = rehearsal->fake = fake_ranks_create(ranks, per_node, HEAP_SIZE);
    struct leader *leader = &rehearsal->leader;
    rehearsal->settings.split = split;
    rehearsal->settings.data_path = DATA_PATH_DIRECT; /* its model knows no other */
    *leader =
        (struct leader){&fake->ranks, &rehearsal->settings, report_create(NULL, NULL), "", -1};
    leader_start(leader);
    /* The links that it has timed are not real, so they get their usual speeds back. */
    leader->machine = survey_ranks(&fake->ranks, leader->nodes);
    rehearsal->session = session_open(leader, -1);
    /* Launches come only while the policy offloads. Left to look, it would try to end that. */
    policy_enter(&rehearsal->session->policy, POLICY_OFFLOADING, REASON_NONE);
    rehearsal->session->policy.next_look = INFINITY;
    fake->observe = observe;
    fake->context = rehearsal;
    return rehearsal;
}

void rehearsal_destroy(struct rehearsal *rehearsal)
{
    if (!rehearsal)
        return;
    session_close(rehearsal->session);
    leader_stop(&rehearsal->leader);
    report_destroy(rehearsal->leader.report);
    fake_ranks_destroy(rehearsal->fake);
    route_clear(&rehearsal->route);
    VEC_FREE(rehearsal->planned);
    free(rehearsal);
}

struct kernel *rehearsal_kernel(struct rehearsal *rehearsal, const char *path)
{
    json_error_t problem;
    json_t *file = json_load_file(path, 0, &problem), *json;
    const char *symbol;
    if (!file || json_unpack_ex(file, &problem, 0, "{s[{ss so}]}", "kernels", "symbol", &symbol,
                                "profile", &json) < 0)
        log_fatal("%s: %s", path, problem.text);
    struct error error;
    struct profile *profile = profile_from_json(json, &error);
    if (!profile || profile_reason(profile))
        log_fatal("%s: %s", path, profile ? profile_reason(profile) : error.text);
    struct kernels *kernels = &rehearsal->session->kernels;
    struct kernel *kernel = kernels_add(kernels, symbol, NULL, "");
    kernels_set_analysis(kernels, kernel, (struct result){profile, xstrdup("")});
    kernels_load(kernels, kernel, 1);
    /* A step is timed at home before it is offloaded. This one took what the cost model says. */
    kernel->correction = 1;
    json_decref(file);
    return kernel;
}

void rehearsal_launch(struct rehearsal *rehearsal, struct kernel *kernel,
                      const struct launch *launch)
{
    struct session *session = rehearsal->session;
    struct request request = {REQUEST_LAUNCH, .kernel = kernel->number, .launch = *launch};
    uint64_t before = kernel->split_launches;
    ring_write(&session->program.control->ring, &request, sizeof request, launch->args,
               launch->args_size);
    if (requests_serve_next(session) != SERVED_WORK || kernel->split_launches == before)
        log_fatal("the launch is not split: %s", kernel->reason ? kernel->reason : "it is refused");
    session_tend(session, true);
}

unsigned rehearsal_dispatch_again(struct rehearsal *rehearsal)
{
    struct session *session = rehearsal->session;
    struct operation *operation;
    struct error lack;
    TAILQ_FOREACH(operation, &session->table.all, link)
    {
        if (dispatch_prepare(&session->dispatcher, operation, &lack) < 0)
            log_fatal("%s", lack.text);
        dispatch_launch(&session->dispatcher, operation, 0, operation->last_arguments);
    }
    return session->table.count;
}
