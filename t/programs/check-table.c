/*
 * Runs a box of a kernel that was rewritten for check mode, and prints its miss or its result.
 * Usage: check-table [ENTRY start|length|count|writable]. That field of that entry is shrunk.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"
#include "common/check_table.h"
#include "common/launch.h"
#include "driver.h"
#include "mapa/ptx/rewrite.h"

/* Thread t of block b, where g = 1024 * b + t, has one access for each entry of the table. */
static const char ptx[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".global .align 4 .u32 table[2] = {5, 7};\n"
    ".const .align 4 .u32 weight = 3;\n"
    ".global .align 4 .u32 total[2];\n"
    ".func (.reg .u32 value) get(.reg .u64 p) { ld.u32 value, [p]; }\n"
    ".entry k(.param .u64 memory) {\n"
    ".reg .u32 t, b, g, v, w, sum; .reg .u64 base, p; .reg .pred first;\n"
    ".shared .align 16 .u32 tile[4]; .local .align 4 .u32 own;\n"
    "mov.u32 t, %tid.x; mov.u32 b, %ctaid.x; mad.lo.u32 g, b, 1024, t;\n"
    "setp.eq.u32 first, t, 0; ld.param.u64 base, [memory];\n"
    "ld.global.u32 sum, [table+4];\n"
    "cvta.const.u64 p, weight; call (v), get, (p); add.u32 sum, sum, v;\n"
    "cvta.local.u64 p, own; st.u32 [p], sum; call (sum), get, (p);\n"
    "mad.wide.u32 p, g, 8, base; ld.global.nc.u32 v, [p]; add.u32 sum, sum, v;\n"
    "mad.wide.u32 p, b, 16, base;\n"
    "@first cp.async.ca.shared.global [tile], [p+40000], 16; cp.async.wait_all; bar.sync 0;\n"
    "cvta.shared.u64 p, tile; call (v), get, (p); add.u32 sum, sum, v;\n"
    "mad.wide.u32 p, g, 4, base; add.u64 p, p, 50000; call (v), get, (p); add.u32 sum, sum, v;\n"
    "mov.u32 w, 0; mad.wide.u32 p, g, 8, base; @first st.global.v2.u32 [p+70000], {sum, w};\n"
    "atom.global.add.u32 w, [total+4], sum; }\n";

enum { MEMORY_BYTES = 100000, TOTAL = 99000 };

/* For blocks 2 and 3, as offsets. Two entries share each store's 8 bytes. */
static struct check_entry entries[] = {
    {{2048 * 8ul, 4, 8, 2048}},
    {{40000 + 2 * 16, 32, 0, 1}},
    {{50000 + 2048 * 4, 2048 * 4ul, 0, 1}},
    {{70000 + 2048 * 8 + 3, 5, 8192, 2}, true},
    {{70000 + 2048 * 8, 3, 8192, 2}, true},
    {{TOTAL + 4, 4, 0, 1}, true},
    {{0}},
};

static void shrink(const char *number, const char *field)
{
    size_t index = strtoul(number, NULL, 10);
    if (index >= COUNT_OF(entries) - 1)
        log_fatal("there is no entry %s", number);
    struct check_entry *entry = &entries[index];
    if (strcmp(field, "start") == 0)
        entry->region.start++;
    else if (strcmp(field, "length") == 0)
        entry->region.length--;
    else if (strcmp(field, "count") == 0)
        entry->region.count--;
    else if (strcmp(field, "writable") == 0)
        entry->writable = false;
    else
        log_fatal("there is no field %s", field);
}

static CUmodule load_rewritten(void)
{
    struct error error;
    struct rewrite_options options = {(const char *[]){"total"}, 1, true};
    struct ptx_module *parsed = ptx_parse(ptx, &error);
    char *text = parsed ? ptx_rewrite(parsed, "k", &options, &error) : NULL;
    if (!text)
        log_fatal("%s", error.text);
    CUmodule module;
    CU(cuModuleLoadData(&module, text));
    free(text);
    ptx_module_destroy(parsed);
    return module;
}

static void point(CUmodule module, const char *name, CUdeviceptr target)
{
    CU(cuMemcpyHtoD(variable_address(module, name), &target, sizeof target));
}

static const struct check_miss *set_up_check(CUmodule module, CUdeviceptr memory)
{
    CUdeviceptr table, miss_address;
    void *miss;
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        entries[i].region.start += memory;
    CU(cuMemAlloc(&table, sizeof entries));
    CU(cuMemcpyHtoD(table, entries, sizeof entries));
    CU(cuMemHostAlloc(&miss, sizeof(struct check_miss), CU_MEMHOSTALLOC_DEVICEMAP));
    memset(miss, 0, sizeof(struct check_miss));
    CU(cuMemHostGetDevicePointer(&miss_address, miss, 0));
    point(module, CHECK_TABLE_SYMBOL, table);
    point(module, CHECK_MISS_SYMBOL, miss_address);
    return miss;
}

int main(int argc, char **argv)
{
    if (argc == 3)
        shrink(argv[1], argv[2]);
    open_device();
    CUmodule module = load_rewritten();
    CUdeviceptr memory;
    CU(cuMemAlloc(&memory, MEMORY_BYTES));
    CU(cuMemsetD32(memory, 1, MEMORY_BYTES / 4));
    point(module, "total", memory + TOTAL);
    const struct check_miss *miss = set_up_check(module, memory);

    CUfunction kernel;
    struct box_parameter box = {{2, 0, 0}, {4, 1, 1}};
    CU(cuModuleGetFunction(&kernel, module, "k"));
    CU(cuLaunchKernel(kernel, 2, 1, 1, 1024, 1, 1, 0, NULL, (void *[]){&memory, &box}, NULL));
    if (cuCtxSynchronize() != CUDA_SUCCESS) {
        printf("claimed %u: block %u,%u,%u %s %u bytes at %" PRIu64 "\n", miss->claimed,
               miss->block[0], miss->block[1], miss->block[2], miss->write ? "writes" : "reads",
               miss->size, miss->address - (uint64_t)memory);
        return 1;
    }
    unsigned total;
    CU(cuMemcpyDtoH(&total, memory + TOTAL + 4, sizeof total));
    printf("claimed %u: total %u\n", miss->claimed, total);
    return 0;
}
