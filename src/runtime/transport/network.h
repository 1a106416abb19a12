/* The interfaces that the transport may use. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "common/log.h"

/* Those of a list of interfaces and IPv4 subnets that this node has, or NULL. The caller frees it.
 */
char *network_select(const char *list, struct error *error);

/* This node's IPv4 addresses in such a list or, without one, all but loopback. Returns how many. */
size_t network_addresses(const char *list, struct sockaddr_in *addresses, size_t most);
