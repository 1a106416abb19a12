/*
 * The state of the running kernel, and the functions that its code calls. There is one machine, so
 * compiled code holds the addresses of both as constants.
 */
#pragma once

#include "cpudev/engine/fiber.h"
#include "cpudev/engine/kernel.h"
#include "cpudev/hardware.h"

/* As on an H100, shared memory does not start at address 0. */
#define SHARED_START RESERVED_SHARED_BYTES

/* One load, store or atomic in the code. It remembers the last window of memory that it used. */
struct site {
    /* Compiled code reads these three: `count` items from address `start` are at `host`. */
    uint64_t start, count;
    char *host;

    enum ptx_space space;
    uint32_t size;
    bool write;
    const struct ptx_instruction *origin; /* or NULL */
};

enum rendezvous { MEET_SHUFFLE, MEET_BALLOT, MEET_MATCH, MEET_REDUCE, MEET_BARRIER };

struct thread {
    struct fiber fiber;
    uint32_t index, tid[3];
    char *stack_floor;
    VEC(struct region) locals; /* its .local variables, which are on its stack */
    unsigned polls;

    /* What it waits for with other lanes. They meet if these three are equal. */
    enum rendezvous meeting;
    uint32_t mask, detail;
    uint64_t value;
    uint32_t operand; /* the lane to read, or the kind of barrier */
    uint32_t result;
};

struct machine {
    const struct run *run;
    struct thread *thread;
    uint32_t special[LIFT_SPECIAL_COUNT];
    uint64_t generic_base[PTX_PARAM + 1]; /* what cvta adds for each space */
    const uint64_t *variables;
    _Alignas(64) char arguments[MAX_PARAMETER_BYTES];
    _Alignas(64) char shared[SHARED_START + MAX_SHARED_BYTES];
};

extern struct machine machine;

/* run.c */

/* Ends the kernel, and logs the place with the cause. */
_Noreturn void machine_fault(CUresult fault, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void machine_stop(CUresult fault);
_Noreturn void machine_exit(void);
_Noreturn void machine_trap(void);
void machine_check_stack(void);
uint64_t machine_clock(void);
void machine_fence(void);

/* A thread that suspends runs again after another has woken it. */
void machine_suspend(void);
void machine_wake(struct thread *thread);
struct thread *machine_thread(uint32_t index);

/* Let the other threads of the block run: now, or once in a while. */
void machine_yield(void);
void machine_poll(void);

/* access.c */

void access_start(void);
char *access_miss(struct site *site, uint64_t address);
uint64_t access_local(void *variable, uint64_t size);
bool access_in_space(uint32_t space, uint64_t address);
float access_add_float(float *target, float value, uint64_t generic_address);

/* Reads from a generic address for the device itself, which check mode does not test. */
void access_read(void *buffer, uint64_t address, size_t size);

/* sync.c; see enum lift_call */

void sync_start_block(uint32_t thread_count);
void sync_thread_exited(void);
uint32_t sync_barrier(uint32_t kind, uint32_t id, uint32_t threads, uint32_t predicate);
uint32_t sync_shuffle(uint32_t mask, uint32_t value, uint32_t lane);
uint32_t sync_ballot(uint32_t mask, uint32_t predicate);
uint32_t sync_match(uint32_t mask, uint64_t value);
uint32_t sync_reduce(uint32_t mask, uint32_t operation, uint32_t value);
uint32_t sync_active_mask(uint32_t place);
