/* What ranks may do to bytes, and what moves between them. */
#pragma once

#include "common/alloc.h"
#include "common/region.h"

/* Where several ranks may write, one of them merges their writes and holds the result. */
enum merger {
    MERGER_NOT,
    MERGER_OF_COPIES, /* all start from the current bytes */
    MERGER_OF_FRESH,  /* the others start from the identity of an atomic, and need no copy */
};

struct use {
    struct region region;
    enum touch_kind kind;
    unsigned rank;
    struct write_style style;
    enum merger merger;
    bool drops; /* the rank only gives up its copy; a last one goes to the host */
};

struct transfer {
    struct region region;
    uint32_t from, to;
    bool overwritten; /* the sender's kernel may write some of these bytes */
    uint8_t phase;    /* it starts when its sender has received those of earlier phases */
};

typedef VEC(struct use) use_list;
typedef VEC(struct transfer) transfer_list;
