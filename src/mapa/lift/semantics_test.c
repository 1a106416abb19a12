/* Compiles lifted instructions for the host, and compares their results with PTX's definitions. */
#include "common/unit.h"

#include <inttypes.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/ExecutionEngine.h>

#include "mapa/lift/lift.h"

/* The inputs are in h1-h3, r1-r3 and d1-d3, by width. The code sets one of p0, h0, r0 and d0. */
struct example {
    const char *code;
    uint64_t expected, inputs[3];
};

#define MODULE                                                                    \
    ".version 8.7\n.target sm_90\n.address_size 64\n"                             \
    ".func (.param .b32 out) triangle(.reg .b32 n) {\n"                           \
    ".reg .b32 t; .reg .pred p; .param .b32 rest;\n"                              \
    "st.param.b32 [out], 0; setp.eq.u32 p, n, 0; @p ret;\n"                       \
    "sub.u32 t, n, 1; call (rest), triangle, (t);\n"                              \
    "ld.param.b32 t, [rest]; add.u32 t, t, n; st.param.b32 [out], t; }\n"         \
    ".entry k() {\n"                                                              \
    ".reg .pred p<3>; .reg .b16 h<4>; .reg .b32 r<4>; .reg .b64 d<4>, m, t;\n"    \
    "mov.b64 m, %p;\n"                                                            \
    "ld.b16 h1, [m]; ld.b16 h2, [m+8]; ld.b16 h3, [m+16];\n"                      \
    "ld.b32 r1, [m]; ld.b32 r2, [m+8]; ld.b32 r3, [m+16];\n"                      \
    "ld.b64 d1, [m]; ld.b64 d2, [m+8]; ld.b64 d3, [m+16];\n"                      \
    "%s;\n"                                                                       \
    "cvt.u64.u16 t, h0; or.b64 d0, d0, t; cvt.u64.u32 t, r0; or.b64 d0, d0, t;\n" \
    "selp.b64 t, 1, 0, p0; or.b64 d0, d0, t; st.b64 [m+24], d0; }\n"

enum {
    ONE = 0x3f800000,
    TWO = 0x40000000,
    HALF = 0x3f000000,
    TINY = 0x30800000, /* 2^-30 */
    INFINITE = 0x7f800000,
    NOT_A_NUMBER = 0x7fc00000,
};
#define MINUS 0x80000000u
#define ALL 0xffffffffu

/* The one thread is number 45, so lane 13, of a block of 8 by 8. */
static uint32_t host_special(uint32_t which)
{
    static const uint32_t values[LIFT_SPECIAL_COUNT] = {5, 5, 0, 8, 8, 1, 7, 0, 0, 9, 1, 1};
    return values[which];
}

/* Each lane holds its own number. */
static uint32_t host_shuffle(uint32_t mask, uint32_t value, uint32_t lane)
{
    (void)mask, (void)value;
    return lane;
}

/* The thread is alone in its warp. */
static uint32_t host_ballot(uint32_t mask, uint32_t predicate)
{
    return mask & predicate << 13;
}

static uint64_t host_local(void *frame, uint64_t size)
{
    (void)size;
    return (uintptr_t)frame;
}

static void bind_call(LLVMExecutionEngineRef engine, LLVMModuleRef module, enum lift_call call,
                      void *address)
{
    LLVMValueRef function = LLVMGetNamedFunction(module, lift_call_name(call));
    if (function)
        LLVMAddGlobalMapping(engine, function, address);
}

/* Takes the module. The host treats every address space as its own memory. */
static void execute(LLVMModuleRef module)
{
    struct LLVMMCJITCompilerOptions options;
    LLVMInitializeMCJITCompilerOptions(&options, sizeof options);
    options.OptLevel = 1;
    LLVMExecutionEngineRef engine;
    char *message = NULL;
    assert_false(LLVMVerifyModule(module, LLVMPrintMessageAction, NULL));
    assert_false(
        LLVMCreateMCJITCompilerForModule(&engine, module, &options, sizeof options, &message));
    bind_call(engine, module, LIFT_MATH, lift_math);
    bind_call(engine, module, LIFT_SPECIAL, host_special);
    bind_call(engine, module, LIFT_SHUFFLE, host_shuffle);
    bind_call(engine, module, LIFT_BALLOT, host_ballot);
    bind_call(engine, module, LIFT_LOCAL, host_local);
    bind_call(engine, module, LIFT_TRAP, abort);
    ((void (*)(void))LLVMGetFunctionAddress(engine, LIFT_KERNEL))();
    LLVMDisposeExecutionEngine(engine);
}

