#include "runtime/transport/wireup.h"

#include <pmix.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/job/ward.h"
#include "runtime/transport/transport.h"

/* Its size is the same in every release, so that a rank of another version can be named. */
union envelope {
    struct card card;
    char bytes[2048];
};

_Static_assert(sizeof(union envelope) == 2048, "a card must fit its envelope");

enum { ABORT_SECONDS = 3 };

static const pmix_key_t local_rank_key = PMIX_LOCAL_RANK, node_key = PMIX_HOSTNAME;

static pmix_proc_t self;

static void require(pmix_status_t status, const char *what)
{
    if (status != PMIX_SUCCESS)
        log_fatal("PMIx could not %s: %s", what, PMIx_Error_string(status));
}

void wireup_start(void)
{
    require(PMIx_Init(&self, NULL, 0), "start");
}

void wireup_stop(void)
{
    PMIx_Finalize(NULL, 0);
}

unsigned wireup_local_rank(void)
{
    pmix_value_t *value;
    require(PMIx_Get(&self, local_rank_key, NULL, 0, &value), "tell the rank on this node");
    unsigned rank = value->data.uint16;
    PMIX_VALUE_RELEASE(value);
    return rank;
}

void wireup_abort(void)
{
    /* The server may wait for a node that cannot be reached. */
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    alarm(ABORT_SECONDS);
    if (PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS)
        PMIx_Abort(1, "a rank has failed", NULL, 0);
}

static void tell_nodes(void)
{
    for (pmix_proc_t other = self; other.rank < transport_ranks(); other.rank++) {
        struct note note = {NOTE_NODE, other.rank};
        pmix_value_t *value;
        require(PMIx_Get(&other, node_key, NULL, 0, &value), "name a rank's node");
        snprintf(note.text, NODE_NAME_SIZE, "%s", value->data.string);
        PMIX_VALUE_RELEASE(value);
        ward_tell(note);
    }
}

/* Whatever its size, another version's invitation is received, and left for wireup_agree. */
void wireup_invite(const struct invitation *invitation)
{
    byte_list bytes = {0};
    if (invitation) {
        tell_nodes();
        bytes = (byte_list){xmemdup(invitation, sizeof *invitation), sizeof *invitation};
    }
    transport_broadcast(&bytes);
    if (!invitation && bytes.count == sizeof *invitation && strcmp(bytes.at, watch_version) == 0) {
        struct note note = {NOTE_INVITATION};
        memcpy(&note.invitation, bytes.at, bytes.count);
        ward_tell(note);
    }
    if (transport_ranks() > 1)
        ward_is_watched();
    VEC_FREE(bytes);
}

/*
 * The cards travel over the transport. With Slurm 22.05, a PMIx fence of our own after those of
 * MPI_Init sometimes never ends.
 */
struct card *wireup_exchange(struct card *own)
{
    snprintf(own->version, sizeof own->version, "%s", watch_version);
    gethostname(own->node, sizeof own->node - 1);
    union envelope *all = xcalloc(transport_ranks(), sizeof *all);
    all[transport_rank()].card = *own;
    transport_share(all, sizeof *all);

    struct card *cards = xcalloc(transport_ranks(), sizeof *cards);
    for (unsigned rank = 0; rank < transport_ranks(); rank++)
        cards[rank] = all[rank].card;
    free(all);
    return cards;
}

int wireup_agree(const struct card *cards, unsigned ranks, unsigned *heap_choice,
                 struct error *error)
{
    uint32_t choices = UINT32_MAX;
    for (unsigned rank = 0; rank < ranks; rank++) {
        const struct card *card = &cards[rank];
        if (strncmp(card->version, cards->version, sizeof card->version) != 0)
            return fail(error,
                        "rank %u on %.63s has RHAC %.31s, but rank 0 has %s: install one version "
                        "on all nodes",
                        rank, card->node, card->version, cards->version);
        if (card->problem.text[0])
            return fail(error, "rank %u on %s: %s", rank, card->node, card->problem.text);
        if (card->cpu_device != cards->cpu_device)
            return fail(error,
                        "rank %u on %s has no GPU driver, but %s has one: install it, or use nodes "
                        "of one kind",
                        card->cpu_device ? rank : 0, (card->cpu_device ? card : cards)->node,
                        (card->cpu_device ? cards : card)->node);
        choices &= card->heap_choices;
        if (!choices)
            return fail(error,
                        "rank %u on %s cannot reserve the heap's address range: check that "
                        "'ulimit -v' is unlimited",
                        rank, card->node);
    }
    *heap_choice = __builtin_ctz(choices);
    return 0;
}
