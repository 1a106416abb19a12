#include "runtime/device/device.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/paths.h"
#include "runtime/cuda/version.h"

/* Far from where Linux, the driver and the sanitizers put things. */
#ifdef __SANITIZE_THREAD__
static const uint64_t heap_addresses[] = {0x4000000000};
#else
static const uint64_t heap_addresses[] = {0x300000000000, 0x200000000000, 0x400000000000};
#endif

/* Roughly what the CPU device achieves on one core. */
static const double CPU_INSTRUCTIONS = 1e9, CPU_MEMORY = 2e9;

enum { LANES_PER_PROCESSOR = 128 };

/* Device memory that is left for code, stacks and twins. */
enum { SPARE_BYTES = 512 << 20 };

/* The host is at most PACE_MARKS times this many operations ahead. */
enum { OPERATIONS_PER_MARK = 16 };

static int check_version(bool has_all_calls, struct error *error)
{
    int version = driver_version();
    if (version && version < LEAST_CUDA)
        fail(error, "the GPU driver is too old: it supports CUDA %d.%d", version / 1000,
             version % 1000 / 10);
    else if (has_all_calls)
        return 0;
    return fail(error, "%s; " INSTALL_DRIVER, error->text);
}

static int load_driver(enum device_choice choice, bool *cpu_device, struct error *error)
{
    if (choice != DEVICE_CPU) {
        int status = driver_open("libcuda.so.1", error);
        bool absent = !cuda.library || (status == 0 && cuda.cuInit(0) == CUDA_ERROR_STUB_LIBRARY);
        if (!absent)
            return check_version(status == 0, error);
        if (choice == DEVICE_CUDA)
            return fail(error, "there is no GPU driver (libcuda.so.1): install one, or use the "
                               "CPU device");
    }
    *cpu_device = true;
    char *path = installed_path(RHAC_LIBEXECDIR, RHAC_LIBDIR, "cpudev.so");
    int status = driver_open(path, error);
    free(path);
    return status;
}

static int explain(CUresult result, struct error *error)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (result == CUDA_ERROR_NO_DEVICE && visible)
        return fail(error,
                    "the driver finds no GPU with CUDA_VISIBLE_DEVICES='%.200s': name one that "
                    "nvidia-smi lists, or use the CPU device",
                    visible);
    if (result == CUDA_ERROR_NO_DEVICE)
        return fail(error, "the driver finds no GPU: check the node with nvidia-smi, or use "
                           "another node or the CPU device");
    if (result == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
        return fail(error, "libcuda.so.1 and NVIDIA's kernel module are of different versions: "
                           "reboot the node, or install one version of both");
    return fail(error, "cannot use a GPU: %s; check the node with nvidia-smi",
                driver_error(result));
}

/* Ranks take the GPUs in turn, but must not make up for one that Slurm gave and the driver lacks.
 */
static int check_count(unsigned local_rank, int count, struct error *error)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    int given = 1;
    for (const char *c = visible; c && *c; c++)
        given += *c == ',';
    if (!getenv("SLURM_STEP_GPUS") || local_rank < (unsigned)count || given <= count)
        return 0;
    return fail(error,
                "Slurm gave the step %d GPUs here, but the driver finds %d: check the node with "
                "nvidia-smi, or leave it out with --exclude",
                given, count);
}

