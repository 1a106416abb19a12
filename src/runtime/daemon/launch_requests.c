/* The requests about kernels and their launches. */
#include <math.h>
#include <unistd.h>

#include "runtime/channel/request.h"
#include "runtime/daemon/requests.h"

int serve_image(struct session *session)
{
    struct kernels *kernels = &session->kernels;
    int fd = program_take_descriptor(&session->program);
    if (fd < 0)
        return -1;
    struct image *image = catalog_add(kernels->catalog, session->request.ptx, fd);
    close(fd);
    VEC_PUSH(kernels->images, image);
    return kernels->images.count <= NO_IMAGE ? 0 : -1;
}

int serve_kernel(struct session *session)
{
    struct kernels *kernels = &session->kernels;
    uint32_t image = session->request.naming.image;
    size_t length = strlen(session->payload);
    if (kernels->all.count == KERNELS_MAX || (image != NO_IMAGE && image >= kernels->images.count))
        return -1;
    const char *rest = session->payload + length + (length < session->payload_size);
    size_t rest_size = session->payload + session->payload_size - rest;
    struct routine_source source;
    bool is_model = session->request.naming.is_model,
         is_routine = image != NO_IMAGE && !is_model && rest_size == sizeof source;
    if (is_routine && !routine_source_is_sound(memcpy(&source, rest, sizeof source)))
        return -1;
    struct kernel *kernel = kernels_add(kernels, session->payload,
                                        image == NO_IMAGE ? NULL : kernels->images.at[image], rest);
    kernel->routine = is_routine ? xmemdup(&source, sizeof source) : NULL;
    if (is_model)
        kernel_keep_home(kernel, rest);
    kernel->print_buffer = session->request.naming.print_buffer;
    return 0;
}

int serve_library(struct session *session)
{
    struct kernels *kernels = &session->kernels;
    uint32_t image = session->request.naming.image;
    struct routine_source source;
    if (image >= kernels->images.count || !kernels->images.at[image] ||
        session->payload_size != sizeof source ||
        !routine_source_is_sound(memcpy(&source, session->payload, sizeof source)))
        return -1;
    kernels_foresee_library(kernels, kernels->images.at[image], &source);
    return 0;
}

static struct kernel *kernel_of(const struct session *session)
{
    return kernels_get(&session->kernels, session->request.kernel);
}

int serve_reason(struct session *session)
{
    struct kernel *kernel = kernel_of(session);
    if (kernel)
        kernel_set_reason(kernel, reason_text(session->request.reason));
    return kernel ? 0 : -1;
}

int serve_describe(struct session *session)
{
    const struct request *request = &session->request;
    struct kernel *kernel = kernel_of(session);
    if (!kernel)
        return -1;
    double patience = request->insists ? INFINITY : request->seconds;
    if (session->policy.state == POLICY_OFFLOADING && !request->insists)
        patience = fmax(patience, policy_patience(&session->policy, NULL));
    double start = clock_seconds();
    kernels_analyse(&session->kernels, kernel, patience);
    if (session->policy.projection)
        projection_note_overhead(session->policy.projection, clock_seconds() - start);
    if (kernel->state == KERNEL_UNKNOWN)
        kernel_set_reason(kernel, reason_text(REASON_ANALYSING));
    session_reply(session, (struct reply){REPLY_DONE}, NULL, 0, -1);
    return 0;
}

static void see_launch(struct session *session, struct kernel *kernel, const struct key *key,
                       size_t size)
{
    /* A launch that would fill so many GPUs is better split, whatever runs beside it. */
    enum { SMALL_FILLS = 16 };
    const struct request *request = &session->request;
    double threads = launch_threads(&request->launch);
    bool is_small = threads < SMALL_FILLS * session->leader->machine.threads;
    policy_see(&session->policy,
               &(struct event){EVENT_LAUNCH, request->stays_home, kernel, threads,
                               .position = session->position, .detail = size ? key : NULL,
                               .detail_size = size, .stream = is_small ? request->stream : 0});
}

