#include "common/unit.h"

#include <string.h>

#include "common/alloc.h"
#include "mapa/ptx/vary.h"

#define REGISTERS ".reg .b32 r, s, n; .reg .b64 d; .reg .f32 f, g; .reg .pred p;\n"

/* The caller destroys the module. Its last function is the kernel. */
static struct ptx_module *parse(const char *before, const char *body)
{
    char *text = xasprintf(".version 8.7\n.target sm_90\n.address_size 64\n%s\n"
                           ".entry k(.param .u64 out, .param .align 8 .b8 all[16]) {\n" REGISTERS
                           "mov.u32 r, 0;\n%s }\n",
                           before, body);
    struct ptx_module *module = ptx_parse(text, NULL);
    assert_non_null(module);
    assert_non_null(ptx_find_kernel(module, "k", NULL));
    free(text);
    return module;
}

static void what_could_change_a_result_is_not_free(void **state)
{
    (void)state;
#define LOOP(body, test) "L: " body " add.s32 r, r, 1; " test "; @p bra L;"
    static const struct {
        const char *before, *body;
        struct freedom freedom; /* walks, unrolls, constants */
    } cases[] = {
        {"", "@p ret; st.global.u32 [d], r; exit;", {true, false, true}},
        {"", "bar.sync 0;", {false, false, true}},
        {"", "shfl.sync.up.b32 r, r, 1, 0, -1;", {false, false, true}},
        {"", "activemask.b32 r;", {false, false, true}},
        {".shared .u32 tile;", "", {false}},
        {".func leave() { exit; }", "call leave;", {false, false, true}},
        {"", "rsqrt.approx.f32 f, f;", {true, false, false}},
        {"", "add.f32 f, f, f; mul.f32 g, f, f;", {true, false, true}},
        {"", "mul.rn.f32 g, f, f; add.f32 f, g, f;", {true, false, true}},
        {"", "mul.f32 g, f, f; add.f32 f, g, f;", {false, false, false}},
        {"", "mul.f32 g, f, f; neg.f32 f, g; sub.f32 f, f, f;", {false, false, false}},
        {"", LOOP("", "setp.lt.s32 p, r, n"), {true, true, true}},
        {"", LOOP("", "setp.ne.s32 p, r, 9") " mul.f32 g, f, f; add.f32 f, g, f;", {false, true}},
        {"", "mul.f32 g, f, f;" LOOP("add.f32 f, g, f;", "setp.ne.s32 p, r, 9"), {false}},
        {"", LOOP("ld.global.u32 n, [d];", "setp.lt.s32 p, r, n"), {true, false, true}},
        {"", LOOP("@p mov.u32 r, 0;", "setp.lt.s32 p, r, n"), {true, false, true}},
        {"", LOOP("@p bra M; M:", "setp.lt.s32 p, r, n"), {true, false, true}},
        {"", LOOP("bar.sync 0;", "setp.lt.s32 p, r, n"), {false, false, true}},
        {"", LOOP(".pragma \"nounroll\";", "setp.lt.s32 p, r, n"), {true, false, true}},
        {"", LOOP("", "setp.gt.s32 p, r, n"), {true, false, true}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ptx_module *module = parse(cases[i].before, cases[i].body);
        struct freedom freedom = vary_freedom(module, ptx_find_kernel(module, "k", NULL));
        if (memcmp(&freedom, &cases[i].freedom, sizeof freedom) != 0)
            fail_msg("%s: %d %d %d", cases[i].body, freedom.walks, freedom.unrolls,
                     freedom.constants);
        ptx_module_destroy(module);
    }
}

static void only_fixed_integers_become_constants(void **state)
{
    (void)state;
    struct ptx_module *module =
        parse("", "ld.param.u64 d, [out]; ld.param.v2.u32 {r, s}, [all]; ld.param.f32 f, [all+8];"
                  "@p ld.param.u32 n, [all+12]; mov.u32 n, %ntid.y;");
    const uint32_t parameters[6] = {0, 0x3000, 17, 18, 19, 20}, block[3] = {32, 8, 1};
    bool fixed[24], used[24] = {[8] = true, true, true, true};
    memset(fixed, true, sizeof fixed);
    fixed[13] = false;
    char *text =
        vary_print(module, ptx_find_kernel(module, "k", NULL),
                   &(struct variant){.parameters = (const void *)parameters, fixed, block});
    assert_memory_equal(fixed, used, sizeof used);
    assert_non_null(strstr(text, "[all]; mov.b32 r, 0x11; ld.param.f32"));
    assert_non_null(strstr(text, "mov.u32 n, 8;"));
    free(text);
    ptx_module_destroy(module);
}

/* It follows the arithmetic that a walk's PTX does. t0360 runs that PTX. */
static void a_walk_covers_each_block_once(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        struct walk walk = {0, 1 + unit_random(&seed, 9), 2 + unit_random(&seed, 7)};
        uint32_t count = 1 + unit_random(&seed, 200), visits[300] = {0};
        for (uint32_t block = 0; block < walk_blocks(walk, count); block++) {
            uint32_t at = block + block / walk.stride * walk.stride * (walk.length - 1), step = 0;
            do
                visits[at]++;
            while (++step < walk.length && (at += walk.stride) < count);
        }
        for (uint32_t i = 0; i < COUNT_OF(visits); i++)
            assert_int_equal(visits[i], i < count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_could_change_a_result_is_not_free),
        cmocka_unit_test(only_fixed_integers_become_constants),
        cmocka_unit_test(a_walk_covers_each_block_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
