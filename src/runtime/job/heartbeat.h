/* The supervisor's heartbeat: it calls all guards, and finds the first that does not answer. */
#pragma once

#include "runtime/job/watch.h"

struct heartbeat;

/*
 * Listens on this node and, if `between_nodes`, on the interfaces of `network`, which may be NULL.
 * It lasts as long as the process.
 */
struct heartbeat *heartbeat_open(const char *socket_name, int timeout, bool between_nodes,
                                 const char *network);

const struct invitation *heartbeat_invitation(const struct heartbeat *heartbeat);

/* In a child that does not exec: closes the descriptors. */
void heartbeat_disown(struct heartbeat *heartbeat);

/* The job has this rank, and all before it. */
void heartbeat_expect(struct heartbeat *heartbeat, unsigned rank, const char *node);

/* All ranks are wired up. */
void heartbeat_started(struct heartbeat *heartbeat);

/* Whether a guard has yet to connect. One that does not do so soon after wireup is a failure. */
bool heartbeat_awaits_guard(const struct heartbeat *heartbeat);

/* Call heartbeat_serve when this is readable. */
int heartbeat_descriptor(const struct heartbeat *heartbeat);
void heartbeat_serve(struct heartbeat *heartbeat);

/* For a daemon that the supervisor guards itself: what its guard would say. The last note holds. */
void heartbeat_hear(struct heartbeat *heartbeat, unsigned rank, struct note note);

/* NULL while all is well. Otherwise the line for the user, which is empty if it has been said. */
const char *heartbeat_failure(const struct heartbeat *heartbeat);

/* The same once the launcher has failed, or NULL if no rank is to blame. */
const char *heartbeat_blame_absent(struct heartbeat *heartbeat);

/*
 * Slurm accounts for a node's tasks by the exit status of the last, unless one died of a signal.
 * This has the last guard on this node repeat the supervisor's.
 */
void heartbeat_share_status(struct heartbeat *heartbeat, int status);

/* Sends a note to all guards that are there. */
void heartbeat_announce(struct heartbeat *heartbeat, enum note_type type);

/* Sends NOTE_DONE or NOTE_ABORT to all guards, also to those that come later. */
void heartbeat_dismiss(struct heartbeat *heartbeat, enum note_type how);

/* Whether a guard has not left yet, and whether one is lost or was never reached. */
bool heartbeat_is_attended(const struct heartbeat *heartbeat);
bool heartbeat_has_missing(const struct heartbeat *heartbeat);
