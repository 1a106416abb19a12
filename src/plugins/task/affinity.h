/* Keeps a rank on the CPUs near its GPU. */
#pragma once

/*
 * Narrows this process to those of its CPUs that are near the node's GPU number `gpu`, in the
 * order of the PCI bus. Where none is, or the system does not say, nothing changes.
 */
void bind_near_gpu(int gpu);
