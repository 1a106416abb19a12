/* The daemon's check of a request, as far as it needs no state. */
#pragma once

#include "runtime/channel/protocol.h"

/* A program's stray write must end its session, and not the daemons. */
bool request_is_sound(const struct request *request);
