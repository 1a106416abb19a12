#include "runtime/client/rules.h"

#include <string.h>

#include "common/alloc.h"
#include "common/map.h"
#include "runtime/client/client.h"

enum { COPY = RULE_QUEUES | RULE_WAITS | RULE_SYNC_MEMOP, ASYNC_COPY = RULE_QUEUES };

const struct rule default_rule = {"", on_anything, RULE_QUEUES | RULE_WAITS};

static const struct rule handled[] = {
    {"cuInit", on_init, RULE_AFTER_FAULT},
    {"cuGetProcAddress_v2", on_get_proc_address, RULE_AFTER_FAULT | RULE_ANY_VERSION},

    {"cuLaunchKernel", on_launch, RULE_QUEUES | RULE_LAUNCH},
    {"cuLaunchKernelEx", on_launch, RULE_QUEUES | RULE_LAUNCH | RULE_CONFIG},
    {"cuLaunchCooperativeKernel", on_launch, RULE_QUEUES | RULE_LAUNCH | RULE_COOPERATIVE},

    {"cuMemAlloc_v2", on_allocate, RULE_SINCE_V2 | RULE_ALLOCATES},
    {"cuMemAllocPitch_v2", on_allocate_pitch, RULE_SINCE_V2 | RULE_ALLOCATES},
    {"cuMemCreate", on_allocate_elsewhere},
    {"cuMipmappedArrayCreate", on_allocate_elsewhere},
    {"cuMemFree_v2", on_free, RULE_WAITS | RULE_SINCE_V2 | RULE_FREES},
    {"cuMemFreeAsync", on_free_async, RULE_FREES, .stream = 2},
    {"cuMemAllocAsync", on_allocate_async, RULE_ALLOCATES, .stream = 3},
    {"cuMemAllocFromPoolAsync", on_allocate_from_pool, RULE_ALLOCATES, .stream = 4},
    {"cuMemPoolCreate", on_pool_create, RULE_AFTER_FAULT},
    {"cuMemPoolDestroy", on_pool_destroy, RULE_AFTER_FAULT},
    {"cuMemPoolGetAttribute", on_pool_attribute, RULE_AFTER_FAULT},
    {"cuMemPoolSetAttribute", on_set_pool_attribute, RULE_AFTER_FAULT},
    {"cuMemPoolTrimTo", on_pool_trim},
    {"cuMemGetAddressRange_v2", on_address_range, RULE_SINCE_V2},
    {"cuPointerGetAttribute", on_pointer_attribute},
    {"cuPointerGetAttributes", on_pointer_attributes},
    {"cuPointerSetAttribute", on_set_pointer_attribute, RULE_QUEUES | RULE_WAITS},
    {"cuMemGetHandleForAddressRange", on_range_handle, RULE_QUEUES | RULE_WAITS},
    {"cuIpcGetMemHandle", on_ipc_handle, RULE_QUEUES | RULE_WAITS},
    {"cuIpcOpenMemHandle_v2", on_ipc_open},
    {"cuIpcCloseMemHandle", on_ipc_close, RULE_WAITS},
    {"cuMemHostRegister_v2", on_host_register, RULE_AFTER_FAULT},
    {"cuMemHostUnregister", on_host_free, RULE_AFTER_FAULT},
    {"cuMemAllocHost_v2", on_host_allocate, RULE_AFTER_FAULT | RULE_SINCE_V2},
    {"cuMemHostAlloc", on_host_allocate_flags, RULE_AFTER_FAULT},
    {"cuMemFreeHost", on_host_free, RULE_AFTER_FAULT},
    {"cuMemAllocManaged", on_allocate_managed},
    {"cuMemAdvise_v2", on_advise},
    {"cuMemPrefetchAsync_v2", on_prefetch},
    {"cuStreamAttachMemAsync", on_attach, .stream = 1},
    {"cuMemGetInfo_v2", on_memory_info, RULE_SINCE_V2},

    {"cuArray3DCreate_v2", on_array_create_3d, RULE_SINCE_V2},
    {"cuArrayCreate_v2", on_array_create, RULE_SINCE_V2},
    {"cuArrayDestroy", on_array_destroy, RULE_AFTER_FAULT},
    {"cuSurfObjectCreate", on_surface_create},
    {"cuSurfRefSetArray", on_surface_set_array},
    {"cuTexObjectCreate", on_texture_create, RULE_QUEUES},
    {"cuTexObjectDestroy", on_texture_destroy, RULE_AFTER_FAULT},

    {"cuMemcpy", on_copy, COPY, .unit = 1},
    {"cuMemcpyAsync", on_copy, ASYNC_COPY, .unit = 1, .stream = 4},
    {"cuMemcpyHtoD_v2", on_copy, COPY | RULE_SINCE_V2, .unit = 1},
    {"cuMemcpyDtoH_v2", on_copy, COPY | RULE_SINCE_V2, .unit = 1},
    {"cuMemcpyDtoD_v2", on_copy, COPY | RULE_SINCE_V2, .unit = 1},
    {"cuMemcpyHtoDAsync_v2", on_copy, ASYNC_COPY | RULE_SINCE_V2, .unit = 1, .stream = 4},
    {"cuMemcpyDtoHAsync_v2", on_copy, ASYNC_COPY | RULE_SINCE_V2, .unit = 1, .stream = 4},
    {"cuMemcpyDtoDAsync_v2", on_copy, ASYNC_COPY | RULE_SINCE_V2, .unit = 1, .stream = 4},
    {"cuMemsetD8_v2", on_copy, COPY | RULE_SINCE_V2 | RULE_MEMSET, .unit = 1},
    {"cuMemsetD16_v2", on_copy, COPY | RULE_SINCE_V2 | RULE_MEMSET, .unit = 2},
    {"cuMemsetD32_v2", on_copy, COPY | RULE_SINCE_V2 | RULE_MEMSET, .unit = 4},
    {"cuMemsetD8Async", on_copy, ASYNC_COPY | RULE_MEMSET, .unit = 1, .stream = 4},
    {"cuMemsetD16Async", on_copy, ASYNC_COPY | RULE_MEMSET, .unit = 2, .stream = 4},
    {"cuMemsetD32Async", on_copy, ASYNC_COPY | RULE_MEMSET, .unit = 4, .stream = 4},
    {"cuMemcpy2D_v2", on_copy_2d, COPY | RULE_SINCE_V2},
    {"cuMemcpy2DUnaligned_v2", on_copy_2d, COPY | RULE_SINCE_V2},
    {"cuMemcpy2DAsync_v2", on_copy_2d, ASYNC_COPY | RULE_SINCE_V2, .stream = 2},
    {"cuMemcpy3D_v2", on_copy_3d, COPY | RULE_SINCE_V2},
    {"cuMemcpy3DAsync_v2", on_copy_3d, ASYNC_COPY | RULE_SINCE_V2, .stream = 2},
    {"cuMemcpyPeer", on_anything, COPY},
    {"cuMemcpy3DPeer", on_anything, COPY},
    {"cuMemcpyAtoD_v2", on_anything, COPY},
    {"cuMemcpyDtoA_v2", on_anything, COPY},
    {"cuMemsetD2D8_v2", on_set_2d, COPY | RULE_SINCE_V2, .unit = 1},
    {"cuMemsetD2D16_v2", on_set_2d, COPY | RULE_SINCE_V2, .unit = 2},
    {"cuMemsetD2D32_v2", on_set_2d, COPY | RULE_SINCE_V2, .unit = 4},
    {"cuMemcpyPeerAsync", on_anything, ASYNC_COPY},
    {"cuMemcpy3DPeerAsync", on_anything, ASYNC_COPY},
    {"cuMemcpyBatchAsync_v2", on_anything, ASYNC_COPY},
    {"cuMemcpy3DBatchAsync_v2", on_anything, ASYNC_COPY},
    {"cuMemcpyAtoHAsync_v2", on_anything, ASYNC_COPY},
    {"cuMemcpyHtoAAsync_v2", on_anything, ASYNC_COPY},
    {"cuMemsetD2D8Async", on_set_2d, ASYNC_COPY, .unit = 1, .stream = 6},
    {"cuMemsetD2D16Async", on_set_2d, ASYNC_COPY, .unit = 2, .stream = 6},
    {"cuMemsetD2D32Async", on_set_2d, ASYNC_COPY, .unit = 4, .stream = 6},

    {"cuCtxSynchronize_v2", on_context_wait, RULE_WAITS},
    {"cuStreamSynchronize", on_stream_wait, RULE_WAITS, .stream = 1},
    {"cuStreamQuery", on_stream_query, RULE_WAITS, .stream = 1},
    {"cuStreamDestroy_v2", on_stream_destroy, RULE_AFTER_FAULT, .stream = 1},
    {"cuEventSynchronize", on_event_wait, RULE_WAITS},
    {"cuEventQuery", on_event_query, RULE_WAITS},
    {"cuIpcOpenEventHandle", on_foreign_event},
    {"cuEventRecord", on_event_record, .stream = 2},
    {"cuEventRecordWithFlags", on_event_record, .stream = 2},
    {"cuCtxRecordEvent", on_mark},
    {"cuStreamWaitEvent", on_stream_wait_event, .stream = 1},

    {"cuLaunchHostFunc", on_host_call, RULE_CALLS_HOST, .stream = 1},
    {"cuStreamAddCallback", on_host_call, RULE_CALLS_HOST, .stream = 1},
    {"cuStreamWaitValue32_v2", on_open_ended, RULE_QUEUES, .stream = 1},
    {"cuStreamWaitValue64_v2", on_open_ended, RULE_QUEUES, .stream = 1},
    {"cuStreamBatchMemOp_v2", on_open_ended, RULE_QUEUES, .stream = 1},
    {"cuWaitExternalSemaphoresAsync", on_open_ended, RULE_QUEUES, .stream = 4},
    {"cuStreamBeginCapture_v2", on_begin_capture, RULE_QUEUES | RULE_CAPTURES},
    {"cuStreamBeginCaptureToGraph", on_begin_capture, RULE_QUEUES | RULE_CAPTURES},
    {"cuStreamEndCapture", on_end_capture},

    {"cuGraphAddMemcpyNode", on_graph_call, RULE_QUEUES},
    {"cuGraphAddMemsetNode", on_graph_call, RULE_QUEUES},
    {"cuGraphAddNode_v2", on_graph_call, RULE_QUEUES},
    {"cuGraphMemcpyNodeSetParams", on_graph_call, RULE_QUEUES},
    {"cuGraphMemsetNodeSetParams", on_graph_call, RULE_QUEUES},
    {"cuGraphNodeSetParams", on_graph_call, RULE_QUEUES},
    {"cuGraphUpload", on_graph_call, RULE_QUEUES},
    {"cuGraphInstantiate_v2", on_graph_instantiate, RULE_QUEUES},
    {"cuGraphInstantiateWithFlags", on_graph_instantiate, RULE_QUEUES},
    {"cuGraphInstantiateWithParams", on_graph_instantiate, RULE_QUEUES},
    {"cuGraphExecUpdate_v2", on_graph_update, RULE_QUEUES},
    {"cuGraphExecKernelNodeSetParams_v2", on_graph_set_kernel, RULE_QUEUES},
    {"cuGraphExecMemcpyNodeSetParams", on_graph_set_copy, RULE_QUEUES},
    {"cuGraphExecMemsetNodeSetParams", on_graph_set_memset, RULE_QUEUES},
    {"cuGraphExecNodeSetParams", on_graph_set_node, RULE_QUEUES},
    {"cuGraphNodeSetEnabled", on_graph_enable, RULE_QUEUES},
    {"cuGraphLaunch", on_graph_launch, RULE_QUEUES, .stream = 2},
    {"cuGraphExecDestroy", on_graph_destroy, RULE_AFTER_FAULT},
    {"cuUserObjectCreate", on_user_object, RULE_AFTER_FAULT},

    {"cuDevicePrimaryCtxReset_v2", on_primary_reset, RULE_AFTER_FAULT},
    {"cuDevicePrimaryCtxRelease_v2", on_primary_release, RULE_AFTER_FAULT},
    {"cuCtxDestroy_v2", on_context_destroy, RULE_AFTER_FAULT},
    {"cuDeviceGetAttribute", on_device_attribute, RULE_AFTER_FAULT},
    {"cuGreenCtxCreate", on_green_context, RULE_QUEUES},

    {"cuLibraryLoadData", on_library_load},
    {"cuModuleLoadData", on_module_load},
    {"cuModuleLoadDataEx", on_module_load_ex},
    {"cuModuleLoadFatBinary", on_module_load},
    {"cuLibraryLoadFromFile", on_library_file},
    {"cuModuleLoad", on_module_file},
    {"cuLibraryUnload", on_unload, RULE_AFTER_FAULT},
    {"cuModuleUnload", on_unload, RULE_AFTER_FAULT},
    {"cuLibraryGetModule", on_library_module},
    {"cuLibraryGetKernel", on_library_kernel},
    {"cuModuleGetFunction", on_module_function},
    {"cuKernelGetFunction", on_kernel_function},
    {"cuFuncGetModule", on_function_module, RULE_AFTER_FAULT},
    {"cuLinkCreate_v2", on_link_create, RULE_AFTER_FAULT},
    {"cuLinkAddData_v2", on_link_add_data, RULE_AFTER_FAULT},
    {"cuLinkAddFile_v2", on_link_add_file, RULE_AFTER_FAULT},
    {"cuLinkComplete", on_link_complete, RULE_AFTER_FAULT},
    {"cuLinkDestroy", on_link_destroy, RULE_AFTER_FAULT},
};

