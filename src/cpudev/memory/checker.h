/* Check mode: tests accesses against the footprint that was predicted for a launch. */
#pragma once

#include <stddef.h>

#include "common/region.h"

struct checker;

struct checker *checker_create(const struct touch *touches, size_t count);
void checker_destroy(struct checker *checker);

/*
 * Whether the footprint allows the access. If so, [*low, *high) holds the access, and the same kind
 * of access is allowed everywhere in it.
 */
bool checker_allows(const struct checker *checker, uint64_t address, uint64_t size, bool write,
                    uint64_t *low, uint64_t *high);