int serve_saw_launch(struct session *session)
{
    struct kernel *kernel = kernel_of(session);
    size_t size = session->payload_size;
    if (!kernel)
        return -1;
    if (size) {
        struct launch launch = key_launch(&session->seen);
        if (!kernel_has_footprint(kernel) || size != key_size_for(kernel->signature) ||
            session->seen.head.kernel != kernel->number || !launch_is_possible(&launch))
            return -1;
    }
    see_launch(session, kernel, &session->seen, size);
    return 0;
}

static struct operation *surveyed(struct session *session, struct operation *operation)
{
    const struct request *request = &session->request;
    bool is_to_run = request->type == REQUEST_LAUNCH || request->type == REQUEST_OFFER;
    if (operation_loads_pointers(operation) && is_to_run && !request->stays_home &&
        !session->program.is_gone)
        return table_follow_pointers(&session->table, operation, !request->wants_reply);
    placer_survey(&session->placer, operation);
    return operation;
}

/* The surveyed operation of a request whose payload is a launch's arguments, or NULL. */
static struct operation *operation_of(struct session *session, bool is_event, uint64_t *position)
{
    struct kernel *kernel = kernel_of(session);
    if (!kernel || !kernel_has_footprint(kernel) ||
        session->payload_size != signature_argument_bytes(kernel->signature))
        return NULL;
    struct launch launch = session->request.launch;
    launch.args = session->payload;
    size_t size = key_make(&session->key, kernel->number, kernel->signature, &launch);
    if (is_event)
        see_launch(session, kernel, &session->key, size);
    struct table *table = &session->table;
    const struct request *request = &session->request;
    struct operation *operation = request->wants_reply
                                      ? table_launch(table, kernel, &session->key, size, position)
                                      : table_ticketed_launch(table, kernel, &session->key, size,
                                                              request->series_number, position);
    operation = surveyed(session, operation);
    /* Other launches of its series may have an obstacle that this one has not. */
    if (operation->obstacle && operation->series_number)
        operation = surveyed(
            session, table_ticketed_launch(table, kernel, &session->key, size, 0, position));
    return operation;
}

static void run(struct session *session, struct operation *operation, uint64_t position,
                double asked_at)
{
    policy_see_offload(&session->policy, operation, asked_at);
    dispatch_launch(&session->dispatcher, operation, position, session->payload);
}

int serve_launch(struct session *session)
{
    uint64_t position;
    struct error lack;
    struct operation *operation = operation_of(session, true, &position);
    /* After a fault, which the program is about to learn of, pointers cannot be read. */
    if (operation && !operation->whole && ranks_wait(session->leader->ranks) != CUDA_SUCCESS)
        return 0;
    if (!operation || !operation_fits_ranks(operation))
        return -1;
    double asked_at = clock_seconds();
    if (dispatch_prepare(&session->dispatcher, operation, &lack) < 0)
        session_refuse(session, operation->kernel, &lack);
    else
        run(session, operation, position, asked_at);
    return 0;
}

int serve_dead_launch(struct session *session)
{
    uint64_t position;
    const struct operation *operation = operation_of(session, true, &position);
    if (operation)
        operation->kernel->split_launches += !operation_main_stage(operation)->reason;
    return operation ? 0 : -1;
}

/* Other work at home may still change the pointers that a launch there will load. */
static const struct demand *demand_at_home(const struct operation *operation)
{
    return operation->whole && !operation_loads_pointers(operation) ? &operation->whole->demand
                                                                    : NULL;
}

int serve_need(struct session *session)
{
    uint64_t position;
    struct operation *operation = operation_of(session, true, &position);
    if (operation)
        requests_bring_home(session, operation->kernel, demand_at_home(operation), NULL);
    return operation ? 0 : -1;
}

static struct ticket ticket_for(const struct session *session, const struct operation *operation,
                                uint64_t position, bool suits_ranks)
{
    struct ticket ticket = {operation->whole != NULL, suits_ranks,       operation->kernel->state,
                            operation->series_number, operation->series, position};
    size_t count = operation->whole ? operation->whole->demand.claims.count : 0;
    ticket.has_more_uses = count > TICKET_USES_MAX;
    ticket.is_for_once =
        operation_loads_pointers(operation) &&
        (ticket.has_more_uses || !pointers_suit_ticket(session->coherence, &operation->pointers));
    for (; ticket.use_count < count && !ticket.has_more_uses; ticket.use_count++) {
        const struct claim *claim = &operation->whole->demand.claims.at[ticket.use_count];
        ticket.uses[ticket.use_count] = (struct ticket_use){
            claim->allocation->start, claim->writes, uses_extent(&claim->uses, ONLY_WRITES),
            pointers_lie_in(&operation->pointers, claim->allocation)};
    }
    return ticket;
}

