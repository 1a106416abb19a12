/* The samples are built from sample.cu by nvcc; local.am says how. */
#include "common/unit.h"

#include <stdio.h>
#include <string.h>

#include "mapa/fatbin/binary.h"
#include "mapa/fatbin/container.h"

static const char *path_of(const char *sample)
{
    static char path[4096];
    const char *build = getenv("RHAC_TEST_BUILDDIR");
    snprintf(path, sizeof path, "%s/t/bin/fatbin-%s", build ? build : ".", sample);
    return path;
}

struct image {
    _Alignas(8) char bytes[1 << 14];
    size_t size;
};

static struct image load(const char *sample)
{
    struct image image = {0};
    FILE *file = fopen(path_of(sample), "rb");
    assert_non_null(file);
    image.size = fread(image.bytes, 1, sizeof image.bytes, file);
    fclose(file);
    assert_in_range(image.size, 1, sizeof image.bytes - 1);
    return image;
}

static void expect_ptx(const void *image, unsigned arch, enum ptx_packing packing,
                       const char *target)
{
    struct packed_ptx ptx;
    assert_int_equal(fatbin_find_ptx(image, arch, &ptx, NULL), 0);
    assert_int_equal(ptx.packing, packing);
    char *text = fatbin_unpack(&ptx, NULL);
    assert_non_null(strstr(text, target));
    assert_non_null(strstr(text, ".entry sample("));
    free(text);
    free((void *)ptx.data);
}

static void expect_error(const void *image, unsigned arch, const char *expected)
{
    struct packed_ptx ptx;
    struct error error;
    assert_int_equal(fatbin_find_ptx(image, arch, &ptx, &error), -1);
    assert_string_equal(error.text, expected);
}

static void the_newest_ptx_that_runs_is_picked(void **state)
{
    (void)state;
    struct image image = load("many");
    expect_ptx(image.bytes, 89, PTX_ZSTD, ".target sm_80\n");
    expect_ptx(image.bytes, 90, PTX_ZSTD, ".target sm_90a\n");
    expect_ptx(image.bytes, 103, PTX_ZSTD, ".target sm_100f\n");
    expect_ptx(image.bytes, 120, PTX_ZSTD, ".target sm_90\n");
    expect_error(image.bytes, 75,
                 "no PTX in the binary: add -gencode arch=compute_75,code=compute_75");
}

static void every_packing_is_read(void **state)
{
    (void)state;
    struct image lz4 = load("lz4"), plain = load("plain"), text = load("text");
    expect_ptx(lz4.bytes, 90, PTX_LZ4, ".target sm_90\n");
    expect_ptx(plain.bytes, 90, PTX_PLAIN, ".target sm_90\n");
    expect_ptx(text.bytes, 90, PTX_PLAIN, ".target sm_90\n");
    expect_error("\177ELF", 90,
                 "no PTX in the binary: add -gencode arch=compute_90,code=compute_90");
    expect_error("x", 90, "the module is not a fat binary, a cubin or PTX");
}

static void wrappers_lead_to_their_parts(void **state)
{
    (void)state;
    struct image linked = load("machine"), part = load("lz4");
    struct fatbin_wrapper wrapper = {FATBIN_WRAPPER_MAGIC, 1, part.bytes};
    expect_ptx(&wrapper, 90, PTX_LZ4, ".target sm_90\n");
    struct image plain = load("plain"), many = load("many");
    const void *parts[] = {linked.bytes, part.bytes, plain.bytes, many.bytes, NULL};
    wrapper = (struct fatbin_wrapper){FATBIN_WRAPPER_MAGIC, 2, linked.bytes, parts};
    expect_ptx(&wrapper, 90, PTX_PARTS, ".target sm_90\n");
    expect_ptx(&wrapper, 90, PTX_PARTS, ".target sm_90a\n");
    parts[3] = "not a container at all";
    expect_error(&wrapper, 90, "damaged fat binary: it has no header");
}

static void damage_never_leads_outside(void **state)
{
    (void)state;
    struct image image = load("many");
    struct packed_ptx ptx;
    uint64_t size;
    for (size_t room = 0; room < image.size; room++)
        assert_int_equal(fatbin_search(image.bytes, room, 90, &ptx, &size, NULL), -1);
    for (size_t at = 0; at < image.size; at++) {
        image.bytes[at] ^= 0x40;
        if (fatbin_search(image.bytes, image.size, 90, &ptx, &size, NULL) == 0 && ptx.data) {
            assert_in_range((const char *)ptx.data - image.bytes + ptx.size, 0, image.size);
            free(fatbin_unpack(&ptx, NULL));
        }
        image.bytes[at] ^= 0x40;
    }
    struct error error;
    assert_null(fatbin_unpack(&(struct packed_ptx){"junk", 4, 100, PTX_ZSTD}, &error));
    assert_string_equal(error.text, "damaged fat binary: its PTX cannot be decompressed");
}

static void a_module_file_is_checked_against_its_size(void **state)
{
    (void)state;
    struct image image = load("many");
    struct error error;
    assert_int_equal(fatbin_check_file(image.bytes, image.size, &error), 0);
    assert_int_equal(fatbin_check_file(image.bytes, image.size - 1, &error), -1);
    assert_string_equal(error.text, "damaged fat binary: it is cut short");
    assert_int_equal(fatbin_check_file("", 0, &error), -1);
    assert_string_equal(error.text, "the file is empty");
    struct fatbin_wrapper wrapper = {FATBIN_WRAPPER_MAGIC, 1};
    assert_int_equal(fatbin_check_file(&wrapper, sizeof wrapper, &error), -1);
}

static void files_of_each_kind_are_read(void **state)
{
    (void)state;
    static const char *const samples[] = {"many", "text", "object", "relocatable"};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct binary binary;
        assert_int_equal(binary_read(path_of(samples[i]), 0, &binary, NULL), 0);
        assert_int_equal(binary.modules.count, 1);
        char *text = fatbin_unpack(binary.modules.at, NULL);
        assert_non_null(strstr(text, ".entry sample("));
        free(text);
        binary_release(&binary);
    }
}

static void other_files_get_a_reason(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {path_of("machine"),
         ": no PTX in the binary: add -gencode arch=compute_90,code=compute_90"},
        {"/proc/self/exe", "/proc/self/exe: no PTX in the binary"},
        {"/", "/: not a regular file"},
        {"/no/such/file", "/no/such/file: No such file or directory"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct binary binary;
        struct error error;
        assert_int_equal(binary_read(cases[i][0], 90, &binary, &error), -1);
        assert_non_null(strstr(error.text, cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_ptx_that_runs_is_picked),
        cmocka_unit_test(every_packing_is_read),
        cmocka_unit_test(wrappers_lead_to_their_parts),
        cmocka_unit_test(damage_never_leads_outside),
        cmocka_unit_test(a_module_file_is_checked_against_its_size),
        cmocka_unit_test(files_of_each_kind_are_read),
        cmocka_unit_test(other_files_get_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
