/*
 * MOCK lists the quirks of the mock driver and of the stand-in for NCCL. A quirk is written as NAME
 * for all ranks, or as NAME@RANK. The user's program, which is no rank, has only those that are
 * written as NAME@program.
 */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline bool has(const char *quirk)
{
    const char *rank = getenv("PMIX_RANK"), *mock = getenv("MOCK");
    char list[256], all[64], one[64];
    if (!mock)
        return false;
    snprintf(list, sizeof list, " %s ", mock);
    snprintf(all, sizeof all, " %s ", quirk);
    snprintf(one, sizeof one, " %s@%s ", quirk, rank ? rank : "program");
    return (rank && strstr(list, all)) || strstr(list, one);
}

/* Leaves the file NAME.RANK, for the test to wait for. */
static inline void mark(const char *name)
{
    char path[64];
    if (!getenv("PMIX_RANK"))
        return;
    snprintf(path, sizeof path, "%s.%s", name, getenv("PMIX_RANK"));
    close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
}
