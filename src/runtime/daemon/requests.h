/* Serves the program's requests. */
#pragma once

#include "runtime/daemon/session.h"

enum served {
    SERVED_NOTHING, /* the ring is empty */
    SERVED_NEWS,    /* a request that nobody waits for */
    SERVED_WORK,
    SERVED_NONSENSE, /* which must end the session */
};

/* Takes the next request from the ring. Of a program that is gone it only counts the launches. */
enum served requests_serve_next(struct session *session);

/* Each serves the session's request, and returns -1 if that makes no sense. */
typedef int request_fn(struct session *session);

/* launch_requests.c */
request_fn serve_image, serve_kernel, serve_library, serve_reason, serve_describe, serve_saw_launch,
    serve_launch, serve_need, serve_offer, serve_consider, serve_output, serve_dead_launch;

/* memory_requests.c */
request_fn serve_saw_copy, serve_copy, serve_fetch, serve_wrote, serve_gather, serve_allocate,
    serve_discard, serve_free, serve_export, serve_room, serve_staging, serve_paging, serve_quiet,
    serve_hint;

/* source_requests.c */
request_fn serve_cubin, serve_source, serve_cache;

/* texture_requests.c */
request_fn serve_texture;

/* Gets home ready for the demand or, with NULL, for anything. Returns false after a refusal. */
bool requests_bring_home(struct session *session, const struct kernel *kernel,
                         const struct demand *demand, const struct region *overwritten);
