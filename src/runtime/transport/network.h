/* The interfaces that the transport may use. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "common/log.h"
#include "common/ports.h"

/* Those of a list of interfaces and IPv4 subnets that this node has, or NULL. The caller frees it.
 */
char *network_select(const char *list, struct error *error);

/* This node's IPv4 addresses in such a list or, without one, all but loopback. Returns how many. */
size_t network_addresses(const char *list, struct sockaddr_in *addresses, size_t most);

/* The names of this node's interfaces in such a list, separated by commas. The caller frees them.
 */
char *network_names(const char *list);

/*
 * The names of this node's interfaces that are not in such a list, for Open MPI to exclude. That
 * takes "ib0" to mean "ib0.8001" too, so a name that starts a listed one is left out. The caller
 * frees them.
 */
char *network_others(const char *list);

/*
 * Opens a socket of `type` on the first of `ports` that is free, and puts that into the address.
 * Returns a descriptor that does not block, or -1 and errno.
 */
int network_listen(int type, struct sockaddr_in *address, struct ports ports);
