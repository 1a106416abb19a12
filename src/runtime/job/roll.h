/* The supervisor's roll call: which ranks answer, and which is the first that does not. */
#pragma once

#include "runtime/job/watch.h"

/* Listens on this node and, if `between_nodes`, on the interfaces of `network`, which may be NULL.
 */
struct invitation roll_open(const char *socket_name, int timeout, bool between_nodes,
                            const char *network);

/* In a child that does not exec: closes the descriptors. */
void roll_disown(void);

/* The job has this rank, and all before it. */
void roll_expect(unsigned rank, const char *node);

/* All ranks are wired up. */
void roll_started(void);

/* Call roll_serve when this is readable. */
int roll_descriptor(void);
void roll_serve(void);

/* For a daemon that the supervisor guards itself: what its guard would say. The last note holds. */
void roll_hear(unsigned rank, struct note note);

/* NULL while all is well. Otherwise the line for the user, which is empty if it has been said. */
const char *roll_failure(void);

/* The same once the launcher has failed, or NULL if no rank is to blame. */
const char *roll_blame_absent(void);

/* Sends NOTE_DONE or NOTE_ABORT to all guards, also to those that come later. */
void roll_dismiss(enum note_type how);

/* Whether a guard has not left yet, and whether one is lost or was never reached. */
bool roll_is_attended(void);
bool roll_has_missing(void);
