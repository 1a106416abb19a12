#include "plugins/cli_filter/job.h"

#include <string.h>

#include "plugins/cli_filter/hosts.h"
#include "plugins/cli_filter/request.h"
#include "plugins/shared/lists.h"
#include "plugins/shared/policy.h"

static int nodes_named(struct options *options)
{
    host_list hosts = hosts_expand(option_value(options, "nodelist"));
    int count = (int)hosts.count;
    hosts_free(&hosts);
    return count;
}

static int total_gpus(const struct request *request, struct options *options, struct error *error)
{
    const struct claim *each = &request->per_node;
    if (request->gpus.value)
        return request->gpus.value;
    if (!each->value)
        return fail(error, "--rhac needs a number of GPUs: write --rhac=N, with the '=', or add "
                           "--gpus, --gpus-per-node or --gres=gpu:N");
    if (request->min_nodes.value != request->max_nodes.value)
        return fail(error, "%s conflicts with %s: --rhac needs one number of nodes", each->origin,
                    request->min_nodes.origin);
    int nodes = request->min_nodes.value ? request->min_nodes.value : nodes_named(options);
    if (nodes > MAX_COUNT / each->value)
        return fail(error, "%d nodes with %s are more than %d GPUs", nodes, each->origin,
                    MAX_COUNT);
    return each->value * (nodes ? nodes : 1);
}

/*
 * Slurm would answer only that no configuration is available, or leave the job waiting for good.
 * Where the nodes are hidden from users or belong to another cluster, its answer has to do.
 */
static int check_supply(struct options *options, int gpus, struct error *error)
{
    node_info_msg_t *reply;
    if (option_value(options, "clusters") || slurm_load_node(0, &reply, SHOW_ALL) != SLURM_SUCCESS)
        return 0;
    long supply = 0;
    for (uint32_t i = 0; i < reply->record_count; i++)
        if (gres_sum(reply->node_array[i].gres, "rhac").count > 0)
            supply += gres_sum(reply->node_array[i].gres, "gpu").count;
    slurm_free_node_info_msg(reply);
    if (gpus > supply)
        return fail(error, "%d GPUs are too many: the nodes that offer RHAC (gres/rhac) have %ld",
                    gpus, supply);
    return 0;
}

static int choose_partition(struct options *options, const struct config *config,
                            struct error *error)
{
    const char *partitions = option_value(options, "partition");
    if (partitions)
        return policy_check_partitions(config, partitions, error);
    if (config->partitions)
        option_set(options, "partition", "%s", config->partitions);
    return 0;
}

static void add_slot(struct options *options)
{
    const char *gres = option_value(options, "gres");
    char *others = gres_without(gres ? gres : "", "rhac");
    option_set(options, "gres", "%s%srhac:1", others, *others ? "," : "");
    free(others);
}

int job_shape(struct options *options, const struct config *config, int gpus, struct error *error)
{
    struct request request;
    if (request_read(&request, options, gpus, gpus == 0, error) < 0 ||
        (gpus = total_gpus(&request, options, error)) < 0 ||
        policy_check_gpus(config, gpus, error) < 0 ||
        choose_partition(options, config, error) < 0 || check_supply(options, gpus, error) < 0)
        return -1;
    request_write(&request, options, gpus);
    add_slot(options);
    if (request.per_node.value) {
        option_set(options, "nodes", "%d", gpus / request.per_node.value);
        option_set(options, "ntasks-per-node", "%d", request.per_node.value);
    }
    if (!option_value(options, "cpus-per-task") && !option_value(options, "cpus-per-gpu") &&
        !gres_sum(option_value(options, "tres-per-task"), "cpu").entries)
        option_set(options, "cpus-per-task", "%d", config->cpus_per_gpu);
    return gpus;
}