static bool holds(const struct example *example)
{
    _Alignas(16)
        uint64_t memory[] = {example->inputs[0], example->inputs[1], example->inputs[2], 0};
    char *text = xasprintf(MODULE, (void *)memory, example->code);
    struct error error;
    struct ptx_module *module = ptx_parse(text, &error);
    LLVMContextRef context = LLVMContextCreate();
    struct lifted *lifted = module ? lift_kernel(context, module, "k", &error) : NULL;
    bool right = false;
    if (lifted) {
        execute(lifted->module);
        lifted->module = NULL;
        right = memory[3] == example->expected;
        fail(&error, "%#" PRIx64 ", not %#" PRIx64, memory[3], example->expected);
    }
    if (!right)
        print_error("%s: %s\n", example->code, error.text);
    lifted_destroy(lifted);
    LLVMContextDispose(context);
    ptx_module_destroy(module);
    free(text);
    return right;
}

/* A list of examples ends with one that has no code. */
static void check(void **state)
{
    size_t wrong = 0;
    for (const struct example *example = *state; example->code; example++)
        wrong += !holds(example);
    assert_int_equal(wrong, 0);
}

static struct example integers[] = {
    {"add.s32 r0, r1, r2", MINUS, {0x7fffffff, 1}},
    {"add.sat.s32 r0, r1, r2", 0x7fffffff, {0x7fffffff, 1}},
    {"sub.sat.s32 r0, r1, r2", MINUS, {MINUS, 1}},
    {"add.cc.u32 r1, r1, r2; addc.cc.u32 r1, r3, 0; addc.u32 r0, r1, 5", 6, {ALL, 1, ALL}},
    {"sub.cc.u32 r1, r1, r2; subc.cc.u32 r1, r3, 0; subc.u32 r0, 5, 0", 4, {0, 1, 0}},
    {"mad.lo.cc.u32 r3, r1, r2, r3; madc.hi.u32 r0, r1, r2, 0", ALL, {ALL, ALL, ALL}},
    {"mul.wide.s32 d0, r1, r2", -6, {-2, 3}},
    {"mul.wide.u16 r0, h1, h2", 0xfffe0001, {0xffff, 0xffff}},
    {"mul.hi.u64 d0, d1, d2", 2, {-1, 3}},
    {"mul.hi.s64 d0, d1, d2", -1, {-1, 3}},
    {"mad.wide.u32 d0, r1, r2, d3", 0x200000003, {ALL, 2, 5}},
    {"mul24.lo.s32 r0, r1, r2", ALL - 2, {0x7fffffff, 3}},
    {"mad24.hi.u32 r0, r1, r2, r3", 0x40000001, {0x800000, 0x800000, 1}},
    {"div.s32 r0, r1, r2", ALL - 2, {-7, 2}},
    {"rem.s32 r0, r1, r2", ALL, {-7, 2}},
    {"div.s32 r0, r1, r2", MINUS, {MINUS, -1}},
    {"div.s32 r0, r1, -1", ALL - 4, {5}},
    {"rem.s32 r0, r1, r2", 0, {MINUS, -1}},
    {"div.u64 d0, d1, d2", -1, {5, 0}},
    {"min.s32 r0, r1, r2", ALL, {-1, 1}},
    {"min.u32 r0, r1, r2", 1, {-1, 1}},
    {"max.s32.relu r0, r1, r2", 0, {-1, -2}},
    {"abs.s32 r0, r1", MINUS, {MINUS}},
    {"neg.s16 h0, h1", 0xfffd, {3}},
    {"sad.s32 r0, r1, r2, r3", 17, {-3, 4, 10}},
    {"dp4a.s32.u32 r0, r1, r2, r3", 300 - 255 + 6, {0xff000002, 0xff000003, 300}},
    {"dp2a.hi.u32.s32 r0, r1, r2, r3", 512 - 3, {0x00030100, 0xff020000}},
    {"add.u16x2 r0, r1, r2", 0x00030000, {0x0001ffff, 0x00020001}},
    {"max.s16x2 r0, r1, r2", 0x00020001, {0x0001ffff, 0x00020001}},
    {NULL},
};

