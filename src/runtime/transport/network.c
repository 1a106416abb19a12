#include "runtime/transport/network.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <string.h>

#include "common/alloc.h"

static bool in_subnet(const struct sockaddr *address, const char *subnet)
{
    char *base = xstrdup(subnet), *slash = strchr(base, '/'), *end = NULL;
    long bits = slash ? strtol(slash + 1, &end, 10) : -1;
    struct in_addr wanted;
    if (slash)
        *slash = '\0';
    bool valid = bits > 0 && bits <= 32 && !*end && inet_pton(AF_INET, base, &wanted) == 1;
    free(base);
    return valid && address->sa_family == AF_INET &&
           !(ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr ^ wanted.s_addr) >>
             (32 - bits));
}

static bool is_here(const struct ifaddrs *interfaces, const char *entry)
{
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next)
        if (at->ifa_addr && at->ifa_addr->sa_family != AF_PACKET &&
            (strcmp(at->ifa_name, entry) == 0 || in_subnet(at->ifa_addr, entry)))
            return true;
    return false;
}

char *network_select(const char *list, struct error *error)
{
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    char *entries = xstrdup(list), *found = xcalloc(strlen(list) + 2, 1), *end = found, *rest;
    for (char *entry = strtok_r(entries, ", ", &rest); entry; entry = strtok_r(NULL, ", ", &rest))
        if (is_here(interfaces, entry))
            end = stpcpy(stpcpy(end, end == found ? "" : ","), entry);
    freeifaddrs(interfaces);
    free(entries);
    if (*found)
        return found;
    free(found);
    fail(error, "the network is '%s', but no interface here has such a name or address", list);
    return NULL;
}
