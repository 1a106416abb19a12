#include "runtime/transfer/nccl_environment.h"

#include <string.h>

#include "runtime/transport/network.h"

/* What the user has set stays. It consumes the value. */
static void suggest(const char *variable, char *value)
{
    setenv(variable, value, 0);
    free(value);
}

void nccl_environment_set(const struct transport *transport, const struct rank_info *infos,
                          const char *network)
{
    const struct rank_info *own = &infos[transport->rank];
    bool shares_gpu = false, is_spread = false;
    for (const struct rank_info *info = infos; info < infos + transport->ranks; info++) {
        shares_gpu |= info != own && have_same_gpu(info, own);
        is_spread |= strcmp(info->node, own->node) != 0;
    }
    /* NCCL refuses two ranks on one GPU of one host. Between hosts it uses the network. */
    if (shares_gpu)
        suggest("NCCL_HOSTID", xasprintf("rhac-%u-%s", transport->rank, own->node));
    if (network || !is_spread) {
        char *names = network_names(is_spread ? network : "lo");
        suggest("NCCL_SOCKET_IFNAME", xasprintf("=%s", names)); /* "=" asks for exact names */
        free(names);
    }
    /* RHAC has its own watch over the ranks, and makes no use of multicast memory. */
    setenv("NCCL_RAS_ENABLE", "0", 0);
    setenv("NCCL_NVLS_ENABLE", "0", 0);
    /* These would be meant for the program's own communicators. */
    unsetenv("NCCL_COMM_ID");
    setenv("NCCL_COMM_BLOCKING", "1", 1);
}
