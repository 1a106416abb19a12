/* A set of the pages of one view. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Pages from `first` up to, but without, `end`. */
struct pages {
    uint64_t first, end;
};

struct pageset {
    uint64_t *words;
    uint64_t members;
};

void pageset_init(struct pageset *set, uint64_t pages);
void pageset_free(struct pageset *set);
void pageset_put(struct pageset *set, struct pages pages, bool member);

static inline bool pageset_has(const struct pageset *set, uint64_t page)
{
    return set->words[page / 64] >> page % 64 & 1;
}

/* The first run of members, or of others, in [first, end). It is empty if there is none. */
struct pages pageset_run(const struct pageset *set, uint64_t first, uint64_t end, bool member);

/* Declares `run`, each run of `within` in turn. The body may change the set within the run. */
#define PAGESET_EACH(run, set, within, member) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (struct pages run = pageset_run(set, (within).first, (within).end, member);             \
         (run).first < (run).end; (run) = pageset_run(set, (run).end, (within).end, member))
