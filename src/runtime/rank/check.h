/*
 * Check mode. The CPU device tests each access itself; on a GPU the rewritten kernel does. Outside
 * check mode these calls do nothing.
 */
#pragma once

#include "common/launch.h"
#include "common/region.h"
#include "runtime/cuda/driver.h"

void check_enable(void);

/* Whether kernels must be rewritten to test their own accesses. */
bool check_is_in_kernels(void);

/* Around each launch. The second waits for a kernel that tests itself, and tells of a miss. */
CUresult check_before(CUmodule module, const struct box *box, const struct touch *expected,
                      size_t count);
void check_after(const char *symbol);

/* Frees what belongs to the device's context. */
void check_release(void);