/*
 * These queue no work and touch no memory of the heap. A call whose device addresses the driver
 * looks up does not belong here, since home may not back them:
 * cuTensorMapEncodeTiled and its like get the default.
 */
/* clang-format off */
static const struct rule harmless[] = {
    /* Devices, contexts and errors. */
    {"cuCoredumpGetAttribute"}, {"cuCoredumpGetAttributeGlobal"}, {"cuCoredumpSetAttribute"},
    {"cuCoredumpSetAttributeGlobal"}, {"cuCtxCreate_v4"}, {"cuCtxGetApiVersion"},
    {"cuCtxGetCacheConfig"}, {"cuCtxGetCurrent"}, {"cuCtxGetDevResource"}, {"cuCtxGetDevice_v2"},
    {"cuCtxGetExecAffinity"}, {"cuCtxGetFlags"}, {"cuCtxGetId"}, {"cuCtxGetLimit"},
    {"cuCtxGetSharedMemConfig"}, {"cuCtxGetStreamPriorityRange"}, {"cuCtxPopCurrent_v2"},
    {"cuCtxPushCurrent_v2"}, {"cuCtxSetCacheConfig"}, {"cuCtxSetCurrent"}, {"cuCtxSetFlags"},
    {"cuCtxSetLimit"}, {"cuCtxSetSharedMemConfig"}, {"cuDeviceCanAccessPeer"},
    {"cuDeviceComputeCapability"}, {"cuDeviceGet"}, {"cuDeviceGetByPCIBusId"}, {"cuDeviceGetCount"},
    {"cuDeviceGetDefaultMemPool"}, {"cuDeviceGetDevResource"}, {"cuDeviceGetExecAffinitySupport"},
    {"cuDeviceGetGraphMemAttribute"}, {"cuDeviceGetHostAtomicCapabilities"}, {"cuDeviceGetLuid"},
    {"cuDeviceGetMemPool"}, {"cuDeviceGetName"}, {"cuDeviceGetNvSciSyncAttributes"},
    {"cuDeviceGetP2PAtomicCapabilities"}, {"cuDeviceGetP2PAttribute"}, {"cuDeviceGetPCIBusId"},
    {"cuDeviceGetProperties"}, {"cuDeviceGetTexture1DLinearMaxWidth"}, {"cuDeviceGetUuid_v2"},
    {"cuDeviceGraphMemTrim"}, {"cuDevicePrimaryCtxGetState"}, {"cuDevicePrimaryCtxRetain"},
    {"cuDevicePrimaryCtxSetFlags_v2"}, {"cuDeviceRegisterAsyncNotification"},
    {"cuDeviceSetGraphMemAttribute"}, {"cuDeviceSetMemPool"}, {"cuDeviceTotalMem_v2"},
    {"cuDeviceUnregisterAsyncNotification"}, {"cuDriverGetVersion"}, {"cuGetErrorName"},
    {"cuGetErrorString"}, {"cuGetExportTable"}, {"cuLogsCurrent"}, {"cuLogsDumpToFile"},
    {"cuLogsDumpToMemory"}, {"cuLogsRegisterCallback"}, {"cuLogsUnregisterCallback"},
    {"cuProfilerInitialize"}, {"cuProfilerStart"}, {"cuProfilerStop"},

    /* Code. A variable is recalled when its address is used, and not when it is looked up. */
    {"cuFuncGetAttribute"}, {"cuFuncGetName"}, {"cuFuncGetParamInfo"},
    {"cuFuncIsLoaded"}, {"cuFuncLoad"}, {"cuFuncSetAttribute"}, {"cuFuncSetBlockShape"},
    {"cuFuncSetCacheConfig"}, {"cuFuncSetSharedMemConfig"}, {"cuFuncSetSharedSize"},
    {"cuKernelGetAttribute"}, {"cuKernelGetLibrary"}, {"cuKernelGetName"}, {"cuKernelGetParamInfo"},
    {"cuKernelSetAttribute"}, {"cuKernelSetCacheConfig"}, {"cuLibraryEnumerateKernels"},
    {"cuLibraryGetGlobal"}, {"cuLibraryGetKernelCount"}, {"cuLibraryGetManaged"},
    {"cuLibraryGetUnifiedFunction"}, {"cuModuleEnumerateFunctions"},
    {"cuModuleGetFunctionCount"}, {"cuModuleGetGlobal_v2"}, {"cuModuleGetLoadingMode"},
    {"cuModuleGetSurfRef"}, {"cuModuleGetTexRef"}, {"cuOccupancyAvailableDynamicSMemPerBlock"},
    {"cuOccupancyMaxActiveBlocksPerMultiprocessor"},
    {"cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"}, {"cuOccupancyMaxActiveClusters"},
    {"cuOccupancyMaxPotentialBlockSize"}, {"cuOccupancyMaxPotentialBlockSizeWithFlags"},
    {"cuOccupancyMaxPotentialClusterSize"},

    /* Streams and events. */
    {"cuEventCreate"}, {"cuEventDestroy_v2"}, {"cuEventElapsedTime_v2"}, {"cuStreamCopyAttributes"},
    {"cuStreamCreate"}, {"cuStreamCreateWithPriority"},
    {"cuStreamGetAttribute"}, {"cuStreamGetCaptureInfo_v3"}, {"cuStreamGetCtx_v2"},
    {"cuStreamGetDevice"}, {"cuStreamGetFlags"}, {"cuStreamGetGreenCtx"}, {"cuStreamGetId"},
    {"cuStreamGetPriority"}, {"cuStreamIsCapturing"}, {"cuStreamSetAttribute"},
    {"cuThreadExchangeStreamCaptureMode"},

    /* Memory outside the heap, which no split kernel uses. */
    {"cuArray3DGetDescriptor_v2"},
    {"cuArrayGetDescriptor_v2"}, {"cuArrayGetMemoryRequirements"}, {"cuArrayGetPlane"},
    {"cuArrayGetSparseProperties"}, {"cuMemAddressFree"}, {"cuMemAddressReserve"},
    {"cuMemGetAllocationGranularity"}, {"cuMemHostGetDevicePointer_v2"}, {"cuMemHostGetFlags"},
    {"cuMemPoolExportPointer"}, {"cuMemPoolExportToShareableHandle"}, {"cuMemPoolGetAccess"},
    {"cuMemPoolImportFromShareableHandle"}, {"cuMemPoolImportPointer"}, {"cuMemPoolSetAccess"},
    {"cuMipmappedArrayDestroy"}, {"cuMipmappedArrayGetLevel"},
    {"cuMipmappedArrayGetMemoryRequirements"}, {"cuMipmappedArrayGetSparseProperties"},

    /* Textures and surfaces. A kernel that uses a surface or a reference is never split. */
    {"cuSurfObjectDestroy"}, {"cuSurfObjectGetResourceDesc"}, {"cuSurfRefGetArray"},
    {"cuTexObjectGetResourceDesc"}, {"cuTexObjectGetResourceViewDesc"},
    {"cuTexObjectGetTextureDesc"}, {"cuTexRefCreate"}, {"cuTexRefDestroy"},
    {"cuTexRefGetAddress_v2"}, {"cuTexRefGetAddressMode"}, {"cuTexRefGetArray"},
    {"cuTexRefGetBorderColor"}, {"cuTexRefGetFilterMode"}, {"cuTexRefGetFlags"},
    {"cuTexRefGetFormat"}, {"cuTexRefGetMaxAnisotropy"}, {"cuTexRefGetMipmapFilterMode"},
    {"cuTexRefGetMipmapLevelBias"}, {"cuTexRefGetMipmapLevelClamp"}, {"cuTexRefGetMipmappedArray"},
    {"cuTexRefSetAddressMode"}, {"cuTexRefSetArray"}, {"cuTexRefSetBorderColor"},
    {"cuTexRefSetFilterMode"}, {"cuTexRefSetFlags"}, {"cuTexRefSetFormat"},
    {"cuTexRefSetMaxAnisotropy"}, {"cuTexRefSetMipmapFilterMode"}, {"cuTexRefSetMipmapLevelBias"},
    {"cuTexRefSetMipmapLevelClamp"}, {"cuTexRefSetMipmappedArray"},

    /* Building graphs, and updating the nodes that only the driver runs. */
    {"cuGraphAddChildGraphNode"}, {"cuGraphAddDependencies_v2"}, {"cuGraphAddEmptyNode"},
    {"cuGraphAddEventRecordNode"}, {"cuGraphAddEventWaitNode"},
    {"cuGraphAddExternalSemaphoresSignalNode"}, {"cuGraphAddExternalSemaphoresWaitNode"},
    {"cuGraphAddHostNode"}, {"cuGraphAddKernelNode_v2"}, {"cuGraphAddMemAllocNode"},
    {"cuGraphAddMemFreeNode"}, {"cuGraphBatchMemOpNodeGetParams"},
    {"cuGraphChildGraphNodeGetGraph"}, {"cuGraphClone"}, {"cuGraphConditionalHandleCreate"},
    {"cuGraphCreate"}, {"cuGraphDebugDotPrint"}, {"cuGraphDestroy"}, {"cuGraphDestroyNode"},
    {"cuGraphEventRecordNodeGetEvent"}, {"cuGraphEventRecordNodeSetEvent"},
    {"cuGraphEventWaitNodeGetEvent"}, {"cuGraphEventWaitNodeSetEvent"},
    {"cuGraphExecEventRecordNodeSetEvent"}, {"cuGraphExecEventWaitNodeSetEvent"},
    {"cuGraphExecExternalSemaphoresSignalNodeSetParams"},
    {"cuGraphExecExternalSemaphoresWaitNodeSetParams"}, {"cuGraphExecGetFlags"},
    {"cuGraphExecHostNodeSetParams"},
    {"cuGraphExternalSemaphoresSignalNodeGetParams"},
    {"cuGraphExternalSemaphoresSignalNodeSetParams"},
    {"cuGraphExternalSemaphoresWaitNodeGetParams"}, {"cuGraphExternalSemaphoresWaitNodeSetParams"},
    {"cuGraphGetEdges_v2"}, {"cuGraphGetNodes"}, {"cuGraphGetRootNodes"},
    {"cuGraphHostNodeGetParams"}, {"cuGraphHostNodeSetParams"}, {"cuGraphKernelNodeCopyAttributes"},
    {"cuGraphKernelNodeGetAttribute"}, {"cuGraphKernelNodeGetParams_v2"},
    {"cuGraphKernelNodeSetAttribute"}, {"cuGraphKernelNodeSetParams_v2"},
    {"cuGraphMemAllocNodeGetParams"}, {"cuGraphMemFreeNodeGetParams"},
    {"cuGraphMemcpyNodeGetParams"}, {"cuGraphMemsetNodeGetParams"}, {"cuGraphNodeFindInClone"},
    {"cuGraphNodeGetDependencies_v2"}, {"cuGraphNodeGetDependentNodes_v2"},
    {"cuGraphNodeGetEnabled"}, {"cuGraphNodeGetType"},
    {"cuGraphReleaseUserObject"}, {"cuGraphRemoveDependencies_v2"}, {"cuGraphRetainUserObject"},
    {"cuUserObjectRelease"}, {"cuUserObjectRetain"},
};
/* clang-format on */

