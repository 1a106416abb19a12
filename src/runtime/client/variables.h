/*
 * The program's __constant__ and __device__ variables, which have other addresses in every rank. A
 * split launch carries the contents of the first kind. For the second it uses a stand-in, which is
 * an allocation like any other. Work at home uses the real variables.
 */
#pragma once

#include "runtime/client/modules.h"

/* Fills the slots of a launch's arguments. Returns NULL, or why it cannot. Home must be idle. */
const char *variables_fill(struct kernel *kernel, unsigned char *arguments);

/* After a split launch of the kernel. */
void variables_used(const struct kernel *kernel);

/* Each makes real variables current, before work at home that may read and write them. */
void variables_recall_all(void);
void variables_recall_of(const struct kernel *kernel, bool runs);
void variables_recall_at(struct region region, bool written);

/* When an image is unloaded, and when the heap and the context are gone. */
void variables_drop(const struct image *image);
void variables_forget(void);
