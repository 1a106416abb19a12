/* Damaged messages are recognised. */
#include "common/unit.h"

#include <math.h>

#include "runtime/channel/request.h"
#include "runtime/channel/signature.h"
#include "runtime/executor/batch.h"

static bool packs_whole(struct signature parts)
{
    struct signature *signature = signature_pack(&parts);
    bool whole = signature_is_whole(signature, signature->size);
    free(signature);
    return whole;
}

static void signatures_must_be_whole(void **state)
{
    (void)state;
    struct profile_parameter parameters[] = {{0, 8}, {8, 4}}, steering = {8, 16};
    struct profile_variable variable = {"table", .slot = {16, 8}};
    struct signature parts = {0, parameters, &variable, &steering, 2, 1, 1};
    struct signature *signature = signature_pack(&parts);
    size_t size = signature->size;
    for (signature->size = 0; signature->size <= size; signature->size++)
        assert_int_equal(signature_is_whole(signature, signature->size), signature->size == size);
    signature->size = size;
    signature->parameter_count += (size_t)1 << 61; /* its bytes wrap around */
    assert_false(signature_is_whole(signature, size));
    free(signature);

    steering.size++;
    assert_false(packs_whole(parts));
    steering.size--;
    parameters[0].size++;
    assert_false(packs_whole(parts));
    parameters[0].size--;
    variable.slot.size = PAYLOAD_MAX;
    assert_false(packs_whole(parts));
}

static bool encodes_whole(struct command command)
{
    byte_list message = {0};
    command_encode(&command, &message);
    bool whole = command_is_whole(&message);
    VEC_FREE(message);
    return whole;
}

static void a_batch_gives_back_its_commands_in_order(void **state)
{
    (void)state;
    struct batch batch = {0};
    struct command command;
    uint32_t added = 0, read = 0;
    for (; !batch_is_full(&batch); added++)
        batch_add(&batch, &(struct command){COMMAND_REPEAT, added,
                                            .parts[PART_ARGS] = {"123456789", added % 10}});
    for (size_t at = 0; batch_next(&batch, &at, &command); read++) {
        assert_int_equal(command.slot, read);
        assert_int_equal(command.parts[PART_ARGS].size, read % 10);
        assert_memory_equal(command.parts[PART_ARGS].data, "123456789", read % 10);
    }
    assert_int_equal(read, added);
    assert_int_equal(added, 32);
    VEC_FREE(batch.message);
}

static void commands_must_be_whole(void **state)
{
    (void)state;
    struct command command = {COMMAND_COMPILE,
                              .parts = {[PART_SYMBOL] = {"k", 2}, [PART_ARGS] = {"123456789", 9}}};
    byte_list message = {0};
    command_encode(&command, &message);
    assert_memory_equal(command_decode(&message).parts[PART_ARGS].data, "123456789", 9);
    for (byte_list cut = message; cut.count-- > 0;)
        assert_false(command_is_whole(&cut));
    ((struct command *)message.at)->parts[PART_BOXES].size = SIZE_MAX; /* is padded to 0 */
    assert_false(command_is_whole(&message));
    VEC_FREE(message);

    assert_false(encodes_whole((struct command){COMMAND_REPEAT, .slot = TASK_SLOTS}));
    assert_false(encodes_whole((struct command){COMMAND_COMPILE, .module = MODULES_MAX}));
    assert_false(encodes_whole((struct command){COMMAND_COMPILE, .parts[PART_PTX] = {"ab", 2}}));
}

static void requests_must_be_sound(void **state)
{
    (void)state;
    static const struct request sound[] = {
        {REQUEST_FETCH},
        {REQUEST_FETCH, .ranges = {.target = {4096, 8, 16, 4}, .source = {8192, 32, 0, 1}}},
        {REQUEST_PREFETCH, .ranges.target = {4096, 0, 0, 1}},
        {REQUEST_LAUNCH, .launch = {{INT32_MAX, 65535, 65535}, {16, 1, 64}}},
        {REQUEST_DESCRIBE},
    };
    static const struct request unsound[] = {
        {REQUEST_FETCH, .ranges.target = {4096, 8, 0, 4}},
        {REQUEST_FETCH, .ranges.source = {4096, 8, 1ull << 62, 5}},
        {REQUEST_WROTE, .ranges.target = {4096, UINT64_MAX, 0, 1}},
        {REQUEST_LAUNCH, .launch = {{2, 0, 1}, {1, 1, 1}}},
        {REQUEST_LAUNCH, .launch = {{2, 65536, 1}, {1, 1, 1}}},
        {REQUEST_LAUNCH, .launch = {{2, 1, 1}, {33, 32, 1}}},
        {REQUEST_LAUNCH, .launch = {{2, 1, 1}, {1, 1, 1}}, .seconds = NAN},
        {REQUEST_COPY},
        {REQUEST_REASON, .reason = REASONS},
        {REQUEST_TIME, .time.clock = INFINITY},
        {REQUEST_TYPES},
    };
    for (size_t i = 0; i < COUNT_OF(sound); i++)
        assert_true(request_is_sound(&sound[i]));
    for (size_t i = 0; i < COUNT_OF(unsound); i++)
        assert_false(request_is_sound(&unsound[i]));
}

static bool is_sound_with(enum request_type type, size_t flag, unsigned char byte)
{
    struct request request = {type};
    memcpy((char *)&request + flag, &byte, 1);
    return request_is_sound(&request);
}

static void flags_must_be_true_or_false(void **state)
{
    (void)state;
    static const struct {
        enum request_type type;
        size_t offset;
    } flags[] = {
        {REQUEST_GATHER, offsetof(struct request, wants_reply)},
        {REQUEST_GATHER, offsetof(struct request, stays_home)},
        {REQUEST_GATHER, offsetof(struct request, insists)},
        {REQUEST_FETCH, offsetof(struct request, ranges.overwrites)},
        {REQUEST_ALLOCATE, offsetof(struct request, block.is_managed)},
        {REQUEST_ROOM, offsetof(struct request, block.may_spill)},
    };
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        assert_true(is_sound_with(flags[i].type, flags[i].offset, 1));
        assert_false(is_sound_with(flags[i].type, flags[i].offset, 2));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signatures_must_be_whole),
        cmocka_unit_test(commands_must_be_whole),
        cmocka_unit_test(a_batch_gives_back_its_commands_in_order),
        cmocka_unit_test(requests_must_be_sound),
        cmocka_unit_test(flags_must_be_true_or_false),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