/* `result` is that of making a context. */
static int check_mode(const struct device *device, CUresult result, struct error *error)
{
    int mode = driver_attribute(device->id, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
    const char *remedy = "set the default compute mode (nvidia-smi -c DEFAULT)";
    if (mode == CU_COMPUTEMODE_PROHIBITED)
        return fail(error, "its GPU's compute mode is 'prohibited': %s", remedy);
    bool exclusive = mode == CU_COMPUTEMODE_EXCLUSIVE_PROCESS &&
                     !driver_attribute(device->id, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
    if (exclusive && (device->transport->rank == 0 || result != CUDA_SUCCESS))
        return fail(error, "its GPU is in exclusive-process mode, but %s: %s, or use MPS",
                    device->transport->rank == 0 ? "the program and RHAC both need it"
                                                 : "another process has it",
                    remedy);
    return result == CUDA_SUCCESS ? 0 : explain(result, error);
}

static int pick_device(struct device *device, unsigned local_rank, struct error *error)
{
    int count = 0;
    CUresult result = cuda.cuInit(0);
    if (result == CUDA_SUCCESS)
        result = cuda.cuDeviceGetCount(&count);
    if (result == CUDA_SUCCESS)
        result =
            count ? cuda.cuDeviceGet(&device->id, (int)local_rank % count) : CUDA_ERROR_NO_DEVICE;
    if (result != CUDA_SUCCESS)
        return explain(result, error);
    if (!device->is_cpu && check_count(local_rank, count, error) < 0)
        return -1;
    return check_mode(device, device_start(device), error);
}

uint64_t device_room(void)
{
    size_t available = 0, total = 0;
    cuda.cuMemGetInfo(&available, &total);
    return available > SPARE_BYTES ? available - SPARE_BYTES : 0;
}

static void describe(struct device *device, struct rank_info *info)
{
    CUuuid uuid = {0};
    cuda.cuDeviceGetUuid(&uuid, device->id);
    memcpy(info->uuid, uuid.bytes, sizeof info->uuid);
    info->arch = 10 * driver_attribute(device->id, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                 driver_attribute(device->id, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    device->arch = info->arch;
    info->driver = driver_version();
    size_t available = 0, total = 0;
    cuda.cuMemGetInfo(&available, &total);
    info->total = total;
    info->room = device_room();
    info->processors = driver_attribute(device->id, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    if (info->cpu_device) {
        info->concurrent = true;
        info->instructions = CPU_INSTRUCTIONS;
        info->memory = CPU_MEMORY;
        return;
    }
    info->concurrent = driver_attribute(device->id, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
    info->instructions = 1e3 * driver_attribute(device->id, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) *
                         info->processors * LANES_PER_PROCESSOR;
    info->memory = 2e3 * driver_attribute(device->id, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                   driver_attribute(device->id, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
}

/* The CPU device has no such cache, but a test may pretend that it has. */
static bool caches_code(const struct device *device)
{
    const char *value = getenv(device->is_cpu ? "RHAC_TEST_CODE_CACHE" : "CUDA_CACHE_DISABLE");
    bool is_set = value && strcmp(value, "1") == 0;
    return device->is_cpu ? is_set : !is_set;
}

void device_open(struct device *device, enum device_choice choice, unsigned local_rank,
                 struct rank_info *info)
{
    if (load_driver(choice, &info->cpu_device, &info->problem) < 0)
        return;
    device->is_cpu = info->cpu_device;
    device->caches_code = info->caches_code = caches_code(device);
    info->problem.text[0] = '\0';
    if (pick_device(device, local_rank, &info->problem) < 0)
        return;
    Dl_info library;
    dladdr(*(void **)&cuda.cuInit, &library);
    device->driver_path = realpath(library.dli_fname, NULL);
    if (!device->driver_path)
        fail(&info->problem, "%s: %s", library.dli_fname, strerror(errno));
    describe(device, info);
    for (size_t i = 0; i < COUNT_OF(heap_addresses); i++)
        info->heap_choices |= (uint32_t)heap_reserve(heap_addresses[i]) << i;
}

void device_choose_heap(struct device *device, const struct rank_info *infos, unsigned choice,
                        uint64_t cap)
{
    uint32_t reserved = infos[device->transport->rank].heap_choices;
    uint64_t smallest = infos->total;
    for (unsigned rank = 1; rank < device->transport->ranks; rank++)
        smallest = infos[rank].total < smallest ? infos[rank].total : smallest;
    for (size_t i = 0; i < COUNT_OF(heap_addresses); i++)
        if (i != choice && reserved >> i & 1)
            cuda.cuMemAddressFree(heap_addresses[i], HEAP_SIZE);
    device->heap = (struct heap){heap_addresses[choice], heap_chunk_size(cap, smallest)};
}

CUresult device_start(struct device *device)
{
    CUcontext context;
    CUresult result = cuda.cuDevicePrimaryCtxRetain(&context, device->id);
    if (result == CUDA_SUCCESS)
        result = cuda.cuCtxSetCurrent(context);
    if (result == CUDA_SUCCESS)
        result = cuda.cuStreamCreate(&device->stream, CU_STREAM_NON_BLOCKING);
    for (int i = 0; i < PACE_MARKS && result == CUDA_SUCCESS; i++)
        result = cuda.cuEventCreate(&device->marks[i], CU_EVENT_DISABLE_TIMING);
    device->fault = result;
    return result;
}

void device_stop(struct device *device)
{
    if (!device->stream)
        return;
    cuda.cuStreamDestroy(device->stream);
    device->stream = NULL;
    /* A library's CUDA runtime holds on to the context, which would keep its fault. */
    if (device->fault != CUDA_SUCCESS)
        cuda.cuDevicePrimaryCtxReset(device->id);
    cuda.cuDevicePrimaryCtxRelease(device->id);
}

void device_note(struct device *device, CUresult result)
{
    if (device->fault == CUDA_SUCCESS)
        device->fault = result;
}

unsigned device_faulty_rank(const struct device *device)
{
    struct ballot alarm = device->alarm;
    return alarm.value == (int)device->fault ? (unsigned)alarm.rank : device->transport->rank;
}

bool device_over(struct device *device, CUresult query)
{
    /* Work that was aborted after an alarm looks as if it had gone well. */
    struct ballot alarm = device->alarm;
    device_note(device, (CUresult)alarm.value);
    if (query == CUDA_ERROR_NOT_READY)
        return false;
    device_note(device, query);
    return true;
}

CUresult device_wait(struct device *device)
{
    for (struct backoff backoff = {0}; !device_over(device, cuda.cuStreamQuery(device->stream));)
        transport_pause(device->transport, &backoff);
    return device->fault;
}

void device_await(struct device *device, CUevent event)
{
    for (struct backoff backoff = {0}; !device_over(device, cuda.cuEventQuery(event));)
        transport_pause(device->transport, &backoff);
}

void device_pace(struct device *device)
{
    if (++device->operations % OPERATIONS_PER_MARK)
        return;
    CUevent mark = device->marks[device->operations / OPERATIONS_PER_MARK % PACE_MARKS];
    device_await(device, mark);
    device_note(device, cuda.cuEventRecord(mark, device->stream));
}

CUresult scratch_reserve(struct device *device, struct scratch *scratch, size_t size)
{
    if (size <= scratch->size)
        return CUDA_SUCCESS;
    device_wait(device);
    CUdeviceptr start;
    CUresult result = cuda.cuMemAlloc(&start, size);
    if (result == CUDA_SUCCESS) {
        scratch_release(scratch);
        *scratch = (struct scratch){start, size};
    }
    return result;
}

void scratch_release(struct scratch *scratch)
{
    if (scratch->size)
        cuda.cuMemFree(scratch->start);
    *scratch = (struct scratch){0};
}
