/* Copies. Each helper takes the stream of an asynchronous copy, or NULL for a synchronous one. */
#include "cpudev/cudart/runtime.h"

static const struct {
    CUmemorytype to_type, from_type;
} directions[] = {
    [cudaMemcpyHostToHost] = {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST},
    [cudaMemcpyHostToDevice] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST},
    [cudaMemcpyDeviceToHost] = {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE},
    [cudaMemcpyDeviceToDevice] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE},
    [cudaMemcpyDefault] = {CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED},
};

static int begin(enum cudaMemcpyKind kind)
{
    return (unsigned)kind < COUNT_OF(directions) ? use_context() : cudaErrorInvalidMemcpyDirection;
}

#define COPY(sync, async, ...) \
    record(stream ? cu.async(__VA_ARGS__, *stream) : cu.sync(__VA_ARGS__))

static cudaError_t copy_1d(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                           const cudaStream_t *stream)
{
    TRY(begin(kind));
    if (!size)
        return cudaSuccess;
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return COPY(cuMemcpyHtoD, cuMemcpyHtoDAsync, as_address(to), from, size);
    case cudaMemcpyDeviceToHost:
        return COPY(cuMemcpyDtoH, cuMemcpyDtoHAsync, to, as_address(from), size);
    case cudaMemcpyDeviceToDevice:
        return COPY(cuMemcpyDtoD, cuMemcpyDtoDAsync, as_address(to), as_address(from), size);
    default:
        return COPY(cuMemcpy, cuMemcpyAsync, as_address(to), as_address(from), size);
    }
}

/* The fields that a CUDA_MEMCPY2D and a CUDA_MEMCPY3D share. The type says which pointer counts. */
#define ENDS(to, to_pitch, from, from_pitch, kind)                                           \
    .dstMemoryType = directions[kind].to_type, .dstHost = (to), .dstDevice = as_address(to), \
    .dstPitch = (to_pitch), .srcMemoryType = directions[kind].from_type, .srcHost = (from),  \
    .srcDevice = as_address(from), .srcPitch = (from_pitch)

static cudaError_t copy_2d(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                           size_t width, size_t height, enum cudaMemcpyKind kind,
                           const cudaStream_t *stream)
{
    TRY(begin(kind));
    if (!width || !height)
        return cudaSuccess;
    if (width > to_pitch || width > from_pitch)
        return record(cudaErrorInvalidPitchValue);
    CUDA_MEMCPY2D copy = {ENDS(to, to_pitch, from, from_pitch, kind), .WidthInBytes = width,
                          .Height = height};
    return COPY(cuMemcpy2DUnaligned, cuMemcpy2DAsync, &copy);
}

static cudaError_t copy_3d(const struct cudaMemcpy3DParms *p, const cudaStream_t *stream)
{
    REQUIRE(p && !p->srcArray && !p->dstArray);
    TRY(begin(p->kind));
    if (!p->extent.width || !p->extent.height || !p->extent.depth)
        return cudaSuccess;
    if (p->extent.width > p->dstPtr.pitch || p->extent.width > p->srcPtr.pitch)
        return record(cudaErrorInvalidPitchValue);
    CUDA_MEMCPY3D copy = {
        ENDS(p->dstPtr.ptr, p->dstPtr.pitch, p->srcPtr.ptr, p->srcPtr.pitch, p->kind),
        .dstXInBytes = p->dstPos.x,
        .dstY = p->dstPos.y,
        .dstZ = p->dstPos.z,
        .dstHeight = p->dstPtr.ysize,
        .srcXInBytes = p->srcPos.x,
        .srcY = p->srcPos.y,
        .srcZ = p->srcPos.z,
        .srcHeight = p->srcPtr.ysize,
        .WidthInBytes = p->extent.width,
        .Height = p->extent.height,
        .Depth = p->extent.depth,
    };
    return COPY(cuMemcpy3D, cuMemcpy3DAsync, &copy);
}

static cudaError_t find_part(void **part, const void *symbol, size_t size, size_t offset)
{
    size_t whole;
    TRY(find_variable((CUdeviceptr *)part, &whole, symbol));
    REQUIRE(offset <= whole && size <= whole - offset);
    *part = (char *)*part + offset;
    return cudaSuccess;
}

static cudaError_t copy_to_symbol(const void *symbol, const void *from, size_t size, size_t offset,
                                  enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    void *to;
    TRY(find_part(&to, symbol, size, offset));
    if (kind == cudaMemcpyHostToHost || kind == cudaMemcpyDeviceToHost)
        return record(cudaErrorInvalidMemcpyDirection);
    return copy_1d(to, from, size, kind, stream);
}

static cudaError_t copy_from_symbol(void *to, const void *symbol, size_t size, size_t offset,
                                    enum cudaMemcpyKind kind, const cudaStream_t *stream)
{
    void *from;
    TRY(find_part(&from, symbol, size, offset));
    if (kind == cudaMemcpyHostToHost || kind == cudaMemcpyHostToDevice)
        return record(cudaErrorInvalidMemcpyDirection);
    return copy_1d(to, from, size, kind, stream);
}

EXPORT cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    return copy_1d(to, from, size, kind, NULL);
}

EXPORT cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size,
                                   enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_1d(to, from, size, kind, &stream);
}

EXPORT cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                size_t width, size_t height, enum cudaMemcpyKind kind)
{
    return copy_2d(to, to_pitch, from, from_pitch, width, height, kind, NULL);
}

EXPORT cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                     size_t width, size_t height, enum cudaMemcpyKind kind,
                                     cudaStream_t stream)
{
    return copy_2d(to, to_pitch, from, from_pitch, width, height, kind, &stream);
}

EXPORT cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *copy)
{
    return copy_3d(copy, NULL);
}

EXPORT cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *copy, cudaStream_t stream)
{
    return copy_3d(copy, &stream);
}

EXPORT cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size,
                                      size_t offset, enum cudaMemcpyKind kind)
{
    return copy_to_symbol(symbol, from, size, offset, kind, NULL);
}

EXPORT cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size,
                                           size_t offset, enum cudaMemcpyKind kind,
                                           cudaStream_t stream)
{
    return copy_to_symbol(symbol, from, size, offset, kind, &stream);
}

EXPORT cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset,
                                        enum cudaMemcpyKind kind)
{
    return copy_from_symbol(to, symbol, size, offset, kind, NULL);
}

EXPORT cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size,
                                             size_t offset, enum cudaMemcpyKind kind,
                                             cudaStream_t stream)
{
    return copy_from_symbol(to, symbol, size, offset, kind, &stream);
}
