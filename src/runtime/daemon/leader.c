#include "runtime/daemon/leader.h"

#include "common/map.h"
#include "runtime/daemon/path_choice.h"
#include "runtime/daemon/survey.h"
#include "runtime/plan/handover.h"

/* PCIe 4 within a node, and InfiniBand of 100 Gb/s, as much as programs get of them. */
static const struct cluster USUAL_CLUSTER = {64, 4, 20e9, 10e9};

static enum reason why_never_split(const struct leader *leader)
{
    if (leader->settings->predict)
        return REASON_PREDICTING;
    if (leader->ranks->count == 1)
        return REASON_ONE_GPU;
    if (leader->settings->split == SPLIT_NEVER)
        return REASON_TURNED_OFF;
    if (leader->settings->split == SPLIT_AUTO && leader->machine.takes_turns)
        return REASON_RANKS_TAKE_TURNS;
    return REASON_NONE;
}

/* Tests use these to keep the policy's decisions from depending on the machine's speed. */
static void read_test_switches(struct leader *leader)
{
    const char *seed = getenv("RHAC_TEST_POLICY_SEED"), *eager = getenv("RHAC_TEST_EAGER");
    if (seed && *seed && leader->settings->split == SPLIT_AUTO && !leader->settings->predict)
        leader->policy_seed = hash_bytes(seed, strlen(seed)) | 1;
    leader->is_eager = eager && *eager;
}

/* What the settings leave open is as in this job, as far as it has several GPUs and nodes. */
static struct cluster assume_cluster(const struct leader *leader)
{
    const struct settings *settings = leader->settings;
    const struct machine *machine = &leader->machine;
    struct cluster cluster = USUAL_CLUSTER;
    unsigned count = leader->ranks->count, near = machine_near_ranks(machine, count);
    if (near > 1 && !machine->takes_turns) {
        cluster.per_node = near;
        cluster.link = machine->near.rate;
    }
    if (near < count && !machine->takes_turns) {
        cluster.per_node = near;
        cluster.network = machine->far.rate * link_streams(machine->far);
    }
    return (struct cluster){settings->predict_gpus ? settings->predict_gpus : cluster.gpus,
                            settings->predict_node ? settings->predict_node : cluster.per_node,
                            settings->predict_link > 0 ? settings->predict_link : cluster.link,
                            settings->predict_network > 0 ? settings->predict_network
                                                          : cluster.network};
}

static void choose_handover(struct leader *leader)
{
    leader->machine.hands_over = handover_pays(&leader->machine) || leader->is_eager;
}

static void prepare_links(struct leader *leader)
{
    struct machine *machine = &leader->machine;
    if (leader->ranks->count == 1 || !leader_analyses(leader))
        return;
    bool needs_speeds = leader->settings->split == SPLIT_AUTO && !machine->takes_turns;
    if (needs_speeds)
        survey_links(machine, leader->ranks);
    leader->near_without_nccl = machine->near;
    leader->far_without_nccl = machine->far;
    path_choice_make(leader->ranks, leader->settings, machine);
    leader->uses_nccl = leader->ranks->nccl_links != 0;
    if (needs_speeds && leader->uses_nccl)
        survey_links(machine, leader->ranks);
    choose_handover(leader);
}

void leader_note_reset(struct leader *leader)
{
    if (!leader->uses_nccl || leader->ranks->nccl_links)
        return;
    log_line("after that failure, the job goes on without NCCL");
    leader->uses_nccl = false;
    leader->machine.near = leader->near_without_nccl;
    leader->machine.far = leader->far_without_nccl;
    choose_handover(leader);
}

void leader_start(struct leader *leader)
{
    struct ranks *ranks = leader->ranks;
    const struct settings *settings = leader->settings;
    leader->machine = survey_ranks(ranks, leader->nodes);
    leader->never_splits = why_never_split(leader);
    read_test_switches(leader);

    /* A network that does not work must fail now, and not after the command has run. */
    ranks->is_unfenced = true;
    ranks_wait(ranks);
    prepare_links(leader);
    if (settings->predict) {
        leader->cluster = assume_cluster(leader);
        report_predict(leader->report, leader->cluster);
    }
    const struct machine *machine = &leader->machine;
    log_debug("a GPU does %.3g instructions and %.3g bytes a second; a near link %.3g bytes after "
              "%.3g s, and a far one %.3g after %.3g s, for %.2g ranks at once",
              machine->instructions, machine->memory, machine->near.rate, machine->near.latency,
              machine->far.rate, machine->far.latency, link_streams(machine->far));
    analyser_start(&leader->analyser, ranks->checks_in_kernels);
    if (leader_analyses(leader))
        analyser_hash(&leader->analyser);
    if (report_takes_times(leader->report))
        ranks_command(ranks, &(struct command){COMMAND_TRACE});
}

void leader_stop(struct leader *leader)
{
    analyser_stop(&leader->analyser);
}

struct welcome leader_welcome(const struct leader *leader, bool is_busy)
{
    const struct ranks *ranks = leader->ranks;
    const struct rank_info *home = &ranks->infos[HOME];
    struct welcome welcome = {PACKAGE_VERSION,
                              .busy = is_busy,
                              .cpu_device = home->cpu_device,
                              .splits = leader_analyses(leader),
                              .predicts = leader->settings->predict,
                              .is_capped = leader->settings->memory != 0,
                              .exact_sums = leader->settings->exact_sums,
                              .offload = leader->settings->split == SPLIT_ALWAYS ? OFFLOAD_ALWAYS
                                                                                 : OFFLOAD_NONE,
                              .arch = home->arch,
                              .heap_start = ranks->heap.start,
                              .chunk_size = ranks->heap.chunk_size,
                              .memory = home->total,
                              .threads = leader->machine.threads,
                              .policy_seed = leader->policy_seed};
    for (unsigned rank = 0; rank < ranks->count; rank++) {
        if (!leader->never_splits && leader->settings->all_sms)
            welcome.processors += ranks->infos[rank].processors;
        welcome.under_mps |= !welcome.cpu_device && ranks->infos[rank].concurrent;
    }
    memcpy(welcome.uuid.bytes, home->uuid, sizeof welcome.uuid.bytes);
    return welcome;
}
