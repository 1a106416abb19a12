#include "runtime/steps/groups.h"

#include <math.h>

/* An allocation that is written. They form a disjoint-set forest, with a tree for each group. */
struct member {
    struct allocation *allocation;
    struct member *parent; /* NULL for a root, which has the rest */
    double seconds;
    unsigned rank;
};

struct forest {
    struct map by_allocation;
    VEC(struct member *) members, roots;
};

static struct member *root_of(struct member *member)
{
    for (; member->parent; member = member->parent)
        if (member->parent->parent)
            member->parent = member->parent->parent;
    return member;
}

static struct member *member_of(const struct forest *forest, const struct claim *claim)
{
    return map_get(&forest->by_allocation, &claim->allocation, sizeof(struct allocation *));
}

static void add_written(struct forest *forest, const struct demand *demand)
{
    VEC_EACH (claim, demand->claims) {
        if (!claim->writes || member_of(forest, claim))
            continue;
        VEC_PUSH(forest->members,
                 xmemdup(&(struct member){claim->allocation}, sizeof(struct member)));
        map_put(&forest->by_allocation, &claim->allocation, sizeof(struct allocation *),
                VEC_LAST(forest->members));
    }
}

static void join(const struct forest *forest, const struct demand *demand, double seconds)
{
    struct member *group = NULL;
    VEC_EACH (claim, demand->claims) {
        struct member *member = member_of(forest, claim), *root = member ? root_of(member) : NULL;
        if (group && root && root != group) {
            root->parent = group;
            group->seconds += root->seconds;
        }
        group = group ? group : root;
    }
    if (group)
        group->seconds += seconds;
}

static struct forest find_groups(const struct window *window)
{
    struct forest forest = {0};
    VEC_EACH (item, window->items) {
        if (item_is_launch_on_ranks(item))
            add_written(&forest, &item->operation->whole->demand);
    }
    VEC_EACH (item, window->items) {
        if (item_is_launch_on_ranks(item))
            join(&forest, &item->operation->whole->demand, item->seconds);
    }
    VEC_EACH (member, forest.members) {
        if (!(*member)->parent)
            VEC_PUSH(forest.roots, *member);
    }
    return forest;
}

static void clear(struct forest *forest)
{
    map_clear(&forest->by_allocation, free);
    VEC_FREE(forest->members);
    VEC_FREE(forest->roots);
}

size_t groups_count(const struct window *window)
{
    struct forest forest = find_groups(window);
    size_t count = forest.roots.count;
    clear(&forest);
    return count;
}

static int compare_longest_first(const void *a, const void *b)
{
    const struct member *x = *(struct member *const *)a, *y = *(struct member *const *)b;
    uint64_t first = x->allocation->number, second = y->allocation->number;
    return x->seconds != y->seconds ? (x->seconds < y->seconds) - (x->seconds > y->seconds)
                                    : (first > second) - (first < second);
}

void groups_assign(const struct window *window)
{
    struct placer *placer = window->placer;
    struct forest forest = find_groups(window);
    double loads[RANKS_MAX] = {0};
    if (forest.roots.count)
        qsort(forest.roots.at, forest.roots.count, sizeof(struct member *), compare_longest_first);
    VEC_EACH (group, forest.roots) {
        unsigned least = 0;
        for (unsigned rank = 1; rank < placer->width; rank++)
            least = loads[rank] < loads[least] ? rank : least;
        loads[least] += (*group)->seconds;
        (*group)->rank = least;
    }
    VEC_EACH (member, forest.members) {
        struct allocation *allocation = (*member)->allocation;
        const struct member *group = root_of(*member);
        struct layout *owners = layout_held_by(group->rank, allocation->start, allocation->end);
        /* A launch's own time has the other streams' in it, and must not outweigh these owners. */
        placer_set_owners(placer, allocation, owners, INFINITY);
        layout_release(owners);
    }
    clear(&forest);
}
