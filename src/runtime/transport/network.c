#include "runtime/transport/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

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

static bool matches(const struct ifaddrs *interface, const char *entry)
{
    return interface->ifa_addr && interface->ifa_addr->sa_family != AF_PACKET &&
           (strcmp(interface->ifa_name, entry) == 0 || in_subnet(interface->ifa_addr, entry));
}

static bool is_here(const struct ifaddrs *interfaces, const char *entry)
{
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next)
        if (matches(at, entry))
            return true;
    return false;
}

static bool is_listed(const struct ifaddrs *interface, const char *list)
{
    bool listed = false;
    char *entries = xstrdup(list), *rest;
    for (char *entry = strtok_r(entries, ", ", &rest); entry; entry = strtok_r(NULL, ", ", &rest))
        listed |= matches(interface, entry);
    free(entries);
    return listed;
}

size_t network_addresses(const char *list, struct sockaddr_in *addresses, size_t most)
{
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    size_t count = 0;
    for (const struct ifaddrs *at = interfaces; at && count < most; at = at->ifa_next)
        if (at->ifa_addr && at->ifa_addr->sa_family == AF_INET && at->ifa_flags & IFF_UP &&
            (list ? is_listed(at, list) : !(at->ifa_flags & IFF_LOOPBACK)))
            memcpy(&addresses[count++], at->ifa_addr, sizeof *addresses);
    freeifaddrs(interfaces);
    return count;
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

/* Adds a name to a list with commas. */
static void add_name(char **names, const char *name)
{
    char *longer = xasprintf("%s%s%s", *names, **names ? "," : "", name);
    free(*names);
    *names = longer;
}

char *network_names(const char *list)
{
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    char *names = xstrdup("");
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
        if (!is_listed(at, list) || (*names && is_listed(at, names)))
            continue;
        add_name(&names, at->ifa_name);
    }
    freeifaddrs(interfaces);
    return names;
}

/* Whether an interface whose name starts so has an address in the list. */
static bool has_listed(const struct ifaddrs *interfaces, const char *name, const char *list)
{
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next)
        if (strncmp(at->ifa_name, name, strlen(name)) == 0 && is_listed(at, list))
            return true;
    return false;
}

char *network_others(const char *list)
{
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    char *others = xstrdup("");
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
        if (!at->ifa_addr || at->ifa_addr->sa_family == AF_PACKET ||
            has_listed(interfaces, at->ifa_name, list))
            continue;
        add_name(&others, at->ifa_name);
    }
    freeifaddrs(interfaces);
    return others;
}

static int open_at(int type, struct sockaddr_in *address)
{
    int fd = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    /* The connections of an earlier job linger on its port for a minute. */
    if (type == SOCK_STREAM)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    socklen_t size = sizeof *address;
    if (bind(fd, (struct sockaddr *)address, size) == 0 &&
        (type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0) &&
        getsockname(fd, (struct sockaddr *)address, &size) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

int network_listen(int type, struct sockaddr_in *address, struct ports ports)
{
    for (unsigned port = ports.first;; port++) {
        address->sin_port = htons(port);
        int fd = open_at(type, address);
        if (fd >= 0 || errno != EADDRINUSE || port >= ports.last)
            return fd;
    }
}
