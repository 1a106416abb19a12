/* Stream operations on 64-bit values in memory. */
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cpudev/driver/queue.h"
#include "cpudev/memory/space.h"

enum { BATCH_MAX = 255, SPINS = 50, PAUSE_MICROSECONDS = 200 };

struct operation {
    _Atomic uint64_t *address;
    uint64_t value;
    bool waits;
};

static CUresult run(void *data)
{
    const struct operation *operation = data;
    if (!operation->waits)
        *operation->address = operation->value;
    for (int tries = 0;
         operation->waits && (int64_t)(*operation->address - operation->value) < 0;) {
        if (tries < SPINS && ++tries)
            sched_yield();
        else
            usleep(PAUSE_MICROSECONDS);
    }
    return CUDA_SUCCESS;
}

static CUresult decode(const CUstreamBatchMemOpParams *given, struct operation *operation)
{
    bool waits = given->operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
    if (waits ? given->waitValue.flags != CU_STREAM_WAIT_VALUE_GEQ
              : given->operation != CU_STREAM_MEM_OP_WRITE_VALUE_64)
        return CUDA_ERROR_NOT_SUPPORTED;
    uint64_t address = waits ? given->waitValue.address : given->writeValue.address;
    struct mapping mapping;
    REQUIRE(address % 8 == 0 && space_allows(address, 8, ACCESS_ALL) &&
            space_find(address, &mapping));
    *operation =
        (struct operation){(_Atomic uint64_t *)(mapping.host + (address - mapping.start)),
                           waits ? given->waitValue.value64 : given->writeValue.value64, waits};
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams *given,
                                   unsigned flags)
{
    ENTER_CONTEXT(context);
    TRY(stream_status(stream));
    REQUIRE(count <= BATCH_MAX && given && flags == 0);
    struct operation operations[BATCH_MAX];
    for (unsigned i = 0; i < count; i++)
        TRY(decode(&given[i], &operations[i]));
    for (unsigned i = 0; i < count; i++)
        stream_submit(context, stream,
                      (struct work){run, free, xmemdup(&operations[i], sizeof *operations)});
    return CUDA_SUCCESS;
}
