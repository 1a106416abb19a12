/* Inside a job: has the ranks try their links, and sums up each class. */
#include <math.h>
#include <unistd.h>

#include "cmd/doctor/doctor.h"
#include "runtime/channel/channel.h"
#include "runtime/channel/guest.h"

static const struct {
    const char *check, *where, *where_with_nccl, *fix;
} classes[LINK_CLASSES] = {
    [LINK_DIRECT] = {"direct", "from GPU to GPU", "between peers, over NCCL",
                     "run rhac doctor on that node, which looks at its IOMMU; Staged=yes in "
                     "rhac.conf avoids such copies"},
    [LINK_STAGED] = {"staged", "through a node's memory", "within a node, over NCCL",
                     "check that node's GPUs and memory, and leave out --cuda-mpi"},
    [LINK_NETWORK] = {"network", "between nodes", "between nodes, over NCCL",
                      "check the network between those nodes, and leave out --cuda-mpi"},
};

/* Of the trials that passed. */
struct summary {
    unsigned count;
    struct link_trial slowest;
    double best_rate, least_latency, most_latency;
};

static void add(struct summary *summary, const struct link_trial *trial)
{
    if (!summary->count++)
        *summary = (struct summary){1, *trial, trial->rate, trial->latency, trial->latency};
    if (trial->rate < summary->slowest.rate)
        summary->slowest = *trial;
    summary->best_rate = fmax(summary->best_rate, trial->rate);
    summary->least_latency = fmin(summary->least_latency, trial->latency);
    summary->most_latency = fmax(summary->most_latency, trial->latency);
}

/* The caller frees it. */
static char *name_of(const struct link_trial *trial)
{
    return xasprintf("from rank %u on %s to rank %u on %s", trial->from.rank, trial->from.node,
                     trial->to.rank, trial->to.node);
}

static void tell_failure(const struct link_trial *trial)
{
    char *name = name_of(trial);
    if (trial->fault) {
        found(FAILURE, classes[trial->class].check, "%s, the trial ends with CUDA error %d", name,
              trial->fault);
        fix("see with nvidia-smi that both GPUs work, and have free memory");
    } else {
        found(FAILURE, classes[trial->class].check, "%s, %ju of %ju bytes arrive wrong", name,
              (uintmax_t)trial->wrong_bytes, (uintmax_t)trial->bytes);
        fix("%s", trial->over_nccl
                      ? "check NCCL with its own tests; DataPath=direct in rhac.conf avoids it"
                      : classes[trial->class].fix);
    }
    free(name);
}

static void tell_summary(enum link_class class, const struct summary *summary)
{
    char *name = name_of(&summary->slowest);
    found(PASSED, classes[class].check,
          "%u trials %s: %.3g to %.3g GB/s, %.0f to %.0f us; slowest %s", summary->count,
          summary->slowest.over_nccl ? classes[class].where_with_nccl : classes[class].where,
          summary->slowest.rate / 1e9, summary->best_rate / 1e9, summary->least_latency * 1e6,
          summary->most_latency * 1e6, name);
    free(name);
}

void check_links(void)
{
    int channel = guest_ask((struct guest_request){GUEST_LINKS});
    struct summary summaries[LINK_CLASSES] = {0};
    struct link_trial trial = {LINK_DIRECT};
    unsigned trials = 0;
    while (channel >= 0 && channel_receive(channel, &trial, sizeof trial, NULL, 0, NULL) == 0 &&
           trial.class < LINK_CLASSES) {
        trials++;
        if (trial.fault || trial.wrong_bytes)
            tell_failure(&trial);
        else
            add(&summaries[trial.class], &trial);
    }
    for (int class = 0; class < LINK_CLASSES; class ++)
        if (summaries[class].count)
            tell_summary(class, &summaries[class]);
    if (trial.class == LINK_END && !trials) {
        found(SKIPPED, "links", "the job has only one GPU");
    } else if (trial.class == LINK_BUSY) {
        found(FAILURE, "links", "a CUDA program is using the job's GPUs");
        fix("run rhac doctor before or after it");
    } else if (trial.class != LINK_END) {
        found(FAILURE, "links", "the job's first rank does not answer");
        fix("pass the RHAC_JOB_* variables on to rhac doctor, and see the job's other messages");
    }
    if (channel >= 0)
        close(channel);
}
