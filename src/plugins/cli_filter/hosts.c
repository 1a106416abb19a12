#include "plugins/cli_filter/hosts.h"

#include <slurm/slurm.h>
#include <string.h>

host_list hosts_expand(const char *list)
{
    host_list hosts = {0};
    void *rest = slurm_hostlist_create(list); /* its type differs between versions */
    if (!rest)
        return hosts;
    for (char *name; (name = slurm_hostlist_shift(rest));)
        VEC_PUSH(hosts, name);
    slurm_hostlist_destroy(rest);
    return hosts;
}

bool hosts_hold(const host_list *hosts, const char *name)
{
    VEC_EACH (host, *hosts)
        if (strcmp(*host, name) == 0)
            return true;
    return false;
}

void hosts_free(host_list *hosts)
{
    VEC_EACH (host, *hosts)
        free(*host);
    VEC_FREE(*hosts);
}