static struct example bits[] = {
    {"shl.b32 r0, r1, r2", 0, {1, 32}},
    {"shl.b16 h0, h1, r2", 0, {1, 0x10001}},
    {"shl.b64 d0, d1, 40", 1ull << 40, {1}},
    {"shr.u32 r0, r1, r2", 0, {ALL, 33}},
    {"shr.s32 r0, r1, r2", ALL, {MINUS, 64}},
    {"shf.l.wrap.b32 r0, r1, r2, r3", 0x1a, {0xa0000000, 1, 36}},
    {"shf.r.clamp.b32 r0, r1, r2, r3", 7, {1, 7, 36}},
    {"lop3.b32 r0, r1, r2, r3, 0x1b", 0x1b, {0xfffffff0, 0xffffffcc, 0xffffffaa}},
    {"cnot.b32 r0, r1", 1, {0}},
    {"popc.b64 r0, d1", 64, {-1}},
    {"clz.b32 r0, r1", 32, {0}},
    {"brev.b32 r0, r1", 0xc0000000, {3}},
    {"bfind.u64 r0, d1", 40, {1ull << 40}},
    {"bfind.s32 r0, r1", ALL, {-1}},
    {"bfind.shiftamt.s32 r0, r1", 28, {-16}},
    {"bfe.u32 r0, r1, r2, r3", 0xbc, {0xabcd, 4, 0x108}},
    {"bfe.s32 r0, r1, r2, r3", 0xffffffbc, {0xabcd, 4, 8}},
    {"bfe.s32 r0, r1, r2, r3", 0xfffffff8, {MINUS, 28, 40}},
    {"bfe.s32 r0, r1, r2, r3", 0, {ALL, 3, 0}},
    {"bfi.b32 r0, r1, r2, 28, 8", 0xb2345678, {0xab, 0x12345678}},
    {"bmsk.clamp.b32 r0, r1, r2", 0xfffffff0, {4, 33}},
    {"bmsk.wrap.b32 r0, r1, r2", 0x10, {4, 33}},
    {"szext.clamp.s32 r0, r1, r2", ALL - 1, {6, 3}},
    {"prmt.b32 r0, r1, r2, r3", 0xff882255, {0x44332211, 0x88776655, 0xf714}},
    {"prmt.b32.b4e r0, r1, r2, r3", 0x77881122, {0x44332211, 0x88776655, 1}},
    {"prmt.b32.b4e r0, r1, r2, r3", 0x66778811, {0x44332211, 0x88776655, 0}},
    {"prmt.b32.f4e r0, r1, r2, r3", 0x55443322, {0x44332211, 0x88776655, 1}},
    {"mov.b64 {_, r1}, d1; mov.b64 d0, {r1, r2}", 0x700000005, {0x500000003, 7}},
    {NULL},
};

static struct example reals[] = {
    {"add.f32 r0, r1, r2", ONE, {ONE, TINY}},
    {"add.rp.f32 r0, r1, r2", ONE + 1, {ONE, TINY}},
    {"sub.rz.f32 r0, r1, r2", ONE - 1, {ONE, 1}},
    {"sub.rm.f32 r0, r1, r2", MINUS, {ONE, ONE}},
    {"sub.rz.f32 r0, r1, r2", 0, {ONE, ONE}},
    {"mul.rz.f32 r0, r1, r2", INFINITE - 1, {INFINITE - 1, TWO}},
    {"mul.f32 r1, r1, r1; sub.f32 r0, r1, r2", 0, {ONE + 1, ONE + 2}},
    {"fma.rn.f32 r0, r1, r1, r2", 0x28800000, {ONE + 1, MINUS | (ONE + 2)}},
    {"div.rp.f64 d0, 1.0, d1", 0x3fd5555555555556, {0x4008000000000000}},
    {"div.rn.f64 d0, 1.0, d1", 0x3fd5555555555555, {0x4008000000000000}},
    {"sqrt.rp.f32 r0, r1", 0x3fb504f4, {TWO}},
    {"rsqrt.approx.f32 r0, r1", HALF, {0x40800000}},
    {"ex2.approx.ftz.f32 r0, r1", HALF, {MINUS | ONE}},
    {"lg2.approx.f32 r0, r1", ONE, {TWO}},
    {"mul.ftz.f32 r0, r1, r2", MINUS, {0x80800000, HALF}},
    {"mul.ftz.f32 r0, r1, r2", 0, {0x00400000, 0x40800000}},
    {"add.sat.f32 r0, r1, r2", ONE, {ONE, ONE}},
    {"add.sat.f32 r0, r1, r2", 0, {NOT_A_NUMBER, ONE}},
    {"min.f32 r0, r1, r2", ONE, {NOT_A_NUMBER, ONE}},
    {"max.f32 r0, r1, r2", ONE, {ONE, NOT_A_NUMBER}},
    {"min.f32 r0, r1, r2", MINUS, {0, MINUS}},
    {"max.f32 r0, r1, r2", 0, {0, MINUS}},
    {"min.NaN.f32 r1, r1, r2; testp.notanumber.f32 p0, r1", 1, {ONE, NOT_A_NUMBER}},
    {"copysign.f32 r0, r1, r2", MINUS | TWO, {MINUS, TWO}},
    {"testp.subnormal.f32 p0, r1", 1, {1}},
    {"testp.normal.f32 p0, r1", 0, {INFINITE}},
    {"add.f16 h0, h1, h2", 0x7c00, {0x7bff, 0x4c00}},
    {"mul.f16x2 r0, r1, r2", 0x46000002, {0x40000003, 0x42003800}},
    {"fma.rn.f16 h0, h1, h2, h3", 0x3e01, {0x3c01, 0x3e00, 0x8001}},
    {"fma.rn.relu.bf16 h0, h1, h2, h3", 0, {0x4000, 0xc000, 0x3f80}},
    {"neg.bf16x2 r0, r1", 0xbf804000, {0x3f80c000}},
    {NULL},
};

