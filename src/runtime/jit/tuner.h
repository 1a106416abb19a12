/*
 * Times the launches of one kernel on this rank, and runs the variant that it has found fastest.
 * Each trial is one of the program's own launches, since all variants compute the same.
 */
#pragma once

#include "common/settings.h"
#include "runtime/jit/code.h"

struct tuner;

/* `plain` stays the caller's, and must outlive the tuner. */
struct tuner *tuner_create(struct code *plain, struct compiler *compiler, enum tune_choice choice);
void tuner_destroy(struct tuner *tuner);

/*
 * Before a launch, with this rank's whole share. It may wait for the work before.
 */
struct estimate tuner_prepare(struct tuner *tuner, const struct box_launch *launch,
                              const struct box *box);

/* The same before further parts of a launch, if other launches have been prepared since. */
void tuner_resume(struct tuner *tuner, const struct box_launch *launch, const struct box *box);

/* The parts of that share, the largest first. */
CUresult tuner_launch(struct tuner *tuner, struct box_launch *launch, const struct box *box);

/* The best variant for the last launch, in words that the caller frees, or NULL for none. */
char *tuner_describe(const struct tuner *tuner);
