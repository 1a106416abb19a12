/* Turns a kernel's lifted IR into IR for the host, which works on the machine of machine.h. */
#pragma once

#include "cpudev/engine/kernel.h"

/* Lays out the shared variables, and sets shared_bytes and local_bytes. */
void lower_layout(struct kernel *kernel);

/*
 * Sets the sites, frame_bytes and needs_fibers. The registers must be in SSA form already, and the
 * result has calls that are marked alwaysinline.
 */
void lower_code(struct kernel *kernel);