static struct map by_name;

const struct rule *rule_at(size_t index)
{
    if (index < COUNT_OF(handled))
        return &handled[index];
    index -= COUNT_OF(handled);
    return index < COUNT_OF(harmless) ? &harmless[index] : NULL;
}

/* A symbol is NAME[_vN][_ptsz or _ptds]. */
struct symbol {
    size_t name_length;
    unsigned long version; /* 0 if it has any other suffix */
    bool per_thread;
};

static struct symbol parse(const char *text)
{
    struct symbol symbol = {strcspn(text, "_"), 1};
    char *rest = (char *)text + symbol.name_length;
    if (strncmp(rest, "_v", 2) == 0)
        symbol.version = strtoul(rest + 2, &rest, 10);
    symbol.per_thread = strcmp(rest, "_ptsz") == 0 || strcmp(rest, "_ptds") == 0;
    if (*rest && !symbol.per_thread)
        symbol.version = 0;
    return symbol;
}

static void index_rules(void)
{
    const struct rule *rule;
    for (size_t i = 0; (rule = rule_at(i)); i++)
        map_put(&by_name, rule->symbol, parse(rule->symbol).name_length, (void *)rule);
}

static const struct rule *find(const char *name, size_t length, bool first_version)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, index_rules);
    const struct rule *rule = map_get(&by_name, name, length);
    return !rule || (first_version && rule->flags & RULE_SINCE_V2) ? &default_rule : rule;
}

const struct rule *rule_for_symbol(const char *text, bool *per_thread)
{
    struct symbol symbol = parse(text);
    const struct rule *rule = find(text, symbol.name_length, symbol.version == 1);
    *per_thread = symbol.per_thread;
    bool is_known = symbol.version && symbol.version <= parse(rule->symbol).version;
    return is_known || rule->flags & RULE_ANY_VERSION ? rule : &default_rule;
}

const struct rule *rule_for_name(const char *name, int cuda_version, bool has_changed)
{
    enum { FIRST_V2 = 3020 };
    const struct rule *rule = find(name, strlen(name), cuda_version < FIRST_V2);
    return !has_changed || rule->flags & RULE_ANY_VERSION ? rule : &default_rule;
}
