#include "cpudev/memory/checker.h"

#include "common/alloc.h"

/*
 * Regions sorted by start, read as a balanced tree whose root is the middle one. `reach` is the
 * highest end in a node's subtree, so a search skips the subtrees that end too early.
 */
struct node {
    struct region region;
    uint64_t reach;
};

struct checker {
    VEC(struct node) trees[2]; /* for reads, and for writes */
};

static int by_start(const void *left, const void *right)
{
    uint64_t a = ((const struct node *)left)->region.start;
    uint64_t b = ((const struct node *)right)->region.start;
    return (a > b) - (a < b);
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t set_reach(struct node *nodes, size_t count)
{
    if (!count)
        return 0;
    struct node *root = &nodes[count / 2];
    uint64_t below = larger(set_reach(nodes, count / 2), set_reach(root + 1, (count - 1) / 2));
    return root->reach = larger(below, region_end(root->region));
}

struct checker *checker_create(const struct touch *touches, size_t count)
{
    struct checker *checker = xcalloc(1, sizeof *checker);
    for (int write = 0; write < 2; write++) {
        VEC_RESERVE(checker->trees[write], count);
        for (size_t i = 0; i < count; i++)
            if (!write || touches[i].kind != TOUCH_READ)
                VEC_PUSH(checker->trees[write], (struct node){touches[i].region});
        qsort(checker->trees[write].at, checker->trees[write].count, sizeof(struct node), by_start);
        set_reach(checker->trees[write].at, checker->trees[write].count);
    }
    return checker;
}

void checker_destroy(struct checker *checker)
{
    if (!checker)
        return;
    VEC_FREE(checker->trees[0]);
    VEC_FREE(checker->trees[1]);
    free(checker);
}

static const struct region *find(const struct node *nodes, size_t count, uint64_t address)
{
    if (!count || nodes[count / 2].reach <= address)
        return NULL;
    const struct node *root = &nodes[count / 2];
    if (region_has(root->region, address))
        return &root->region;
    const struct region *found = find(nodes, count / 2, address);
    if (found || root->region.start > address)
        return found;
    return find(root + 1, (count - 1) / 2, address);
}

bool checker_allows(const struct checker *checker, uint64_t address, uint64_t size, bool write,
                    uint64_t *low, uint64_t *high)
{
    /* One access may span rows of several regions. */
    for (*high = address; *high - address < size;) {
        const struct region *region =
            find(checker->trees[write].at, checker->trees[write].count, *high);
        if (!region)
            return false;
        uint64_t row =
            region->count == 1 ? region->start : *high - (*high - region->start) % region->stride;
        if (*high == address)
            *low = row;
        *high = row + region->length;
    }
    return true;
}
