/* Exact footprints of the workloads, and of PTX that a compiler would seldom write. */
#include <string.h>

#include "mapa/analysis/testing.h"

/* The pointer arguments. */
#define P0 0x300000000000
#define P1 0x310000000000
#define P2 0x320000000000
#define P3 0x330000000000
#define P4 0x340000000000

static struct footprint footprint;

static struct touch reads(uint64_t start, uint64_t length)
{
    return (struct touch){region_span(start, length), TOUCH_READ};
}

static struct touch writes(uint64_t start, uint64_t length)
{
    return (struct touch){region_span(start, length), TOUCH_WRITE};
}

static struct touch reads_anywhere(uint64_t pointer)
{
    return (struct touch){region_span(pointer, 1), TOUCH_READ, true};
}

static struct profile *workload(const char *name, const char *kernel)
{
    struct ptx_module *module = load_module(name);
    struct profile *profile = profile_of(module, kernel);
    ptx_module_destroy(module);
    return profile;
}

/* For `count` blocks from `first` along one axis. */
static void evaluate(const struct profile *profile, const struct launch *launch, int axis,
                     uint32_t first, uint32_t count)
{
    struct error error;
    struct box box = {.count = {launch->grid[0], launch->grid[1], launch->grid[2]}};
    box.first[axis] = first;
    box.count[axis] = count;
    if (footprint_evaluate(profile, launch, &box, &footprint, &error) < 0)
        fail_msg("%s\n", error.text);
}

static void jacobi_has_one_halo_row_each_side(void **state)
{
    (void)state;
    const uint64_t row = 4000, arguments[] = {P0, P1, 1000};
    struct launch launch = {{32, 125, 1}, {32, 8, 1}, 0, sizeof arguments, arguments};
    struct profile *profile = workload("jacobi", "_Z5sweepPKfPfi");
    size_t count;
    const struct profile_parameter *parameters = profile_parameters(profile, &count);
    assert_int_equal(count, 3);
    assert_memory_equal(parameters, ((struct profile_parameter[]){{0, 8}, {8, 8}, {16, 4}}), 24);

    evaluate(profile, &launch, 1, 10, 10);
    assert_touches(&footprint, reads(P0 + 79 * row + 4, 82 * row - 8),
                   writes(P1 + 80 * row + 4, 80 * row - 8));
    evaluate(profile, &launch, 1, 0, 125);
    assert_touches(&footprint, reads(P0 + 4, 1000 * row - 8), writes(P1 + row + 4, 998 * row - 8));
    evaluate(profile, &launch, 0, 4, 4);
    assert_touches(&footprint, {{P0 + 512, 512, row, 1000}, TOUCH_READ},
                   {{P0 + row + 508, 520, row, 998}, TOUCH_READ},
                   {{P1 + row + 512, 512, row, 998}, TOUCH_WRITE});
    profile_destroy(profile);
}

static void gemm_has_its_rows_and_all_of_b(void **state)
{
    (void)state;
    const uint64_t row = 400, arguments[] = {P0, P1, P2, 100};
    struct launch launch = {{7, 7, 1}, {16, 16, 1}, 0, sizeof arguments, arguments};
    struct profile *profile = workload("gemm", "_Z8multiplyPKfS0_Pfi");
    evaluate(profile, &launch, 1, 5, 2);
    assert_touches(&footprint, reads(P0 + 80 * row, 20 * row), reads(P1, 100 * row),
                   writes(P2 + 80 * row, 20 * row));
    evaluate(profile, &launch, 0, 5, 2);
    assert_touches(&footprint, reads(P0, 100 * row), {{P1 + 320, 80, row, 100}, TOUCH_READ},
                   {{P2 + 320, 80, row, 100}, TOUCH_WRITE});
    profile_destroy(profile);
}

static void nbody_has_its_bodies_and_all_positions(void **state)
{
    (void)state;
    struct profile *profile = workload("nbody", "_Z7advancePK6float4PS_S2_i");
    for (uint64_t n = 1000; n < 1004; n++) {
        const uint64_t arguments[] = {P0, P1, P2, n}, first = 6 * 128;
        struct launch launch = {{8, 1, 1}, {128, 1, 1}, 0, sizeof arguments, arguments};
        evaluate(profile, &launch, 0, 6, 2);
        assert_touches(&footprint, reads(P0, 16 * n), writes(P1 + 16 * first, 16 * (n - first)),
                       writes(P2 + 16 * first, 16 * (n - first)));
        /* A pair of bodies takes about 15 instructions. */
        assert_in_range(footprint.work / (256.0 * (double)n), 10, 25);
    }
    profile_destroy(profile);
}

