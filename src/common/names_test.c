#include "common/unit.h"

#include "common/alloc.h"
#include "common/names.h"

#define KOKKOS(loop, functor)                                                              \
    "void Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::" loop "<" functor \
    ", Kokkos::RangePolicy<Kokkos::Cuda>, Kokkos::Cuda> >(int)"

static void names_are_what_the_user_wrote(void **state)
{
    (void)state;
    static const char *const names[][2] = {
        {"sweep(float const*, float*, int)", "sweep"},
        {"in_c", "in_c"},
        {"void physics::axpy<double>(double, double const*, double*, int)",
         "physics::axpy<double>"},
        {"(anonymous namespace)::step(float*)", "step"},
        {"void fe::dot<fe::Vector<double, int, int>, fe::Vector<double, int, int> >(int)",
         "fe::dot<...>"},
        {"void app::for_all<advect(grid<2>&, int)::{lambda(int, int)#12}>(int)",
         "advect lambda#12"},
        {KOKKOS("ParallelFor", "main::{lambda(int)#2}"), "main lambda#2"},
        {KOKKOS("ParallelFor",
                "app::Mesh<3>::smooth(Kokkos::View<double*>) const::{lambda(int)#1}"),
         "app::Mesh"},
        {KOKKOS("ParallelReduce", "Kokkos::Impl::Combined<total(Kokkos::View<double*>)::{lambda("
                                  "int, double&)#1}, void>"),
         "total lambda#1"},
        {KOKKOS("ParallelFor", "lj::Force<true>"), "lj::Force"},
        {KOKKOS("ParallelFor", "Kokkos::Impl::ViewCopy<Kokkos::View<double*, 0u> >"),
         "Kokkos::ViewCopy"},
        {"void cub::CUB_300_SM_900::detail::reduce::DeviceReduceKernel<unsigned int, float>(int)",
         "cub::DeviceReduceKernel"},
        {"Kokkos::Impl::(anonymous namespace)::query(int*)", "Kokkos::query"},
        {"(kernels loaded in other ways)", "(kernels loaded in other ways)"},
        {"a_name_that_is_much_too_long_for_any_tabl\xc3\xa9_of_kernels(int)",
         "a_name_that_is_much_too_long_for_any_tabl..."},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct short_name name = short_name(names[i][0]);
        assert_string_equal(name.text, names[i][1]);
    }
}

static void names_that_would_be_alike_are_told_apart(void **state)
{
    (void)state;
    static const char *const names[][2] = {
        {KOKKOS("ParallelFor", "main::{lambda(long)#1}"), "main lambda#1 (long)"},
        {KOKKOS("ParallelReduce", "main::{lambda(long, double&)#1}"),
         "main lambda#1 (ParallelReduce)"},
        {KOKKOS("ParallelFor", "main::{lambda(int, int)#1}"), "main lambda#1 (int)"},
        {"fill(float*)", "fill (float)"},
        {"fill(float*, unsigned int)", "fill (unsigned)"},
        {"void cub::each<thrust::__fill::functor>(int)", "cub::each (fill)"},
        {"void cub::each<thrust::__uninitialized_copy_n::functor>(int)",
         "cub::each (uninitialized_c...)"},
        {"a_name_that_is_much_too_long_for_any_table_of_kernels(int)",
         "a_name_that_is_much_too_long_for_an... (int)"},
        {"a_name_that_is_much_too_long_for_any_table_of_kernels(long)",
         "a_name_that_is_much_too_long_for_a... (long)"},
        {"twice(int)", "twice"},
        {"twice(int)", "twice"},
    };
    const char *full[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        full[i] = names[i][0];
    struct short_name *shortened = short_names(full, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(shortened[i].text, names[i][1]);
    free(shortened);
}

/* The sanitizers watch the end of each copy. */
static void a_name_may_end_anywhere(void **state)
{
    (void)state;
    static const char name[] = KOKKOS("ParallelFor", "(anonymous namespace)::f(int)::{lambda()#1}");
    for (int length = 0; length < (int)sizeof name; length++) {
        char *start = xasprintf("%.*s", length, name);
        struct short_name *shortened = short_names((const char *[]){start, name}, 2);
        assert_true(!length || shortened->text[0]);
        free(shortened);
        free(start);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_what_the_user_wrote),
        cmocka_unit_test(names_that_would_be_alike_are_told_apart),
        cmocka_unit_test(a_name_may_end_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
