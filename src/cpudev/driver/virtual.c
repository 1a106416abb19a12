#include "cpudev/driver/virtual.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cpudev/driver/order.h"

enum { GRANULARITY = 2 << 20 };

struct physical {
    int fd; /* open as long as the handle is */
    uint64_t size;
    struct backing backing;
    uint64_t
        charge; /* its part of the device's memory: none if it was imported, or is the host's */
    atomic_uint users; /* the handle, and each mapping */
};

static VEC(struct region) reservations;

const struct region *virtual_reservation(uint64_t address)
{
    VEC_EACH (reserved, reservations)
        if (region_has(*reserved, address))
            return reserved;
    return NULL;
}

bool virtual_is_reserved(uint64_t address, uint64_t size)
{
    const struct region *reserved = virtual_reservation(address);
    if (!reserved)
        return false;
    uint64_t rest = region_end(*reserved) - address;
    return size <= rest || virtual_is_reserved(address + rest, size - rest);
}

const struct backing *virtual_backing(const struct mapping *mapping)
{
    return &((const struct physical *)mapping->owner)->backing;
}

/* The host gets no access to the range, and puts nothing else there. */
static uint64_t reserve(uint64_t hint, uint64_t size, uint64_t alignment)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    if (hint && hint % alignment == 0 &&
        mmap(as_pointer(hint), size, PROT_NONE, flags | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED)
        return hint;
    char *range = size + alignment < size ? MAP_FAILED
                                          : mmap(NULL, size + alignment, PROT_NONE, flags, -1, 0);
    if (range == MAP_FAILED)
        return 0;
    uint64_t before = -(uintptr_t)range & (alignment - 1);
    if (before)
        munmap(range, before);
    munmap(range + before + size, alignment - before);
    return (uintptr_t)range + before;
}

