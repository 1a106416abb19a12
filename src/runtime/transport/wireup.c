#include "runtime/transport/wireup.h"

#include <pmix.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/transport/transport.h"

static const pmix_key_t card_key = "rhac.card", local_rank_key = PMIX_LOCAL_RANK;

static pmix_proc_t self;

static void require(pmix_status_t status, const char *what)
{
    if (status != PMIX_SUCCESS)
        log_fatal("rank %u: PMIx could not %s: %s", transport_rank(), what,
                  PMIx_Error_string(status));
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

static void publish(struct card *own)
{
    pmix_value_t value = {PMIX_BYTE_OBJECT, .data.bo = {(char *)own, sizeof *own}};
    require(PMIx_Put(PMIX_GLOBAL, card_key, &value), "publish");
    require(PMIx_Commit(), "publish");

    pmix_proc_t everyone = self;
    everyone.rank = PMIX_RANK_WILDCARD;
    pmix_info_t collect = {PMIX_COLLECT_DATA, .value = {PMIX_BOOL, .data.flag = true}};
    require(PMIx_Fence(&everyone, 1, &collect, 1), "reach all ranks");
}

struct card *wireup_exchange(struct card *own)
{
    snprintf(own->version, sizeof own->version, "%s", PACKAGE_VERSION);
    gethostname(own->node, sizeof own->node - 1);
    publish(own);

    struct card *cards = xcalloc(transport_ranks(), sizeof *cards);
    pmix_proc_t peer = self;
    for (peer.rank = 0; peer.rank < transport_ranks(); peer.rank++) {
        pmix_value_t *value;
        require(PMIx_Get(&peer, card_key, NULL, 0, &value), "fetch a rank's description");
        size_t size = value->data.bo.size;
        memcpy(&cards[peer.rank], value->data.bo.bytes, size < sizeof *own ? size : sizeof *own);
        PMIX_VALUE_RELEASE(value);
    }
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
            return fail(error, "%s has no GPU driver, but %s has one: use nodes of one kind",
                        (card->cpu_device ? card : cards)->node,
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
