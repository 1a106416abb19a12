#include "runtime/daemon/path_choice.h"

#include <math.h>

#include "runtime/daemon/survey.h"

enum { ALL_LINKS = (1 << LINK_CLASSES) - 1 };

/* Paths are compared by their time for so many bytes, in which both latency and rate count. */
static const double USUAL_BYTES = 1 << 20;

/* The choice holds for the whole job. So the paths take turns, and the best time of each counts. */
enum { TURNS = 2 };

static const char *const class_names[LINK_CLASSES] = {
    [LINK_DIRECT] = "between peers",
    [LINK_STAGED] = "between other ranks of a node",
    [LINK_NETWORK] = "between nodes",
};

/* The last rank whose link is of this class, or HOME. */
static unsigned sample_of(const struct ranks *ranks, const struct machine *machine,
                          enum link_class class)
{
    unsigned rank = ranks->count - 1;
    while (rank != HOME && survey_link_of(ranks, machine, rank).class != class)
        rank--;
    return rank;
}

/*
 * Ranks on one GPU have no link. Peers read and merge in place over the same NVLink or PCIe, where
 * NCCL would add a copy at each end.
 */
static bool may_win(const struct ranks *ranks, const struct machine *machine)
{
    for (unsigned rank = 1; rank < ranks->count; rank++)
        if (ranks_share_gpu(ranks, rank))
            return false;
    return sample_of(ranks, machine, LINK_STAGED) != HOME ||
           sample_of(ranks, machine, LINK_NETWORK) != HOME;
}

/* A site that has not installed NCCL hears of it only if somebody asks for it. */
static bool start(struct ranks *ranks, bool is_asked_for)
{
    struct vote vote = ranks_command(ranks, &(struct command){COMMAND_START_NCCL});
    if (vote.refusal)
        (is_asked_for || !vote.refusal->is_missing ? log_line : log_debug)(
            "the job goes on without NCCL: %s", vote.refusal->error.text);
    return !vote.refusal;
}

static void use(struct ranks *ranks, unsigned links)
{
    ranks_command(ranks, &(struct command){COMMAND_USE_NCCL, .value = links});
}

/* Keeps each class's best time, or NAN if the job has no such link or no memory to try it. */
static void time_classes(struct ranks *ranks, const struct machine *machine, double *seconds)
{
    for (enum link_class class = 0; class < LINK_CLASSES; class ++) {
        struct link_speed speed = {NAN, NAN};
        unsigned rank = sample_of(ranks, machine, class);
        if (rank != HOME)
            survey_link(ranks, survey_link_of(ranks, machine, rank).other, rank, &speed);
        seconds[class] = fmin(seconds[class], speed.latency + USUAL_BYTES / speed.rate);
    }
}

static void use_where_faster(struct ranks *ranks, const struct machine *machine)
{
    double without[LINK_CLASSES], with[LINK_CLASSES];
    for (enum link_class class = 0; class < LINK_CLASSES; class ++)
        without[class] = with[class] = NAN;
    CUresult fault = CUDA_SUCCESS;
    for (int turn = 0; turn < TURNS && fault == CUDA_SUCCESS; turn++) {
        use(ranks, 0);
        time_classes(ranks, machine, without);
        use(ranks, ALL_LINKS);
        time_classes(ranks, machine, with);
        fault = ranks_wait(ranks);
    }
    if (fault != CUDA_SUCCESS) {
        log_line("the job goes on without NCCL: its timing ends with %s", driver_error(fault));
        ranks_command(ranks, &(struct command){COMMAND_RESET});
        return;
    }
    unsigned links = 0;
    for (enum link_class class = 0; class < LINK_CLASSES; class ++) {
        links |= (unsigned)(with[class] < without[class]) << class;
        if (!isnan(with[class]))
            log_debug("%s, 1 MiB takes %.3g s with NCCL and %.3g s without", class_names[class],
                      with[class], without[class]);
    }
    if (links)
        use(ranks, links);
    else
        ranks_command(ranks, &(struct command){COMMAND_STOP_NCCL});
}

static const char *obstacle(const struct ranks *ranks, const struct settings *settings)
{
    if (settings->staged)
        return "--staged is set too";
    if (ranks->infos->cpu_device)
        return "it does not run on the CPU device";
    _Static_assert(NCCL_RANKS_MAX == 128, "the text names it");
    return ranks->count > NCCL_RANKS_MAX ? "RHAC uses it for at most 128 ranks" : NULL;
}

void path_choice_make(struct ranks *ranks, const struct settings *settings,
                      const struct machine *machine)
{
    if (settings->data_path == DATA_PATH_NCCL) {
        if (obstacle(ranks, settings))
            log_line("the job goes on without NCCL: %s", obstacle(ranks, settings));
        else if (start(ranks, true))
            use(ranks, ALL_LINKS);
    } else if (settings->data_path == DATA_PATH_AUTO && !obstacle(ranks, settings) &&
               may_win(ranks, machine) && start(ranks, false)) {
        use_where_faster(ranks, machine);
    }
}