static struct example conversions[] = {
    {"cvt.s32.s8 r0, r1", ALL, {0x1ff}},
    {"cvt.u64.s32 d0, r1", -1, {ALL}},
    {"cvt.s8.u32 r0, r1", ALL, {0xff}},
    {"cvt.sat.u8.s32 r0, r1", 0, {-5}},
    {"cvt.sat.s32.u64 r0, d1", 0x7fffffff, {-1}},
    {"cvt.sat.u64.s64 d0, d1", 0, {-1}},
    {"cvt.rzi.s32.f32 r0, r1", 0x7fffffff, {INFINITE}},
    {"cvt.rzi.u32.f32 r0, r1", 0, {MINUS | TWO}},
    {"cvt.rzi.s32.f32 r0, r1", 0, {NOT_A_NUMBER}},
    {"cvt.rzi.s32.f64 r0, d1", MINUS, {-1}},
    {"cvt.rni.s32.f32 r0, r1", 2, {0x40200000}},
    {"cvt.rmi.s32.f32 r0, r1", ALL, {MINUS | HALF}},
    {"cvt.rpi.f32.f32 r0, r1", ONE, {HALF}},
    {"cvt.rn.f32.u32 r0, r1", 0x4f800000, {ALL}},
    {"cvt.rz.f32.u64 r0, d1", 0x5f7fffff, {-1}},
    {"cvt.rm.f64.s64 d0, d1", 0x43dfffffffffffff, {INT64_MAX}},
    {"cvt.rz.f32.f64 r0, d1", 0x3eaaaaaa, {0x3fd5555555555555}},
    {"cvt.f64.f32 d0, r1", 0x3ff0000000000000, {ONE}},
    {"cvt.f32.f16 r0, h1", 0x33800000, {1}},
    {"cvt.rn.f16.f32 h0, r1", 0x3c00, {ONE + 0x1000}},
    {"cvt.rn.f16.f64 h0, d1", 0x3c01, {0x3ff0020000000001}},
    {"cvt.rn.bf16x2.f32 r0, r1, r2", 0x3f824000, {ONE + 0x18000, TWO}},
    {NULL},
};

static struct example comparisons[] = {
    {"setp.lt.s32 p0, r1, r2", 1, {-1, 0}},
    {"setp.lt.u32 p0, r1, r2", 0, {-1, 0}},
    {"setp.eq.and.u32 p1|p0, r1, r2, !p2", 1, {1, 2}},
    {"setp.ne.f32 p0, r1, r2", 0, {NOT_A_NUMBER, 0}},
    {"setp.geu.f32 p0, r1, r2", 1, {NOT_A_NUMBER, 0}},
    {"setp.le.f32 p0, r1, r2", 1, {ONE, TWO}},
    {"setp.eq.ftz.f32 p0, r1, r2", 1, {1, 0}},
    {"set.gt.f32.s32 r0, r1, r2", ONE, {2, 1}},
    {"set.gt.u32.f32 r0, r1, r2", ALL, {TWO, ONE}},
    {"set.gt.f16x2.f16x2 r0, r1, r2", 0x3c000000, {0x40000000, 0x3c003c00}},
    {"slct.b32.f32 r0, r1, r2, r3", 1, {1, 2, MINUS}},
    {"slct.b32.s32 r0, r1, r2, r3", 2, {1, 2, MINUS}},
    {NULL},
};

