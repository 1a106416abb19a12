/* The interfaces that the transport may use. */
#pragma once

#include <stdbool.h>

#include "common/log.h"

/* Those of a list of interfaces and IPv4 subnets that this node has, or NULL. The caller frees it.
 */
char *network_select(const char *list, struct error *error);
