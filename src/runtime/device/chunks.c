#include "runtime/device/chunks.h"

#include <fcntl.h>
#include <unistd.h>

/* So many descriptors leave room for all others under the usual limit of 1,024. */
enum { KEPT_MOST = 256 };

CUresult chunks_back(struct chunks *chunks, uint32_t chunk, enum chunk_memory where)
{
    if (chunks->at[chunk].backed)
        return CUDA_SUCCESS;
    CUresult result = heap_back(chunks->device->id, chunks->device->heap, chunk, where,
                                &chunks->at[chunk].memory);
    chunks->at[chunk].backed = result == CUDA_SUCCESS;
    return result;
}

void chunks_unback(struct chunks *chunks, uint32_t chunk)
{
    if (!chunks->at[chunk].backed)
        return;
    heap_unback(chunks->device->heap, chunk);
    cuda.cuMemRelease(chunks->at[chunk].memory);
    if (chunks->at[chunk].is_exported) {
        close(chunks->at[chunk].fd);
        chunks->kept--;
    }
    chunks->at[chunk].backed = chunks->at[chunk].is_exported = false;
}

/* The driver takes 0.7 ms for a descriptor, and each peer may ask for one. */
int chunks_export(struct chunks *chunks, uint32_t chunk)
{
    if (!chunks->at[chunk].backed)
        return -1;
    if (chunks->at[chunk].is_exported)
        return fcntl(chunks->at[chunk].fd, F_DUPFD_CLOEXEC, 0);
    int fd = heap_export(chunks->at[chunk].memory);
    if (fd >= 0 && chunks->kept < KEPT_MOST) {
        chunks->at[chunk].fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        chunks->at[chunk].is_exported = chunks->at[chunk].fd >= 0;
        chunks->kept += chunks->at[chunk].is_exported;
    }
    return fd;
}