static struct example accesses[] = {
    {"ld.global.s8 r0, [m+1]", 0xffffff80, {0x8000}},
    {"ld.global.nc.v4.u32 {r1, _, r2, r3}, [m]; sub.u32 r0, r2, r1", 5, {2, 7}},
    {".reg .v2 .u32 v; ld.v2.u32 v, [m]; mov.u32 r0, v.y", 9, {9ull << 32}},
    {"st.v2.u8 [m], {h2, h3}; ld.u32 r0, [m]", 0xffff0201, {ALL, 0x101, 2}},
    {".local .align 4 .b8 a[8]; mov.u64 t, a; st.local.u32 [t+4], r1; ld.local.u32 r0, [a+4]",
     3,
     {3}},
    {"atom.add.u32 r1, [m], 2; ld.u32 r2, [m]; mov.b64 d0, {r1, r2}", 0x700000005, {5}},
    {"red.min.s32 [m], r2; ld.u32 r0, [m]", ALL, {5, -1}},
    {"red.max.u32 [m], r2; ld.u32 r0, [m]", ALL, {5, -1}},
    {"red.add.f32 [m], r1; ld.u32 r0, [m]", TWO, {ONE}},
    {"red.add.noftz.f16 [m], h1; ld.u16 h0, [m]", 0x4000, {0x3c00}},
    {"atom.inc.u32 r1, [m], 5; ld.u32 r2, [m]; mov.b64 d0, {r1, r2}", 5, {5}},
    {"red.dec.u32 [m], 5; ld.u32 r0, [m]", 5, {0}},
    {"red.dec.u32 [m], 5; ld.u32 r0, [m]", 4, {5}},
    {"atom.acq_rel.gpu.cas.b64 t, [m], d2, d3; ld.u64 d0, [m]", 9, {1, 1, 9}},
    {"atom.cas.b64 t, [m], d2, d3; ld.u64 d0, [m]", 1, {1, 2, 9}},
    {"cp.async.ca.shared.global [m], [m+8], 8; cp.async.wait_all; ld.u64 d0, [m]", 2, {1, 2}},
    {"cp.async.ca.shared.global [m], [m+8], 8, !p1; ld.u64 d0, [m]", 0, {1, 2}},
    {NULL},
};

static struct example control[] = {
    {"L: add.u32 r0, r0, r1; sub.u32 r1, r1, 1; setp.ne.u32 p1, r1, 0; @p1 bra L", 10, {4}},
    {"mov.u32 r0, 1; @p1 mov.u32 r0, 2; @!p1 add.u32 r0, r0, 4", 5},
    {"{ .reg .b32 r0; mov.u32 r0, 7; bra L; trap; L: } L: add.u32 r0, r0, 1", 1},
    {"T: .branchtargets A, B; brx.idx r1, T; A: mov.u32 r0, 4; B: add.u32 r0, r0, 1", 1, {1}},
    {"call (r0), triangle, (r1)", 55, {10}},
    {"exit; mov.u32 r0, 1", 0},
    {NULL},
};

static struct example warps[] = {
    {"mov.u32 r0, %ctaid.x", 7},
    {"mov.u32 r0, %laneid", 13},
    {"mov.u32 r0, %lanemask_le", 0x3fff},
    {"mov.u32 r0, %lanemask_gt", 0xffffc000},
    {"shfl.sync.down.b32 r0, r1, 4, 31, -1", 17},
    {"shfl.sync.down.b32 r0, r1, 4, 0x101f, -1", 13},
    {"shfl.sync.up.b32 r0, r1, 5, 0x1800, -1", 8},
    {"shfl.sync.up.b32 r1|p0, r1, 14, 0, -1", 0},
    {"shfl.sync.bfly.b32 r0, r1, 16, 31, -1", 29},
    {"shfl.sync.idx.b32 r0, r1, 18, 0x181f, -1", 10},
    {"vote.sync.ballot.b32 r0, !p1, -1", 0x2000},
    {"vote.sync.all.pred p0, !p1, -1", 1},
    {"vote.sync.any.pred p0, p1, -1", 0},
    {"vote.sync.uni.pred p0, !p1, -1", 1},
    {NULL},
};

#define EXAMPLES(list)                                             \
    {                                                              \
        .name = #list, .test_func = check, .initial_state = (list) \
    }

int main(void)
{
    LLVMLinkInMCJIT();
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    const struct CMUnitTest tests[] = {
        EXAMPLES(integers),    EXAMPLES(bits),     EXAMPLES(reals),   EXAMPLES(conversions),
        EXAMPLES(comparisons), EXAMPLES(accesses), EXAMPLES(control), EXAMPLES(warps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
