/*
 * Makes the PTX of a stage: the module's own text, with edits to one kernel. The kernel gets a
 * struct stage_parameter after its own, whose fields are in the registers below from its start.
 * Whatever an edit declares should have a name that begins with STAGE, which no module has.
 */
#pragma once

#include "common/alloc.h"
#include "mapa/ptx/ptx.h"

#define STAGE "stage$"

/* These are for formats. The first two have 64 bits, and the others 32. */
#define STAGE_REGISTER "%%" STAGE
#define STAGE_SCRATCH STAGE_REGISTER "scratch"
#define STAGE_COUNTERS STAGE_REGISTER "counters"
#define STAGE_COUNTER_BYTES STAGE_REGISTER "counter_bytes"
#define STAGE_PITCH STAGE_REGISTER "pitch"
#define STAGE_GRID_X STAGE_REGISTER "grid_x"
#define STAGE_GRID_Y STAGE_REGISTER "grid_y"
#define STAGE_GRID_Z STAGE_REGISTER "grid_z"
#define STAGE_PARTS STAGE_REGISTER "parts"
#define STAGE_FIRST STAGE_REGISTER "first"
#define STAGE_LENGTH STAGE_REGISTER "length"

struct edit;

struct edit *edit_create(const struct ptx_module *module, const struct ptx_function *kernel);

/*
 * These add statements, after those that were added at that place before. Code before an
 * instruction follows its labels. Code at the end follows a `ret`, so only a branch leads there.
 * Instructions must be the kernel's own, and not those of its callees.
 */
void edit_at_start(struct edit *edit, const char *format, ...) PRINTF_LIKE(2);
void edit_at_end(struct edit *edit, const char *format, ...) PRINTF_LIKE(2);
void edit_before(struct edit *edit, const struct ptx_instruction *instruction, const char *format,
                 ...) PRINTF_LIKE(3);
void edit_after(struct edit *edit, const struct ptx_instruction *instruction, const char *format,
                ...) PRINTF_LIKE(3);

/* Drops an instruction with its guard, and keeps what is added around it. */
void edit_remove(struct edit *edit, const struct ptx_instruction *instruction);

/*
 * Lets the kernel's instructions see other values in %ctaid and %nctaid along an axis. Both are
 * formats without arguments, of a 32-bit register or a number. Added code and callees still see the
 * real ones. Call this before the three functions that follow.
 */
void edit_grid(struct edit *edit, int axis, const char *ctaid, const char *nctaid);

/* What the kernel's instructions see as %ctaid along an axis. */
const char *edit_ctaid(const struct edit *edit, int axis);

/* Texts for copying, which last as long as the edit. A guard is "@%p " or empty. */
const char *edit_instruction(struct edit *edit, const struct ptx_instruction *instruction);
const char *edit_operand(struct edit *edit, const struct ptx_operand *operand);
const char *edit_guard(struct edit *edit, const struct ptx_instruction *instruction);

/* Destroys the edit, and returns the whole module's text, which the caller frees. */
char *edit_finish(struct edit *edit);
