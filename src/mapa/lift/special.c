/* Special registers. */
#include <string.h>

#include "mapa/lift/lifter.h"

static LLVMValueRef special(struct lifter *l, int which)
{
    return CALL(l, LIFT_SPECIAL, int_constant(l, 32, which));
}

LLVMValueRef lane_number(struct lifter *l)
{
    LLVMValueRef thread = special(l, LIFT_TID + 2);
    for (int axis = 1; axis >= 0; axis--) {
        thread = binary(l, LLVMMul, thread, special(l, LIFT_NTID + axis));
        thread = binary(l, LLVMAdd, thread, special(l, LIFT_TID + axis));
    }
    return binary_with(l, LLVMAnd, thread, 31);
}

static LLVMValueRef read_lane(struct lifter *l, int unused)
{
    (void)unused;
    return lane_number(l);
}

/* `pattern` is the mask as lane 0 sees it. */
static LLVMValueRef read_lanes_from(struct lifter *l, int pattern)
{
    return binary(l, LLVMShl, int_constant(l, 32, pattern), lane_number(l));
}

static LLVMValueRef read_other_lanes(struct lifter *l, int pattern)
{
    return invert(l, read_lanes_from(l, pattern));
}

static LLVMValueRef read_clock(struct lifter *l, int first_bit)
{
    return field(l, emit_call(l, LIFT_CLOCK, NULL), first_bit, 64);
}

/* Cooperative groups keep the scratch memory of tiles that span warps here. */
static LLVMValueRef read_reserved_offset(struct lifter *l, int unused)
{
    (void)unused;
    l->out->uses_reserved_shared = true;
    return int_constant(l, 32, LIFT_RESERVED_SHARED);
}

/* %warpid is absent: on a GPU it is a slot of the multiprocessor, and no function of %tid. */
static const struct {
    const char *name;
    LLVMValueRef (*read)(struct lifter *l, int argument);
    int argument;
    bool has_axes;
} registers[] = {
    {"%tid", special, LIFT_TID, true},
    {"%ntid", special, LIFT_NTID, true},
    {"%ctaid", special, LIFT_CTAID, true},
    {"%nctaid", special, LIFT_NCTAID, true},
    {"%dynamic_smem_size", special, LIFT_DYNAMIC_SHARED_BYTES},
    {"%smid", special, LIFT_SMID},
    {"%nsmid", special, LIFT_NSMID},
    {"%reserved_smem_offset_1", read_reserved_offset},
    {"%laneid", read_lane},
    {"%lanemask_eq", read_lanes_from, 1},
    {"%lanemask_ge", read_lanes_from, -1},
    {"%lanemask_gt", read_lanes_from, -2},
    {"%lanemask_lt", read_other_lanes, -1},
    {"%lanemask_le", read_other_lanes, -2},
    {"%clock", read_clock},
    {"%clock64", read_clock},
    {"%clock_hi", read_clock, 32},
    {"%globaltimer", read_clock},
    {"%globaltimer_lo", read_clock},
    {"%globaltimer_hi", read_clock, 32},
};

LLVMValueRef read_special(struct lifter *l, const struct ptx_operand *operand)
{
    int axis = operand->component;
    for (size_t i = 0; i < COUNT_OF(registers); i++) {
        if (strcmp(registers[i].name, operand->name) != 0)
            continue;
        if (!registers[i].has_axes && axis < 0)
            return registers[i].read(l, registers[i].argument);
        if (registers[i].has_axes && axis >= 0 && axis < 3)
            return registers[i].read(l, registers[i].argument + axis);
    }
    if (strstr(operand->name, "%envreg"))
        lift_refuse(l, "uses a cooperative grid (%s)", operand->name);
    else if (operand->name[0] == '%' && strstr(operand->name, "cluster"))
        lift_refuse(l, "uses thread block clusters (%s)", operand->name);
    else
        lift_refuse(l, "uses an unsupported register or an undeclared name (%s)", operand->name);
    return int_constant(l, 64, 0);
}
