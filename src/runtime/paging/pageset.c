#include "runtime/paging/pageset.h"

#include "common/alloc.h"

void pageset_init(struct pageset *set, uint64_t pages)
{
    *set = (struct pageset){xcalloc((pages + 63) / 64, sizeof *set->words)};
}

void pageset_free(struct pageset *set)
{
    free(set->words);
    *set = (struct pageset){0};
}

void pageset_put(struct pageset *set, struct pages pages, bool member)
{
    if (!member && !set->members)
        return;
    for (uint64_t page = pages.first; page < pages.end; page = (page | 63) + 1) {
        uint64_t *word = &set->words[page / 64], mask = UINT64_MAX << page % 64;
        if (pages.end <= (page | 63))
            mask &= ~(UINT64_MAX << pages.end % 64);
        uint64_t flipped = mask & (member ? ~*word : *word);
        if (flipped) {
            *word ^= flipped;
            set->members += member ? __builtin_popcountll(flipped) : -__builtin_popcountll(flipped);
        }
    }
}

static uint64_t find(const struct pageset *set, uint64_t page, uint64_t end, bool member)
{
    if (!set->members)
        return member ? end : page;
    for (; page < end; page = (page | 63) + 1) {
        uint64_t word = (member ? set->words[page / 64] : ~set->words[page / 64]) >> page % 64;
        if (word) {
            page += __builtin_ctzll(word);
            break;
        }
    }
    return page < end ? page : end;
}

struct pages pageset_run(const struct pageset *set, uint64_t first, uint64_t end, bool member)
{
    first = find(set, first, end, member);
    return (struct pages){first, find(set, first, end, !member)};
}
