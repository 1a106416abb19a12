/* Which build of one of NVIDIA's libraries the program has, so that the ranks load the same. */
#pragma once

#include "runtime/channel/routine.h"

struct client;

/* Fills in the source's path, size and environment. Returns false if the file is gone. */
bool builds_describe(const char *path, struct routine_source *source);

/*
 * Tells the daemon of the libraries that are loaded now. The ranks take about a tenth of a second
 * to load one, which they can spend while the program sets up.
 */
void builds_announce(struct client *client);