/* Waits for the kernel's code as long as that pays. Returns whether the ranks can run the launch.
 */
static bool get_ready(struct session *session, struct operation *operation)
{
    const struct request *request = &session->request;
    struct kernel *kernel = operation->kernel;
    if (operation->obstacle)
        kernel_set_reason(kernel, operation->obstacle);
    if (operation->obstacle || !kernel_suits_ranks(kernel) || session->leader->never_splits ||
        (coherence_is_oversubscribed(session->coherence) && operation->obstruction))
        return false;
    if (kernel->state != KERNEL_LOADED && !request->stays_home)
        kernels_load(&session->kernels, kernel,
                     request->insists
                         ? INFINITY
                         : policy_patience(&session->policy, demand_at_home(operation)));
    if (!operation_fits_ranks(operation) && !request->stays_home)
        kernel_set_reason(kernel,
                          reason_text(kernel->is_compiling ? REASON_COMPILING : REASON_RESOURCES));
    return operation_fits_ranks(operation);
}

int serve_offer(struct session *session)
{
    uint64_t position;
    struct operation *operation = operation_of(session, true, &position);
    if (!operation)
        return -1;
    struct kernel *kernel = operation->kernel;
    struct ticket ticket = ticket_for(session, operation, position, get_ready(session, operation));
    struct error lack;
    if (ticket.suits_ranks && !session->request.stays_home) {
        double asked_at = clock_seconds();
        if (dispatch_prepare(&session->dispatcher, operation, &lack) == 0) {
            session_reply(session, (struct reply){REPLY_ON_RANKS}, &ticket, ticket_size(&ticket),
                          -1);
            run(session, operation, position, asked_at);
            return 0;
        }
        kernel_set_reason(kernel, operation->reason ? operation->reason : lack.text);
        ticket.suits_ranks = !operation->obstacle;
    }
    ticket.is_confined &= demand_at_home(operation) != NULL;
    if (!ticket.is_confined ||
        requests_bring_home(session, kernel, demand_at_home(operation), NULL))
        session_reply(session, (struct reply){REPLY_AT_HOME}, &ticket, ticket_size(&ticket), -1);
    return 0;
}

int serve_consider(struct session *session)
{
    uint64_t position;
    struct operation *operation = operation_of(session, false, &position);
    if (!operation)
        return -1;
    const struct kernel *kernel = operation->kernel;
    double seconds = session->request.seconds;
    struct sample sample;
    bool may_gain = !operation->obstacle && kernel_suits_ranks(kernel) &&
                    (!operation->obstruction || kernel->stages.count);
    if (may_gain && !(seconds > 0) && operation->whole->is_guess &&
        single_sample(&session->placer, operation, &sample)) {
        struct reply reply = {REPLY_SAMPLE};
        memcpy(reply.grid, sample.grid, sizeof reply.grid);
        session_reply(session, reply, sample.written, sample.count * sizeof *sample.written, -1);
        return 0;
    }
    if (seconds > 0)
        operation->measured = seconds;
    bool takes = may_gain && policy_takes_single(&session->policy, operation,
                                                 placer_seconds(&session->placer, operation));
    session_reply(session, (struct reply){takes ? REPLY_ON_RANKS : REPLY_DONE}, NULL, 0, -1);
    return 0;
}

int serve_output(struct session *session)
{
    struct ranks *ranks = session->leader->ranks;
    ranks_wait(ranks);
    int output = ranks_command(ranks, &(struct command){COMMAND_OUTPUT}).output;
    if (output >= 0) {
        program_reply(&session->program, (struct reply){REPLY_PRINT}, NULL, 0, output);
        close(output);
    }
    session_reply(session, (struct reply){REPLY_DONE}, NULL, 0, -1);
    return 0;
}
