/*
 * The program's side of the host's view of managed memory. It needs only libc.
 *
 * With userfaultfd it starts one thread, which serves no faults. The thread drops page table
 * entries when the daemon takes access away, and ends the program if a fault finds the daemon gone.
 */
#pragma once

#include <stdint.h>

#include "common/log.h"

struct views;

/* Sets `link` to a descriptor that the caller sends for pager_create(), and then closes. */
struct views *views_open(int *link, struct error *error);

/* Unmap the views first. In a forked child, which inherits none, it only frees the parent's copy.
 */
void views_close(struct views *views);

/*
 * Maps what pager_add_view() gave over whatever is at `address`. `fd` stays the caller's. Calls on
 * one `views` must not overlap.
 */
int views_map(struct views *views, uint64_t address, uint64_t size, int fd, uint64_t offset,
              struct error *error);

/* Leaves the addresses reserved and inaccessible. Call it before the daemon removes the view. */
int views_unmap(uint64_t address, uint64_t size, struct error *error);
