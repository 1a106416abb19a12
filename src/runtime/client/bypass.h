/*
 * The short way for a launch that needs nothing of RHAC but to be counted: all data is at home, and
 * the daemon is not watching. Programs of many tiny launches run at the host's speed, so each
 * nanosecond here shows in their time.
 *
 * The caller forwards the call itself, between these two functions. The driver's calls go deeper
 * than the processor's stack of return addresses, so each frame that is open meanwhile would end
 * with a mispredicted return. Neither function is called with the client's lock held.
 */
#pragma once

#include "runtime/client/launch.h"

/* For a call with RULE_LAUNCH. If it returns false, the call must go to its handler. */
bool bypass_begin(struct client *client, const struct call *call, struct offer *offer);

/* `result` is the driver's. */
void bypass_end(struct client *client, const struct offer *offer, CUresult result);