static void triad_is_strided_and_stops_at_the_end(void **state)
{
    (void)state;
    const uint64_t block = 2048, grid = 1056 * block, arguments[] = {P0, P1, P1, 1000000};
    struct launch launch = {{1056, 1, 1}, {256, 1, 1}, 0, sizeof arguments, arguments};
    struct profile *profile = workload("triad", "_Z5triadPdPKdS1_m");
    evaluate(profile, &launch, 0, 100, 300);
    assert_touches(&footprint, {{P0 + 100 * block, 300 * block, grid, 4}, TOUCH_WRITE},
                   {{P1 + 100 * block, 300 * block, grid, 4}, TOUCH_READ});
    const uint64_t last = 3 * grid + 700 * block;
    evaluate(profile, &launch, 0, 700, 300);
    assert_touches(&footprint, {{P0 + 700 * block, 300 * block, grid, 3}, TOUCH_WRITE},
                   {{P1 + 700 * block, 300 * block, grid, 3}, TOUCH_READ},
                   writes(P0 + last, 8000000 - last), reads(P1 + last, 8000000 - last));
    profile_destroy(profile);
}

static void spmv_reads_anywhere_in_three_arrays(void **state)
{
    (void)state;
    const uint64_t arguments[] = {P0, P1, P2, P3, P4, 10000};
    struct launch launch = {{40, 1, 1}, {256, 1, 1}, 0, sizeof arguments, arguments};
    struct profile *profile = workload("spmv", "_Z8multiplyPKiS0_PKjS2_Pji");
    evaluate(profile, &launch, 0, 10, 10);
    assert_touches(&footprint, reads(P0 + 10240, 10244), reads_anywhere(P1), reads_anywhere(P2),
                   reads_anywhere(P3), writes(P4 + 10240, 10240));
    profile_destroy(profile);
}

static void a_flattened_cube_has_one_halo_plane_each_side(void **state)
{
    (void)state;
    const uint64_t plane = 4 * 64 * 64, arguments[] = {P0, P1, 64ull << 32};
    struct launch launch = {{1024, 1, 1}, {256, 1, 1}, 0, sizeof arguments, arguments};
    struct profile *profile = workload("samples", "clamped_cube");
    evaluate(profile, &launch, 0, 256, 256);
    assert_touches(&footprint, reads(P0 + 15 * plane, 18 * plane),
                   writes(P1 + 16 * plane, 16 * plane));
    evaluate(profile, &launch, 0, 0, 256);
    assert_touches(&footprint, reads(P0, 17 * plane), writes(P1, 16 * plane));
    profile_destroy(profile);
}

/* The body finds a pointer in %a and the block's index in %b. */
static struct profile *from_body(const char *before, const char *body)
{
    char *text = xasprintf(".version 8.0\n.target sm_90\n.address_size 64\n%s\n"
                           ".entry k(.param .u64 p) {\n"
                           ".reg .b64 %%a, %%d<4>; .reg .b32 %%b, %%r<4>; .reg .pred %%p<4>;\n"
                           "ld.param.u64 %%a, [p]; mov.u32 %%b, %%ctaid.x;\n%s\nret; }\n",
                           before, body);
    struct ptx_module *module = parse_or_fail(text);
    struct profile *profile = profile_of(module, "k");
    ptx_module_destroy(module);
    free(text);
    return profile;
}

static void evaluate_block(struct profile *profile, uint32_t block)
{
    const uint64_t pointer = P0;
    evaluate(profile, &(struct launch){{8, 1, 1}, {1, 1, 1}, 0, 8, &pointer}, 0, block, 1);
    profile_destroy(profile);
}

static void dead_loads_and_stores_count(void **state)
{
    (void)state;
    evaluate_block(from_body(".func f(.reg .b64 %q) { .reg .b32 %v; ld.u32 %v, [%q+200]; ret; }",
                             "ld.global.u32 %r0, [%a]; call f, (%a);"
                             "ld.global.u32 %r1, [%a+100]; st.global.u32 [%a+100], %r1;"),
                   0);
    assert_touches(&footprint, reads(P0, 4), writes(P0 + 100, 4), reads(P0 + 200, 4));
}