EXPORT CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                                    CUdeviceptr hint, unsigned long long flags)
{
    ENTER();
    REQUIRE(address && size && size % GRANULARITY == 0 && flags == 0);
    REQUIRE((alignment & (alignment - 1)) == 0);
    *address = reserve(hint, size, alignment > GRANULARITY ? alignment : GRANULARITY);
    if (!*address)
        return CUDA_ERROR_OUT_OF_MEMORY;
    VEC_PUSH(reservations, region_span(*address, size));
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    ENTER();
    REQUIRE(!space_overlaps(address, size));
    VEC_EACH (reserved, reservations) {
        if (reserved->start == address && reserved->length == size) {
            munmap(as_pointer(address), size);
            *reserved = reservations.at[--reservations.count];
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

static CUresult location_status(const CUmemLocation *location)
{
    REQUIRE(location->type == CU_MEM_LOCATION_TYPE_DEVICE);
    return device_status(location->id);
}

/* A test may stand for a machine whose driver cannot back addresses with host memory. */
static CUresult host_location_status(const CUmemLocation *location)
{
    REQUIRE(location->id == 0);
    return getenv("RHAC_TEST_NO_HOST_BACKING") ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

EXPORT CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                              CUmemAllocationGranularity_flags option)
{
    ENTER();
    REQUIRE(granularity && prop && (unsigned)option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    TRY(location_status(&prop->location));
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

static void drop_user(struct physical *physical)
{
    if (--physical->users)
        return;
    space_refund(physical->charge);
    free(physical);
}

static void release(void *physical)
{
    close(((struct physical *)physical)->fd);
    drop_user(physical);
}

static CUmemGenericAllocationHandle open_physical(struct physical physical)
{
    physical.users = 1;
    physical.backing.id = space_new_id();
    void *object = xmemdup(&physical, sizeof physical);
    handle_open(object, HANDLE_PHYSICAL, NULL, release);
    return (uintptr_t)object;
}

static struct physical *find_physical(CUmemGenericAllocationHandle handle)
{
    return handle_status(as_pointer(handle), HANDLE_PHYSICAL) ? NULL : as_pointer(handle);
}

EXPORT CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                            const CUmemAllocationProp *prop, unsigned long long flags)
{
    ENTER();
    REQUIRE(handle && size && size % GRANULARITY == 0 && prop && flags == 0);
    REQUIRE(prop->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    bool is_on_host = prop->location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
    TRY(is_on_host ? host_location_status(&prop->location) : location_status(&prop->location));
    if (prop->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_NOT_SUPPORTED;
    size_t charge = is_on_host ? 0 : size;
    if (space_charge(charge) < 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    /* The seal marks it as ours, and no holder can cut it short under a mapping. */
    int fd = memfd_create("rhac-cpudev", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0) {
        if (fd >= 0)
            close(fd);
        space_refund(charge);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct backing backing = {.exportable = prop->requestedHandleTypes,
                              .rdma_capable = prop->allocFlags.gpuDirectRDMACapable};
    *handle = open_physical((struct physical){fd, size, backing, .charge = charge});
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER();
    REQUIRE(find_physical(handle));
    handle_close(as_pointer(handle));
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemExportToShareableHandle(void *shareable, CUmemGenericAllocationHandle handle,
                                             CUmemAllocationHandleType type,
                                             unsigned long long flags)
{
    ENTER();
    const struct physical *physical = find_physical(handle);
    REQUIRE(shareable && physical && physical->backing.exportable && flags == 0);
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    *(int *)shareable = fcntl(physical->fd, F_DUPFD_CLOEXEC, 0);
    return *(int *)shareable < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

EXPORT CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle,
                                               void *shareable, CUmemAllocationHandleType type)
{
    ENTER();
    int fd = (int)(intptr_t)shareable;
    struct stat file;
    REQUIRE(handle && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    REQUIRE(fstat(fd, &file) == 0 && fcntl(fd, F_GET_SEALS) == F_SEAL_SHRINK);
    fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    *handle = open_physical((struct physical){fd, file.st_size});
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                         CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    ENTER();
    struct physical *physical = find_physical(handle);
    REQUIRE(physical && size && (address | size) % GRANULARITY == 0 && flags == 0);
    REQUIRE(size <= physical->size && virtual_is_reserved(address, size));
    if (offset)
        return CUDA_ERROR_NOT_SUPPORTED; /* as in NVIDIA's driver */
    char *host = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, physical->fd, 0);
    if (host == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (space_add(&(struct mapping){address, size, host, MEMORY_VIRTUAL, .owner = physical}) < 0) {
        munmap(host, size);
        return CUDA_ERROR_INVALID_VALUE;
    }
    physical->users++;
    return CUDA_SUCCESS;
}

/* Whether the range is exactly one mapping, or several in a row. */
static bool is_whole_mappings(uint64_t address, uint64_t size)
{
    struct mapping mapping;
    do {
        if (!space_find(address, &mapping) || mapping.kind != MEMORY_VIRTUAL ||
            mapping.start != address || mapping.size > size)
            return false;
        address += mapping.size;
        size -= mapping.size;
    } while (size);
    return true;
}

static void unmap(void *data)
{
    const struct region *range = data;
    struct mapping mapping;
    for (uint64_t at = range->start; at < region_end(*range) && space_find(at, &mapping);
         at += mapping.size) {
        space_remove(at);
        drop_user(mapping.owner);
    }
}

EXPORT CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    ENTER();
    REQUIRE(is_whole_mappings(address, size));
    struct region range = region_span(address, size);
    order_wait(order_after_all(NULL, unmap, &range));
    return CUDA_SUCCESS;
}

_Static_assert((int)CU_MEM_ACCESS_FLAGS_PROT_READ == ACCESS_READ &&
                   (int)CU_MEM_ACCESS_FLAGS_PROT_READWRITE == ACCESS_ALL,
               "CUDA's flags serve as an enum access");

EXPORT CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                               size_t count)
{
    ENTER();
    REQUIRE(access && count && is_whole_mappings(address, size));
    for (size_t i = 0; i < count; i++) {
        TRY(location_status(&access[i].location));
        REQUIRE(access[i].flags <= CU_MEM_ACCESS_FLAGS_PROT_READ ||
                access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    }
    struct mapping mapping;
    for (uint64_t at = address; at < address + size && space_find(at, &mapping); at += mapping.size)
        space_set_access(at, (enum access)access[count - 1].flags);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                               CUdeviceptr address)
{
    ENTER();
    struct mapping mapping;
    REQUIRE(flags && location && space_find(address, &mapping) && mapping.kind == MEMORY_VIRTUAL);
    TRY(location_status(location));
    *flags = mapping.access;
    return CUDA_SUCCESS;
}
