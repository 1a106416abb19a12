/* For tests: this process as the daemon, and a child as the program. */
#pragma once

#include <sys/types.h>

#include "runtime/paging/pager.h"
#include "runtime/paging/views.h"

#define PAGE ((uint64_t)4096)
#define BASE ((uint64_t)0x200000000000)
#define NOBODY 65534

/* What the program may use. */
enum rig_kind { RIG_MODULE, RIG_USERFAULT, RIG_ORDINARY_USER, RIG_NO_USERFAULT };

struct rig {
    enum rig_kind kind;
    int job, channel;
    pid_t program;
    struct pager *pager;
    uint64_t window;        /* rig_finish() grants this many bytes from a fault on */
    unsigned reads, writes; /* the faults that it served */
};

/* Runs in the program. */
typedef uint64_t rig_task(uint64_t address, uint64_t argument);

/* Why this machine cannot give that kind, or NULL. */
const char *rig_obstacle(enum rig_kind kind);

/* These end the process if they fail. */
void rig_start(struct rig *rig, enum rig_kind kind);
void rig_stop(struct rig *rig);
void rig_add_view(struct rig *rig, uint64_t address, uint64_t size);
void rig_map(struct rig *rig, uint64_t address, uint64_t size, int fd, uint64_t offset);
void rig_begin(struct rig *rig, rig_task *task, uint64_t address, uint64_t argument);
/* Serves faults until the task ends, and returns its result. */
uint64_t rig_finish(struct rig *rig);
uint64_t rig_run(struct rig *rig, rig_task *task, uint64_t address, uint64_t argument);
/* Waits for a fault, and returns false if the program answers or dies instead. */
bool rig_await(struct rig *rig, struct host_fault *fault);
struct host_fault rig_await_fault(struct rig *rig);
/* Waits for the program's death, and returns the signal, or minus the exit status. */
int rig_await_death(struct rig *rig);

rig_task task_load, task_store, task_sum, task_unmap;
/* These pass one word through a pipe, and give -errno on failure. */
rig_task task_read_into, task_write_from;
