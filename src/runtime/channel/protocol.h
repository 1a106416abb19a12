/*
 * What the job's supervisor and its CUDA program say to rank 0's daemon. All three come from one
 * install tree, so this is not a stable interface.
 *
 * The program writes its requests to a ring in the control block, which it shares with the daemon,
 * and goes on without waiting. Their socket carries the few replies, descriptors, and a byte that
 * wakes a sleeping daemon. Either side learns from it that the other is gone.
 */
#pragma once

#include <cuda.h>

#include "common/copy.h"
#include "common/launch.h"
#include "common/reason.h"
#include "mapa/fatbin/fatbin.h"
#include "runtime/channel/ring.h"
#include "runtime/record/record.h"

/* The variables through which a job's processes find the daemon and the real driver. */
#define JOB_SOCKET "RHAC_JOB_SOCKET"
#define JOB_DRIVER "RHAC_JOB_DRIVER"

enum {
    PAYLOAD_MAX = 112 << 10,
    ARGUMENTS_MAX = PAYLOAD_MAX - 64, /* so that a key fits a payload too */
    KERNELS_MAX = 1 << 20,
    NO_KERNEL = KERNELS_MAX,
    NO_IMAGE = KERNELS_MAX,
    SIGNATURE_BYTES = 256 << 20, /* for all kernels together */
    CUBIN_BYTES_MAX = 64 << 20,  /* of a cubin whose PTX is kept */
    STAGING_BYTES = 16 << 20,
    STREAMS_NUMBERED = 64,
    COPY_DEPTH_MAX = 4096, /* planes, in one request */
};

/* A launch that takes so many seconds is split even if it never repeats. */
#define LONG_LAUNCH_SECONDS 20e-3

/* The daemon speaks first, to whoever connects. The payload is the path of the driver. */
struct welcome {
    char version[32];
    bool busy; /* another program is attached */
    bool cpu_device;
    bool under_mps; /* on some rank */
    bool splits;    /* false if every launch of this program stays home, unseen */
    bool predicts;  /* they all stay home, but the daemon must see each with its arguments */
    bool is_capped; /* by --memory */
    bool exact_sums;
    uint32_t offload; /* enum offload, at first */
    uint32_t arch;
    uint32_t processors; /* to report in the place of the device's own, or 0 */
    uint64_t heap_start, chunk_size;
    uint64_t memory;      /* of the first GPU */
    double threads;       /* so many fill it */
    uint64_t policy_seed; /* for tests, or 0 */
    CUuuid uuid;
};

/* What the daemon knows of a kernel. */
enum kernel_state {
    KERNEL_UNKNOWN,  /* so far */
    KERNEL_OPAQUE,   /* it may touch anything, so it runs at home */
    KERNEL_ANALYSED, /* it has a footprint and a signature */
    KERNEL_LOADED,   /* and the ranks can run it */
};

/* Where launches are to run. */
enum offload {
    OFFLOAD_NONE,   /* at home */
    OFFLOAD_READY,  /* on the ranks if they are ready for them, and otherwise at home */
    OFFLOAD_ALWAYS, /* on the ranks, even if the program has to wait for that */
};

/* Memory shared with the program, which comes as a descriptor with the welcome. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): writers have their own cache lines */
struct control {
    /*
     * All requests up to this position in the ring have been carried out on all ranks. The
     * program's streams wait for it, so it has a page of any size to itself.
     */
    union {
        struct {
            _Atomic uint64_t finished;
            /* The program's own: the last download that it has written into its pinned memory. */
            _Atomic uint64_t written_back;
        };
        char page[65536];
    };

    /* Written by the daemon. */
    atomic_int fault;         /* the first CUresult of work on the ranks that was no success */
    atomic_uint offload;      /* enum offload */
    atomic_bool is_remote;    /* as in a reply, after the last request for work at home */
    atomic_uint quiet_wanted; /* a futex: a fault on managed memory waits for REQUEST_QUIET */

    /* Set by the daemon, and cleared by either side. */
    atomic_bool is_resting; /* it need not hear of operations at home */
    _Alignas(64) atomic_bool is_asleep;

    /* Written by the program: the position of the last request that it waits for. */
    _Alignas(64) _Atomic uint64_t awaited;

    struct ring ring;

    struct kernel_status {
        _Atomic uint32_t state; /* enum kernel_state */
        uint32_t signature;     /* its offset in `signatures` */
        /* The program counts its launches here. */
        uint64_t launches;
        double threads;
    } kernels[KERNELS_MAX];
    _Alignas(16) char signatures[SIGNATURE_BYTES];

    /* If there is to be a report, the program records its launches at home, by number plus 1. */
    bool is_recorded;
    struct record record;
};

enum request_type {
    /* The program's code. Images and kernels are numbered in the order of these requests. */
    REQUEST_IMAGE,   /* ptx, whose data come as a descriptor */
    REQUEST_CUBIN,   /* an image that is a cubin, as a descriptor. Its PTX may have been kept. */
    REQUEST_SOURCE,  /* ptx: keep it for a cubin; the descriptors are the cubin and the data */
    REQUEST_KERNEL,  /* naming; payload: the symbol, a NUL, and what to say if it has no PTX, or for
                        a library's routine a struct routine_source */
    REQUEST_LIBRARY, /* naming, of the models; payload: a struct routine_source without a function
                      */
    REQUEST_REASON,  /* kernel, reason: why the program has kept a launch home */
    REQUEST_DESCRIBE, /* kernel, seconds: wait so long for its analysis, or see `insists` */

