#include "runtime/plan/directory.h"

/* The driver's own alignments, which programs come to rely on. */
enum { SMALL_ALIGNMENT = 512, LARGE_ALIGNMENT = 2 << 20, PADDING_MAX = 1 << 20 };

static uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

/* The lowest address that allocation `index` could have. An underrun must stay in the heap. */
static uint64_t gap_start(const struct directory *directory, size_t index)
{
    return index ? directory->allocations.at[index - 1]->end : directory->start + LARGE_ALIGNMENT;
}

static void note_gap(struct directory *directory, size_t index)
{
    if (index == directory->allocations.count)
        return;
    uint64_t gap = directory->allocations.at[index]->start - gap_start(directory, index);
    if (gap > directory->widest_gap)
        directory->widest_gap = gap;
}

/* The index of the allocation before which `span` bytes first fit, or the count. */
static size_t first_fit(struct directory *directory, uint64_t span, uint64_t alignment)
{
    size_t count = directory->allocations.count;
    if (span > directory->widest_gap)
        return count;
    for (size_t i = 0; i < count; i++)
        if (align_up(gap_start(directory, i), alignment) + span <=
            directory->allocations.at[i]->start)
            return i;
    directory->widest_gap = 0;
    for (size_t i = 0; i < count; i++)
        note_gap(directory, i);
    return count;
}

struct allocation *directory_allocate(struct directory *directory, uint64_t size, uint64_t unit)
{
    if (size > directory->end - directory->start)
        return NULL;
    uint64_t padding = size / 16 < PADDING_MAX ? size / 16 : PADDING_MAX;
    unit = unit > SMALL_ALIGNMENT ? unit : SMALL_ALIGNMENT;
    uint64_t span = align_up(size + padding + SMALL_ALIGNMENT, unit);
    uint64_t alignment = size >= 8 * LARGE_ALIGNMENT ? LARGE_ALIGNMENT : unit;
    size_t index = first_fit(directory, span, alignment);
    uint64_t start = align_up(gap_start(directory, index), alignment);
    if (start + span > directory->end)
        return NULL;

    struct allocation *allocation = xcalloc(1, sizeof *allocation);
    *allocation =
        (struct allocation){start, size, start + span, layout_held_by(HOME, start, start + span),
                            ++directory->versions};
    VEC_PUSH(directory->allocations, NULL);
    struct allocation **slot = &directory->allocations.at[index];
    memmove(slot + 1, slot, (directory->allocations.count - 1 - index) * sizeof *slot);
    *slot = allocation;
    note_gap(directory, index);
    return allocation;
}

void directory_free(struct directory *directory, struct allocation *allocation)
{
    size_t index = directory_search(directory, allocation->start);
    struct allocation **slot = &directory->allocations.at[index];
    memmove(slot, slot + 1, (--directory->allocations.count - index) * sizeof *slot);
    note_gap(directory, index);
    directory->spread -= !layout_is_home(allocation->layout);
    layout_release(allocation->layout);
    free(allocation);
}

void directory_clear(struct directory *directory)
{
    while (directory->allocations.count)
        directory_free(directory, VEC_LAST(directory->allocations));
    VEC_FREE(directory->allocations);
    directory->widest_gap = 0;
}

size_t directory_search(const struct directory *directory, uint64_t address)
{
    size_t low = 0, high = directory->allocations.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (directory->allocations.at[middle]->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct allocation *directory_find(const struct directory *directory, uint64_t address)
{
    size_t index = directory_search(directory, address);
    if (index == directory->allocations.count)
        return NULL;
    struct allocation *allocation = directory->allocations.at[index];
    return address - allocation->start <= allocation->size ? allocation : NULL;
}

bool directory_overlaps(const struct directory *directory, uint64_t start, uint64_t end)
{
    size_t index = directory_search(directory, start);
    return index < directory->allocations.count && directory->allocations.at[index]->start < end;
}

void directory_set_layout(struct directory *directory, struct allocation *allocation,
                          struct layout *layout)
{
    directory->spread += !layout_is_home(layout);
    directory->spread -= !layout_is_home(allocation->layout);
    layout_retain(layout);
    layout_release(allocation->layout);
    allocation->layout = layout;
}
