/* Checks of NVIDIA's driver, the GPUs and NCCL. They make no context, so they disturb no job. */
#include <strings.h>
#include <unistd.h>

#include "cmd/doctor/doctor.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/nccl.h"
#include "runtime/cuda/version.h"

enum { LEAST_CAPABILITY = 75 };

static bool device_is(const struct host *host, const char *choice)
{
    const char *value = setting_value(host, SETTING_DEVICE);
    return value && strcasecmp(value, choice) == 0;
}

static void judge_absence(const struct host *host, const char *why)
{
    if (host->login_only) {
        found(SKIPPED, "driver", "there is none, and this is not a compute node");
        return;
    }
    bool needed = host->offers_gpus || device_is(host, "cuda") || !access("/dev/nvidiactl", F_OK);
    found(needed ? FAILURE : WARNING, "driver", "there is no GPU driver: %s", why);
    fix(INSTALL_DRIVER "; without one, jobs %s",
        device_is(host, "cuda") ? "fail" : "run on the slow CPU device");
}

static bool check_gpu(int number)
{
    CUdevice gpu = 0;
    cuda.cuDeviceGet(&gpu, number);
    int major = driver_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    int minor = driver_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (major * 10 + minor < LEAST_CAPABILITY ||
        !driver_attribute(gpu, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) {
        found(FAILURE, "driver",
              "GPU %d has compute capability %d.%d, but RHAC needs 7.5 and "
              "virtual memory management",
              number, major, minor);
        fix("hide it with CUDA_VISIBLE_DEVICES, or give its node no gres/rhac");
        return false;
    }
    int mode = driver_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
    bool shared = driver_attribute(gpu, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
    if (mode == CU_COMPUTEMODE_PROHIBITED ||
        (mode == CU_COMPUTEMODE_EXCLUSIVE_PROCESS && !shared)) {
        found(FAILURE, "driver", "GPU %d is in %s mode, but the program and RHAC both need it",
              number, mode == CU_COMPUTEMODE_PROHIBITED ? "prohibited" : "exclusive-process");
        fix("run nvidia-smi --compute-mode=DEFAULT as root, or use MPS");
        return false;
    }
    return true;
}

static void check_gpus(const struct host *host, CUresult started, int version)
{
    int count = 0;
    CUresult result = started == CUDA_SUCCESS ? cuda.cuDeviceGetCount(&count) : started;
    if (result == CUDA_SUCCESS && count == 0)
        result = CUDA_ERROR_NO_DEVICE;
    if (result != CUDA_SUCCESS) {
        found(host->login_only ? SKIPPED : FAILURE, "driver", "cannot use a GPU: %s",
              driver_error(result));
        if (!host->login_only)
            fix("see that nvidia-smi works and that CUDA_VISIBLE_DEVICES hides nothing; in a job, "
                "ask for GPUs");
        return;
    }
    bool all = true;
    for (int number = 0; number < count; number++)
        all &= check_gpu(number);
    if (all)
        found(PASSED, "driver", "CUDA %d.%d; GPUs: %d", version / 1000, version % 1000 / 10, count);
}

static void check_nccl(const struct host *host)
{
    const char *choice = setting_value(host, SETTING_DATA_PATH);
    struct nccl nccl;
    struct error error;
    if (nccl_load(&nccl, &error) == 0) {
        found(PASSED, "nccl", "NCCL %d.%d.%d", nccl.version / 10000, nccl.version / 100 % 100,
              nccl.version % 100);
    } else if (choice && strcasecmp(choice, "nccl") == 0 && !host->login_only) {
        found(WARNING, "nccl", "it is asked for, but jobs go on without it: %s", error.text);
        fix("install NCCL, or put the folder of " NCCL_LIBRARY " on LD_LIBRARY_PATH");
    } else {
        found(SKIPPED, "nccl", "jobs use MPI between GPUs that are not peers: %s", error.text);
    }
}

void check_driver(const struct host *host)
{
    if (device_is(host, "cpu")) {
        found(SKIPPED, "driver", "the CPU device is chosen");
        return;
    }
    struct error error;
    int opened = driver_open("libcuda.so.1", &error);
    if (!cuda.library) {
        judge_absence(host, error.text);
        return;
    }
    CUresult started = cuda.cuInit ? cuda.cuInit(0) : CUDA_ERROR_NOT_FOUND;
    if (started == CUDA_ERROR_STUB_LIBRARY) {
        judge_absence(host, "libcuda.so.1 is the toolkit's stub, perhaps from LD_LIBRARY_PATH");
        return;
    }
    int version = driver_version();
    if (version < LEAST_CUDA || opened < 0) {
        if (version < LEAST_CUDA)
            fail(&error, "the driver is too old: it offers CUDA %d.%d", version / 1000,
                 version % 1000 / 10);
        found(FAILURE, "driver", "%s", error.text);
        fix(INSTALL_DRIVER);
        return;
    }
    check_gpus(host, started, version);
    check_nccl(host);
}
