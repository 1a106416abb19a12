#include "runtime/transfer/staging.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/channel/channel.h"

CUresult staging_create(struct staging *staging)
{
    return staging_map(staging, channel_memory(STAGING_BYTES));
}

CUresult staging_map(struct staging *staging, int fd)
{
    void *bytes = mmap(NULL, STAGING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED) {
        if (fd >= 0)
            close(fd);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *staging = (struct staging){bytes, fd};
    return staging_pin(staging);
}

CUresult staging_pin(struct staging *staging)
{
    if (!staging->bytes)
        return CUDA_SUCCESS;
    CUresult result =
        cuda.cuMemHostRegister(staging->bytes, STAGING_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP);
    return result == CUDA_SUCCESS
               ? cuda.cuMemHostGetDevicePointer(&staging->on_device, staging->bytes, 0)
               : result;
}

void staging_unpin(const struct staging *staging)
{
    if (staging->bytes)
        cuda.cuMemHostUnregister(staging->bytes);
}
