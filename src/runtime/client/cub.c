#include "runtime/client/cub.h"

#include <regex.h>
#include <stdbool.h>
#include <string.h>

#include "common/alloc.h"

/* Parts of CUB 3's symbols, in the Itanium ABI. An EARLIER part repeats a type or a namespace. */
#define NUMBER "[abcdfhijlmstxy]"
#define EARLIER "S[0-9A-Z]_"
#define LIBCUDACXX "N(4cuda(3std)?3__[0-9]|" EARLIER "(3std3__[0-9])?)"
#define OPERATOR LIBCUDACXX "(4plus|10multiplies|7minimum|7maximum)I(v|" NUMBER ")EE"
#define CUB "^_ZN3cub[0-9]+CUB_[0-9]+_SM(_[0-9]+)+6detail6reduce"
#define POLICY "INS2_10policy_hubI" NUMBER "[ijlmxy]" OPERATOR "E10Policy1000E"
#define INPUT "PK?(" NUMBER ")"
#define COUNT "([ijlmxy])"
#define IDENTITY LIBCUDACXX "(8|10__)identityEEEv"

/* The group with the input's type. Those after it differ between the kernels. */
enum { GROUP_INPUT = 7, GROUPS = GROUP_INPUT + 4 };

/* Each pattern ends with the kernel's parameters, which start with input, output and count. */
static const struct form {
    const char *pattern;
    int output, count; /* the groups with their types. Without one, the output's is the input's. */
} forms[] = {
    {CUB "18DeviceReduceKernel" POLICY INPUT COUNT EARLIER "(" NUMBER ")" IDENTITY
         "T0_PT3_T1_NS0_13GridEvenShareI" EARLIER "EET2_T4_$",
     GROUP_INPUT + 2, GROUP_INPUT + 1},
    {CUB "28DeviceReduceSingleTileKernel" POLICY INPUT "(P(" NUMBER ")|" EARLIER
         ")" COUNT EARLIER NUMBER NUMBER IDENTITY "T0_T1_T2_T3_T4_T6_$",
     GROUP_INPUT + 2, GROUP_INPUT + 3},
};

/* The grid reads `count` elements, and each block writes one result. */
#define MODEL                                                                            \
    ".version 7.0\n.target sm_50\n.address_size 64\n"                                    \
    ".visible .entry %s(.param .u64 in, .param .u64 out, .param .u%d count) {\n"         \
    ".reg .pred done; .reg .u32 block, blocks, thread, threads;\n"                       \
    ".reg .u64 input, output, at, end, stride, address, value;\n"                        \
    "ld.param.u64 input, [in]; ld.param.u64 output, [out]; ld.param.u%d end, [count];\n" \
    "mov.u32 block, %%ctaid.x; mov.u32 blocks, %%nctaid.x;\n"                            \
    "mov.u32 thread, %%tid.x; mov.u32 threads, %%ntid.x;\n"                              \
    "cvt.u64.u32 at, thread; mad.wide.u32 at, block, threads, at;\n"                     \
    "mul.wide.u32 stride, blocks, threads; mov.u64 value, 0;\n"                          \
    "next: setp.ge.u64 done, at, end; @done bra last;\n"                                 \
    "mad.lo.u64 address, at, %d, input; ld.global.u%d value, [address];\n"               \
    "add.u64 at, at, stride; bra next;\n"                                                \
    "last: setp.ne.u32 done, thread, 0; @done ret;\n"                                    \
    "mad.wide.u32 address, block, %d, output; st.global.u%d [address], value; ret;\n}\n"

static int size_of(const char *symbol, regmatch_t group)
{
    char type = symbol[group.rm_so];
    return strchr("abch", type) ? 1 : strchr("st", type) ? 2 : strchr("fij", type) ? 4 : 8;
}

static char *model_in_form(const struct form *form, const char *symbol)
{
    regex_t pattern;
    regmatch_t groups[GROUPS];
    if (regcomp(&pattern, form->pattern, REG_EXTENDED) != 0)
        return NULL;
    bool matches = regexec(&pattern, symbol, GROUPS, groups, 0) == 0;
    regfree(&pattern);
    if (!matches)
        return NULL;
    int input = size_of(symbol, groups[GROUP_INPUT]), count = size_of(symbol, groups[form->count]);
    int output = groups[form->output].rm_so < 0 ? input : size_of(symbol, groups[form->output]);
    return xasprintf(MODEL, symbol, 8 * count, 8 * count, input, 8 * input, output, 8 * output);
}

char *cub_model(const char *symbol)
{
    char *model = NULL;
    for (size_t i = 0; i < COUNT_OF(forms) && !model && strstr(symbol, "DeviceReduce"); i++)
        model = model_in_form(&forms[i], symbol);
    return model;
}
