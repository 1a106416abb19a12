/* What to change, for each reason why a kernel stays on one GPU. */
#pragma once

#include <stddef.h>

struct advice {
    size_t cause_length; /* of the reason, without any advice that it ends in */
    const char *text;    /* NULL for a reason that is not known */
};

/* The text may point into the reason. */
struct advice advice_for(const char *reason);
