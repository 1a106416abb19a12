#include "common/unit.h"

#include <stdlib.h>
#include <string.h>

#include "mapa/ptx/rewrite.h"

static const char units[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n"
    ".extern .func other();\n"
    ".extern .global .u32 shared_by_all[];\n"
    ".extern .shared .align 4 .b8 dynamic[];\n"
    ".global .u32 own[1] = {1};\n"
    ".weak .global .u32 chosen[1] = {1};\n"
    ".func helper() { st.global.u32 [own], 0; }\n"
    ".weak .func twin() { ret; }\n"
    ".weak .func yields()\n{\nret; }\n"
    ".visible .entry k() { .reg .f32 f;\n.loc 1 7 0\n"
    "call helper; call other; call twin; call yields; mul.f32 f, f, f;\n"
    "st.global.u32 [shared_by_all], 0; st.global.u32 [chosen], 0; }\n"
    ".file 1 \"a.cu\"\n.section .debug_str { $L__name: .b8 0 }\n"
    "// the second\n"
    ".version 8.7\n.target sm_90, debug\n.address_size 64\n"
    ".extern .shared .align 16 .b8 dynamic[];\n"
    ".visible .global .u32 shared_by_all[3], extra;\n"
    ".global .u32 own[1] = {2};\n"
    ".visible .global .u32 chosen[1] = {2};\n"
    ".func helper();\n"
    ".weak .func twin();\n"
    ".weak .func twin() { ret; ret; }\n"
    ".visible .func yields() { ret; ret; ret; }\n"
    ".visible .func other() { .reg .f32 g;\n.loc 1 9 0\ncall helper; mul.f32 g, g, g; }\n"
    ".func helper() { st.global.u32 [own], 0; }\n"
    ".file 1 \"b.cu\"\n";

static const struct ptx_function *callee(const struct ptx_function *function, size_t instruction)
{
    return function->instructions[instruction].operands[0].function;
}

static void names_lead_to_the_right_definitions(void **state)
{
    (void)state;
    struct ptx_module *module = ptx_parse(units, NULL);
    const struct ptx_function *k = ptx_find_kernel(module, "k", NULL), *other = callee(k, 1);
    assert_true(other->defined);
    assert_int_equal(callee(k, 0)->instructions[0].operands[0].items[0].variable->initial[0], 1);
    assert_int_equal(callee(other, 0)->instructions[0].operands[0].items[0].variable->initial[0],
                     2);
    assert_null(ptx_find_variable(module, "own"));
    assert_int_equal(callee(k, 2)->instruction_count, 1);
    assert_int_equal(callee(k, 3)->instruction_count, 3);
    assert_int_equal(ptx_find_variable(module, "chosen")->initial[0], 2);
    assert_int_equal(k->instructions[5].operands[0].items[0].variable->size, 12);
    assert_int_equal(ptx_find_variable(module, "dynamic$unit2")->align, 16);
    ptx_module_destroy(module);
}

static void each_unit_keeps_its_files_and_its_rounding(void **state)
{
    (void)state;
    struct ptx_module *module = ptx_parse(units, NULL);
    const struct ptx_function *k = ptx_find_kernel(module, "k", NULL);
    assert_int_equal(k->instructions[0].line, 16);
    assert_string_equal(ptx_locate(module, k->instructions).text, "a.cu:7");
    assert_string_equal(ptx_locate(module, callee(k, 1)->instructions).text, "b.cu:9");
    char *text = ptx_rewrite(module, "k", NULL, NULL);
    assert_non_null(strstr(text, ".version 8.7\n.target sm_90\n"));
    assert_non_null(strstr(text, "mul.f32 f"));
    assert_non_null(strstr(text, "mul.rn.f32 g"));
    free(text);
    ptx_module_destroy(module);
}

static void damaged_units_give_a_module_or_a_reason(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char text[sizeof units];
        memcpy(text, units, sizeof units);
        for (int i = 0; i < 2; i++) {
            size_t at = unit_random(&seed, sizeof units - 1);
            text[at] = units[unit_random(&seed, sizeof units)];
        }
        struct error error = {0};
        struct ptx_module *module = ptx_parse(text, &error);
        assert_true(!module != !error.text[0]);
        ptx_module_destroy(module);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lead_to_the_right_definitions),
        cmocka_unit_test(each_unit_keeps_its_files_and_its_rounding),
        cmocka_unit_test(damaged_units_give_a_module_or_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
