#include "common/unit.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "mapa/ptx/rewrite.h"

#define HEADER ".version 8.7\n.target sm_90\n.address_size 64\n"

static const char sample[] =
    ".version 8.7\n.target sm_90, debug\n.address_size 64\n"
    ".global .u32 spare, target = 5;\n"
    ".global .u64 pointer = generic(target);\n"
    ".global .attribute(.managed) .u32 managed;\n"
    ".extern .shared .align 4 .b8 dynamic[];\n"
    ".func (.param .b32 out) inner { .reg .b32 r; mov.u32 r, %nctaid.y; st.param.b32 [out], r; }\n"
    ".func outer() { .reg .b32 r; call (r), inner; st.shared.u32 [dynamic], r; }\n"
    ".func plain(.param .b32 a) { ret; }\n"
    ".entry other() { st.global.u32 [managed], 1; }\n"
    ".entry k(.param .u8 flag) .maxntid 64, 1, 1 {\n"
    ".reg .b32 r; .reg .b64 d; .reg .f32 f;\n"
    ".loc 1 2 3, function_name $L__name, inlined_at 1 1 1\n"
    "mov.u32 r, %ctaid.z; call outer, (); call plain, (r);\n"
    "ld.global.u64 d, [pointer]; mul.ftz.f32 f, f, f; add.rz.f32 f, f, f; st.f32 [d], f; }\n"
    ".file 1 \"app.cu\"\n.section .debug_str { $L__name: .b8 0 }\n";

static const char variables[] =
    HEADER ".global .align 4 .b8 counts[64] = {1};\n"
           ".global .align 4 .b8 table[8] = {1, 2};\n"
           ".const .align 4 .b8 weights[8] = {3};\n"
           ".func bump() { red.global.add.u32 [counts+8], 1; }\n"
           ".entry k(.param .u64 out) .maxntid 1024, 1, 1 .minnctapersm 1 {\n"
           ".reg .b32 r; .reg .b64 d; .reg .pred p; .shared .align 16 .b8 tile[16];\n"
           "ld.const.u32 r, [weights+4]; setp.eq.u32 p, r, 0; @!p ld.global.nc.u32 r, [table];\n"
           "mov.u64 d, counts; cp.async.ca.shared.global [tile], [d+16], 16, p;\n"
           "cvta.global.u64 d, counts+4; st.v2.u32 [d+-4], {r, r};\n"
           "L: @p ld.u32 r, [counts]; call bump; ld.param.u64 d, [out]; st.global.u32 [d], r; }\n";
static const char *const counts[] = {"counts"};

static char *rewrite_with(const char *text, struct rewrite_options options, struct error *error)
{
    struct ptx_module *module = ptx_parse(text, NULL);
    assert_non_null(module);
    char *rewritten = ptx_rewrite(module, "k", &options, error);
    ptx_module_destroy(module);
    return rewritten;
}

static char *rewrite(const char *text, struct error *error)
{
    return rewrite_with(text, (struct rewrite_options){0}, error);
}

static void only_what_the_kernel_uses_is_kept(void **state)
{
    (void)state;
    char *text = rewrite(sample, NULL);
    struct ptx_module *module = ptx_parse(text, NULL);
    assert_int_equal(module->variable_count, 3);
    assert_int_equal(ptx_find_variable(module, "target")->initial[0], 5);
    assert_int_equal(module->function_count, 4);
    assert_null(ptx_find_function(module, "other"));
    assert_false(module->debug);
    assert_null(strstr(text, ".loc"));
    assert_non_null(strstr(text, ".maxntid 64, 1, 1"));
    ptx_module_destroy(module);
    free(text);
}

static void the_box_reaches_every_reader(void **state)
{
    (void)state;
    char *text = rewrite(sample, NULL);
    struct ptx_module *module = ptx_parse(text, NULL);
    const struct ptx_variable *box = ptx_find_function(module, "k")->parameters[1];
    assert_true(box->offset == 4 && box->size == 24);
    assert_int_equal(ptx_find_function(module, "inner")->parameter_count, 6);
    assert_int_equal(ptx_find_function(module, "outer")->parameter_count, 6);
    assert_int_equal(ptx_find_function(module, "plain")->parameter_count, 1);
    assert_non_null(strstr(text, "ld.param.u32 %__rhac_ctaid_z, [__rhac_box+8];"));
    assert_non_null(strstr(text, "%ctaid.z;\n\tadd.u32 %__rhac_ctaid_z, %__rhac_ctaid_z, "));
    assert_non_null(strstr(text, "mov.u32 r, %__rhac_ctaid_z;"));
    assert_non_null(strstr(text, "ld.param.u32 %__rhac_nctaid_y, [__rhac_box+16];"));
    assert_non_null(strstr(text, "mov.u32 r, %__rhac_nctaid_y;"));
    ptx_module_destroy(module);
    free(text);
}

static void only_debug_builds_get_explicit_rounding(void **state)
{
    (void)state;
    char *text = rewrite(sample, NULL);
    assert_non_null(strstr(text, "mul.rn.ftz.f32 f, f, f; add.rz.f32 f"));
    free(text);
    text = rewrite(HEADER ".entry k { .reg .f32 f; mul.f32 f, f, f; }", NULL);
    assert_non_null(strstr(text, "mul.f32 f"));
    free(text);
}