static void predicates_and_jump_tables_guard(void **state)
{
    (void)state;
    static const char body[] = "setp.eq.u32 %p0, %b, 1; @!%p0 st.global.u8 [%a+100], 0;"
                               "T: .branchtargets A, B, A, C; brx.idx %b, T;"
                               "A: st.global.u8 [%a], 0; ret;"
                               "B: st.global.u8 [%a+10], 0;"
                               "C: st.global.u8 [%a+20], 0;";
    evaluate_block(from_body("", body), 1);
    assert_touches(&footprint, writes(P0 + 10, 1), writes(P0 + 20, 1));
    evaluate_block(from_body("", body), 2);
    assert_touches(&footprint, writes(P0, 1), writes(P0 + 100, 1));
    evaluate_block(from_body("", body), 3);
    assert_touches(&footprint, writes(P0 + 20, 1), writes(P0 + 100, 1));
}

static void generic_addresses_of_private_memory_are_left_out(void **state)
{
    (void)state;
    evaluate_block(from_body(".shared .align 4 .b8 s[64];",
                             ".local .align 4 .b8 l[16]; mov.u64 %d0, s; mov.u64 %d1, l;"
                             "cvta.shared.u64 %d0, %d0; cvta.local.u64 %d1, %d1;"
                             "setp.eq.u32 %p0, %b, 1; selp.b64 %d2, %d0, %d1, %p0;"
                             "st.volatile.u32 [%d2+4], 1; atom.add.u32 %r0, [%d0], 1;"
                             "st.u32 [%a], %r0;"),
                   0);
    assert_touches(&footprint, writes(P0, 4));
}

static void a_pointer_that_moves_irregularly_stays_in_its_allocation(void **state)
{
    (void)state;
    evaluate_block(from_body("", "L: ld.global.u32 %r0, [%a]; mad.wide.u32 %a, %r0, 4, %a;"
                                 "setp.ne.u32 %p0, %r0, 0; @%p0 bra L;"),
                   0);
    assert_touches(&footprint, reads_anywhere(P0));
}

static void odd_kernels_stay_home(void **state)
{
    (void)state;
    static const char shared[] = ".shared .b8 s[64];", table[] = ".global .b8 $str[2] = {1, 2};";
    static const char *const kernels[][3] = {
        {"",
         "setp.eq.u32 %p0, %b, 1; @%p0 bra B; A: add.u32 %b, %b, 1;"
         "B: setp.lt.u32 %p0, %b, 9; @%p0 bra A;",
         "has a loop with several entries at PTX line 8"},
        {"", "st.global.u32 [4096], 1;", "uses an address that comes from no pointer argument"},
        {"", "ld.acquire.gpu.global.u32 %r0, [%a];", "has a volatile or ordered access"},
        {"", "red.add.u32 [%a], 1;", "has an atomic operation on global memory"},
        {"", "mov.u32 %r0, %smid; st.u32 [%a], %r0;", "asks which multiprocessor"},
        {shared,
         "cvta.shared.u64 %d0, s; setp.eq.u32 %p0, %b, 1; selp.b64 %d0, %d0, %a, %p0;"
         "st.u32 [%d0], 1;",
         "uses a pointer that may be to global memory or to another kind"},
        {shared,
         "cvta.shared.u64 %d0, s; sub.u64 %d1, %a, %d0; add.u64 %d0, %d0, %d1;"
         "st.u32 [%d0], 1;",
         "uses a pointer that may be to global memory or to another kind"},
        {table, "mov.u64 %d0, $str; st.global.u8 [%d0], 1;", "uses a pointer that may be"},
        {table, "cvta.global.u64 %d0, $str; st.u64 [%a], %d0;", "stores the address of a string"},
    };
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        struct profile *profile = from_body(kernels[i][0], kernels[i][1]);
        const char *reason = profile_reason(profile);
        if (!reason || strncmp(reason, kernels[i][2], strlen(kernels[i][2])) != 0)
            fail_msg("kernel %zu: %s\n", i, reason ? reason : "no reason");
        profile_destroy(profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jacobi_has_one_halo_row_each_side),
        cmocka_unit_test(gemm_has_its_rows_and_all_of_b),
        cmocka_unit_test(nbody_has_its_bodies_and_all_positions),
        cmocka_unit_test(triad_is_strided_and_stops_at_the_end),
        cmocka_unit_test(spmv_reads_anywhere_in_three_arrays),
        cmocka_unit_test(a_flattened_cube_has_one_halo_plane_each_side),
        cmocka_unit_test(dead_loads_and_stores_count),
        cmocka_unit_test(predicates_and_jump_tables_guard),
        cmocka_unit_test(generic_addresses_of_private_memory_are_left_out),
        cmocka_unit_test(a_pointer_that_moves_irregularly_stays_in_its_allocation),
        cmocka_unit_test(odd_kernels_stay_home),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
