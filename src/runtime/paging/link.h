/* What the two sides say to each other, and what Linux has gained since 6.1's headers. */
#pragma once

#include <linux/fs.h>
#include <linux/userfaultfd.h>
#include <stdint.h>
#include <sys/ioctl.h>

/* The program's first message. */
enum link_offer {
    OFFER_NOTHING,
    OFFER_FAULTS,  /* with a userfaultfd that also gets the faults of system calls */
    OFFER_PAGEMAP, /* with the program's pagemap, which tells the pages that it wrote */
};

/* From the daemon. ORDER_DROP is answered with an errno value, as an int. */
struct link_order {
    enum { ORDER_DROP, ORDER_END } kind;
    uint64_t address, size;
};

#ifndef UFFDIO_CONTINUE_MODE_WP /* 6.4 */
#define UFFDIO_CONTINUE_MODE_WP ((__u64)1 << 1)
#endif
#ifndef UFFD_FEATURE_WP_ASYNC /* 6.7 */
#define UFFD_FEATURE_WP_ASYNC (1 << 15)
#endif

#ifndef PAGEMAP_SCAN /* 6.7 */
struct page_region {
    __u64 start, end, categories;
};
struct pm_scan_arg {
    __u64 size, flags, start, end, walk_end, vec, vec_len, max_pages;
    __u64 category_inverted, category_mask, category_anyof_mask, return_mask;
};
#define PAGEMAP_SCAN _IOWR('f', 16, struct pm_scan_arg)
#define PAGE_IS_WRITTEN (1 << 1)
#define PM_SCAN_WP_MATCHING (1 << 0)
#endif

static inline void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address;
}
