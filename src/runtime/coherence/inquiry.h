/* The inspector that an evaluation is given, and the evidence that it leaves. For this folder. */
#pragma once

#include "runtime/coherence/evidence.h"
#include "runtime/coherence/findings.h"

/* It answers from the findings, and lists the questions that those leave open. */
struct inquiry {
    struct inspector inspector;
    struct coherence *coherence;
    struct evidence *evidence;
    const use_list *uses;        /* nothing is answered that one of these may write */
    const struct demand *demand; /* nor anything outside this. NULL if that is not known yet */
    bool is_mute;                /* it only lists questions */
    bool pads;                   /* its answers leave room for other values of the same kind */
    array_list open;
    struct map seen;
};

struct inquiry inquiry_start(struct coherence *coherence, struct evidence *evidence,
                             const use_list *uses, const struct demand *demand);

/*
 * Has the open questions inspected. If that has taught anything, it clears the evidence and returns
 * true, and the evaluation is to be repeated.
 */
bool inquiry_learn(struct inquiry *inquiry);

void inquiry_end(struct inquiry *inquiry);

/* Takes the host's writes to the evidence's arrays, unless home may be at work. */
void evidence_collect(struct coherence *coherence, const struct evidence *evidence);

/*
 * Inspects again what has been written. If the assumptions are still true, and not far wider than
 * need be, the evidence holds again and this returns true.
 */
bool evidence_renew(struct coherence *coherence, struct evidence *evidence);
