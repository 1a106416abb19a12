#include "common/unit.h"

#include <string.h>

#include "common/alloc.h"
#include "runtime/client/cub.h"

/* The symbols are CuPy 14's, and variants of them. */
#define CUB "_ZN3cub26CUB_300102_SM_750_900_12006detail6reduce"
#define GRID(types)                                    \
    CUB "18DeviceReduceKernelINS2_10policy_hubI" types \
        "EEEvT0_PT3_T1_NS0_13GridEvenShareISH_EET2_T4_"
#define TILE(types) \
    CUB "28DeviceReduceSingleTileKernelINS2_10policy_hubI" types "EEEvT0_T1_T2_T3_T4_T6_"
#define PLUS "N4cuda3std3__44plusIvEEE10Policy1000E"

static void assert_sizes(const char *symbol, int input, int output, int count)
{
    char *model = cub_model(symbol);
    char *parts[] = {xasprintf("ld.global.u%d ", 8 * input),
                     xasprintf("st.global.u%d ", 8 * output), xasprintf(".u%d count", 8 * count),
                     xasprintf(".entry %s(", symbol)};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_true(model && strstr(model, parts[i]));
        free(parts[i]);
    }
    free(model);
}

static void the_model_has_the_sizes_of_the_symbols_types(void **state)
{
    (void)state;
    assert_sizes(GRID("dj" PLUS "PdjS9_dNS7_8identity"), 8, 8, 4);
    assert_sizes(GRID("ly" PLUS "PKsyS9_lNS7_8identity"), 2, 8, 8);
    assert_sizes(GRID("bjN4cuda3__47maximumIvEEE10Policy1000EPbjS8_bNS5_3std3__48identity"), 1, 1,
                 4);
    assert_sizes(TILE("fj" PLUS "PfSC_iS9_ffNS7_8identity"), 4, 4, 4);
    assert_sizes(TILE("ly" PLUS "PhPlyS9_llNS7_8identity"), 1, 8, 8);
}

static void a_type_that_may_reach_other_memory_gets_none(void **state)
{
    (void)state;
    static const char *const symbols[] = {
        GRID("dj" PLUS "PdjS9_d8identity"),
        GRID("dj" PLUS "PdjS9_dN4mine8identity"),
        GRID("dj" PLUS "PPdjS9_dNS7_8identity"),
        GRID("dj" PLUS "6lookupjS9_dNS7_8identity"),
        GRID("dj16nan_handling_maxE10Policy1000EPdjS5_dN4cuda3std3__48identity"),
        GRID("djN4mine4plusIvEEE10Policy1000EPdjS9_dNS7_8identity"),
        TILE("fj" PLUS "Pf7scatteriS9_ffNS7_8identity"),
        TILE("fj" PLUS "PfSC_iS9_ffNS7_8identity") "Pv",
        "_Z18DeviceReduceKernelPdS_j",
    };
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        assert_null(cub_model(symbols[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_model_has_the_sizes_of_the_symbols_types),
        cmocka_unit_test(a_type_that_may_reach_other_memory_gets_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
