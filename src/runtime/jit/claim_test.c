#include "runtime/jit/claim.h"

#include <stdio.h>
#include <unistd.h>

#include "common/unit.h"

/* Other runs of this test may be under way. */
static const char *own_ptx(char *text, size_t size, int number)
{
    snprintf(text, size, "// %d %d", (int)getpid(), number);
    return text;
}

static void one_rank_compiles_and_the_others_then_go_on_together(void **state)
{
    char text[64];
    const char *ptx = own_ptx(text, sizeof text, 1);
    struct claimant first = {0}, second = {0}, third = {0};
    int claim, other;
    (void)state;
    assert_true(claim_try(&first, ptx, 1, &claim));
    assert_true(claim >= 0);
    assert_false(claim_try(&second, ptx, 1, &other));
    assert_false(claim_try(&third, ptx, 2, &other));
    close(claim);
    assert_true(claim_try(&second, ptx, 3, &other));
    assert_int_equal(other, NO_CLAIM);
    assert_true(claim_try(&third, ptx, 3, &other));
}

static void another_kernel_is_free_and_nobody_waits_for_ever(void **state)
{
    char text[64], other_text[64];
    const char *ptx = own_ptx(text, sizeof text, 2);
    struct claimant first = {0}, second = {0};
    int claim, other;
    (void)state;
    assert_true(claim_try(&first, ptx, 1, &claim));
    assert_true(claim_try(&(struct claimant){0}, own_ptx(other_text, sizeof text, 3), 1, &other));
    close(other);
    assert_false(claim_try(&second, ptx, 1, &other));
    assert_true(claim_try(&second, ptx, 100, &other));
    assert_int_equal(other, NO_CLAIM);
    close(claim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_rank_compiles_and_the_others_then_go_on_together),
        cmocka_unit_test(another_kernel_is_free_and_nobody_waits_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