    /* What the program does at home, for the daemon to learn from. These may be left out. */
    REQUEST_SAW_LAUNCH, /* kernel, launch, stays_home; payload: its key, if that is known */
    REQUEST_SAW_COPY,   /* copy, stays_home */
    REQUEST_SAW_CALL,   /* a call that may touch anything */
    REQUEST_SAW_WAIT,   /* the program has waited for the device */
    REQUEST_TIME,       /* time */

    /* Work for the ranks. All earlier work at home must be over. */
    REQUEST_LAUNCH,   /* kernel, launch, for which the program has a ticket; payload: arguments */
    REQUEST_COPY,     /* copy, whose side on the host is an offset in the staging memory */
    REQUEST_FENCE,    /* move `finished` past this request as soon as may be */
    REQUEST_PROGRESS, /* the same, but the program does not wait for it */

    /* Before work at home, which must then wait for a fence. */
    REQUEST_FETCH,  /* ranges */
    REQUEST_WROTE,  /* ranges.target: home has replaced these bytes */
    REQUEST_NEED,   /* as REQUEST_LAUNCH, but the launch runs at home and only fetches its bytes */
    REQUEST_GATHER, /* kernel, or NO_KERNEL: home may use anything from now on, without telling */

    /* The heap. */
    REQUEST_ALLOCATE, /* block; with is_managed the reply also has a descriptor of its view */
    REQUEST_DISCARD,  /* block.start: its bytes are dead; it enters or leaves the program's pool */
    REQUEST_FREE,     /* payload: the starts of blocks, as uint64_t */
    REQUEST_EXPORT,   /* block.start: another device or process may use it, so it stays home */
    REQUEST_ROOM,     /* block.may_spill; the reply has a struct room */
    REQUEST_RESET,    /* free everything */

    /* Managed memory. */
    REQUEST_PAGING, /* with the link of the program's views as a descriptor */
    REQUEST_QUIET,  /* home's work has ended, and REQUEST_RESUME will precede any more */
    REQUEST_RESUME,
    REQUEST_PREFETCH, /* ranges.target: the host will use it next or, without a length, will not */
    REQUEST_PREFER_HOST, /* the same, for every time */

    /* Questions. */
    REQUEST_OFFER, /* as REQUEST_LAUNCH, with stays_home: run it or fetch for it; its ticket comes
                      back */
    REQUEST_CONSIDER, /* the same, with its seconds if known: is it long enough to split alone? */
    REQUEST_CACHE,    /* the reply's payload is the uint64_t of cache_identity() */
    REQUEST_OUTPUT,   /* send what kernels have printed */
    REQUEST_STAGING,  /* reply with a descriptor of the staging memory */
    REQUEST_TEXTURE,  /* kernel, or NO_KERNEL; payload: a struct texture_change for all ranks */

    REQUEST_TYPES
};

struct block_request {
    uint64_t start, size;
    bool is_managed;
    bool may_spill; /* it need not fit at home */
    bool stands_in; /* for pinned memory */
    bool is_arena;  /* it holds several arrays */
};

struct request {
    uint8_t type; /* enum request_type */
    bool wants_reply;
    bool stays_home; /* the operation cannot run on the ranks, whatever the daemon would like */
    bool insists;    /* the program will wait for any analysis and compilation, however long */
    uint8_t reason;  /* enum reason */
    uint8_t stream;  /* of a launch: a number from 1, or 0 for the legacy stream and any too many */
    bool goes_on;    /* the program would not wait for this download on the ranks */
    uint32_t kernel;
    union {
        struct {
            struct launch launch;
            double seconds;
            uint64_t series_number; /* of its ticket */
        };
        struct copy copy;
        struct packed_ptx ptx;
        struct {
            uint32_t image;
            bool is_model;         /* the image only says what the kernel accesses */
            uint64_t print_buffer; /* the size of the buffer for printf */
        } naming;
        struct {
            /* Home will read the source, and write the target. Either may be all zeros. */
            struct region source, target;
            bool overwrites; /* all of the target, and REQUEST_WROTE will say so */
        } ranges;
        struct block_request block;
        struct {
            uint64_t position; /* of the request that told of the operation */
            double seconds;    /* that it took, or 0 if that was not measured */
            double clock;      /* when it ended, by home's own clock */
        } time;
    };
};

enum reply_type {
    /* Any number of these may come before the reply proper. */
    REPLY_MAP,   /* chunk, and its descriptor */
    REPLY_UNMAP, /* chunk */
    REPLY_PRINT, /* a descriptor of what kernels on the ranks have printed */

    REPLY_DONE,
    REPLY_REFUSED,  /* there is no room, which the daemon has explained */
    REPLY_ON_RANKS, /* the launch is under way there, or if only considered should be offered */
    REPLY_AT_HOME,  /* the launch is to run at home, after a fence */
    REPLY_SAMPLE,   /* time `grid` blocks of it first; payload: the regions that those may write */
};

struct reply {
    enum reply_type type;
    bool is_remote;         /* some bytes are not at home alone */
    bool is_oversubscribed; /* home does not back every allocation */
    bool is_eager;          /* the host's faults on managed memory cannot be served */
    uint32_t chunk;
    uint32_t grid[3];
    uint64_t start, end; /* of an allocation, with its padding */
    uint64_t offset;     /* of a view, in its descriptor */
    uint64_t piece;      /* the most bytes that one copy should span while home is oversubscribed */
    uint64_t ipc_key;    /* see channel/guest.h */
};

/* The payload of the reply to REQUEST_ROOM. */
struct room {
    uint64_t available, total;
};