static void assemble(char *text)
{
    assert_non_null(text);
    char path[] = "/tmp/rhac-rewrite-XXXXXX.ptx";
    int fd = mkstemps(path, 4);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
    char *command = xasprintf("\"${NVCC:-nvcc}\" -arch=sm_90 -cubin -o /dev/null %s", path);
    int status = system(command);
    unlink(path);
    assert_int_equal(status, 0);
    free(command);
    free(text);
}

static void the_output_assembles(void **state)
{
    (void)state;
    for (int check = 0; check < 2; check++) {
        assemble(rewrite_with(sample, (struct rewrite_options){.check = check}, NULL));
        assemble(rewrite_with(variables, (struct rewrite_options){counts, 1, check}, NULL));
    }
}

static void an_indirect_variable_is_only_loaded_as_an_address(void **state)
{
    (void)state;
    char *text = rewrite_with(variables, (struct rewrite_options){counts, 1}, NULL);
    struct ptx_module *module = ptx_parse(text, NULL);
    const struct ptx_variable *variable = ptx_find_variable(module, "counts");
    assert_true(variable->space == PTX_CONST && variable->size == 8 && !variable->initial_size);
    assert_int_equal(ptx_find_variable(module, "table")->space, PTX_GLOBAL);
    assert_non_null(strstr(text, ".visible .const .align 4 .b8 weights[8] = {3};"));
    int uses = 0;
    for (const char *at = strstr(text, ".func"); (at = strstr(at + 1, "counts")); uses++)
        assert_memory_equal(at - 4, "_, [counts];", 12);
    assert_int_equal(uses, 4);
    ptx_module_destroy(module);
    free(text);
}

static void impossible_options_are_refused(void **state)
{
    (void)state;
    struct error error;
    assert_null(rewrite_with(sample, (struct rewrite_options){counts, 1}, &error));
    assert_string_equal(error.text, "the PTX has no __device__ variable named counts");
    assert_null(
        rewrite_with(sample, (struct rewrite_options){(const char *[]){"target"}, 1}, &error));
    assert_string_equal(error.text, "uses pointer, whose initial value is the address of target");
    assert_null(rewrite_with(HEADER ".entry k { .reg .b64 d; discard.global.L2 [d], 128; }",
                             (struct rewrite_options){.check = true}, &error));
    assert_string_equal(error.text,
                        "has an access that cannot be checked (discard.global.L2) at PTX line 4");
}

static void what_would_see_the_split_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {HEADER ".entry k() { .reg .b64 d; mov.u64 d, %gridid; }",
         "uses %gridid, which a split would change, at PTX line 4"},
        {HEADER ".func f() { .reg .b32 r; mov.u32 r, %smid; }\n.entry k() { call f; }",
         "uses %smid, which a split would change, at PTX line 4"},
        {HEADER ".entry k() .reqnctapercluster 2 { ret; }",
         "uses thread block clusters (.reqnctapercluster)"},
        {HEADER ".entry k() { barrier.cluster.wait; }",
         "uses thread block clusters (barrier.cluster.wait) at PTX line 4"},
        {HEADER ".entry k() { .reg .b64 d; P: .callprototype _ (); call d, P; }",
         "makes an indirect call (a function pointer or a virtual function) at PTX line 4"},
        {HEADER ".global .attribute(.managed) .u32 m; .global .u64 p = generic(m);\n"
                ".entry k() { st.global.u64 [p], 0; }",
         "uses the __managed__ variable m: use cudaMallocManaged instead"},
        {HEADER ".entry k(.param .b8 a[32741]) { ret; }",
         "has 32741 bytes of parameters, and a split leaves room for 32740"},
        {".version 8.0 .target sm_90 .address_size 64 .entry k(.param .b8 a[4073]) { ret; }",
         "has 4073 bytes of parameters, and a split leaves room for 4072"},
        {HEADER ".func k() { ret; }", "the PTX has no kernel named k"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_null(rewrite(cases[i][0], &error));
        assert_string_equal(error.text, cases[i][1]);
    }
}

static void damaged_text_gives_a_module_or_a_reason(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char *text = xstrdup(sample);
        for (int i = 0; i < 2; i++) {
            size_t at = unit_random(&seed, sizeof sample - 1);
            text[at] = sample[unit_random(&seed, sizeof sample)];
        }
        struct error error = {0};
        struct rewrite_options options = {.check = round % 2};
        struct ptx_module *module = ptx_parse(text, &error);
        char *rewritten = module ? ptx_rewrite(module, "k", &options, &error) : NULL;
        assert_true(!rewritten != !error.text[0]);
        free(rewritten);
        ptx_module_destroy(module);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_the_kernel_uses_is_kept),
        cmocka_unit_test(the_box_reaches_every_reader),
        cmocka_unit_test(only_debug_builds_get_explicit_rounding),
        cmocka_unit_test(the_output_assembles),
        cmocka_unit_test(an_indirect_variable_is_only_loaded_as_an_address),
        cmocka_unit_test(impossible_options_are_refused),
        cmocka_unit_test(what_would_see_the_split_is_refused),
        cmocka_unit_test(damaged_text_gives_a_module_or_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
