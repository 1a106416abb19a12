#include "cmd/report/limits.h"

#include "common/advice.h"

static const struct {
    const char *cause, *before_kernel, *advice;
} table[LIMITS] = {
    [LIMIT_TRANSFERS] = {"transfers", ", most for ",
                         "do more work for each byte moved, or index arrays alike in all kernels; "
                         "rhac mapa shows which accesses may move a whole array"},
    [LIMIT_WHOLE_KERNELS] = {"work that stays on one GPU", ", above all ",
                             "take calls to libraries and graphs out of the step"},
    [LIMIT_SMALL_LAUNCHES] = {"launches too small for so many GPUs", ", above all ",
                              "solve a larger problem, or join short kernels into one"},
    [LIMIT_HOST] = {"the host's code and copies within the step", "",
                    "keep the data on the GPU, and read results less often"},
    [LIMIT_SHORT_RUN] = {"the time to start up and to spread the data", "",
                         "run more steps in each job"},
    [LIMIT_NO_STEP] = {"short launches outside any repeating step", "",
                       "make the same CUDA calls in each step, or run more steps"},
};

struct words limit_cause(const struct stored *report, struct stored_limit limit)
{
    if (limit.kernel < 0 || !*table[limit.kind].before_kernel)
        return words("%s", table[limit.kind].cause);
    return words("%s%s%s", table[limit.kind].cause, table[limit.kind].before_kernel,
                 report->kernels.at[limit.kernel].label.text);
}

char *limit_advice(const struct stored *report, struct stored_limit limit)
{
    const struct stored_kernel *kernel = limit.kind == LIMIT_WHOLE_KERNELS && limit.kernel >= 0
                                             ? &report->kernels.at[limit.kernel]
                                             : NULL;
    if (!kernel)
        return xstrdup(table[limit.kind].advice);
    /* A launch that was never offloaded has a reason of its own only if that lies in its code. */
    struct advice advice =
        reason_is_own(kernel->reason) ? advice_for(kernel->reason) : (struct advice){0};
    if (!advice.text)
        return xstrdup("launch it with many blocks, and see what rhac mapa says of it");
    return xasprintf("%s (why: %.*s)", advice.text, (int)advice.cause_length, kernel->reason);
}
