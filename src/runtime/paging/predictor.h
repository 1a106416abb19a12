/*
 * Says which pages of one view to give the host along with a page that faulted. It follows
 * sequential and strided scans, several at once and in both directions, and repeats what followed
 * the same fault after an earlier launch. It does no I/O.
 */
#pragma once

#include "common/alloc.h"
#include "runtime/paging/pageset.h"

/* Bring what is not current of these pages, and grant read or write access. */
struct prediction {
    struct pages pages;
    bool write;
};
typedef VEC(struct prediction) predictions;

/*
 * A prefetched page does not fault, so its use is inferred: a batch was in vain if the next launch
 * came before the fault that should have followed it. A batch that ends its pattern is not counted.
 */
struct predictor_counts {
    uint64_t faults, prefetched_bytes, bytes_in_vain;
};

struct predictor;

/* Adds to `counts`, which views may share. */
struct predictor *predictor_create(uint64_t pages, uint64_t page_size,
                                   struct predictor_counts *counts);
void predictor_destroy(struct predictor *predictor);

/* Replaces the contents of `out`. Its first entry holds `page`, so grant each in turn. */
void predictor_fault(struct predictor *predictor, uint64_t page, bool write, predictions *out);

/* A launch has taken pages of this view from the host. It costs nothing if no fault came since. */
void predictor_launch(struct predictor *predictor);
