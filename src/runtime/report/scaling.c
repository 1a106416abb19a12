#include "runtime/report/scaling.h"

#include <math.h>
#include <stdio.h>

#include "common/log.h"

/* GPUs are worth booking if they are used so well, and are so much faster than fewer. */
static const double EFFICIENCY_LEAST = 0.5, GAIN_LEAST = 1.25;

struct scaling scaling_for(struct cluster cluster)
{
    struct scaling scaling = {cluster};
    for (unsigned ranks = 2; ranks < cluster.gpus; ranks *= 2)
        scaling.at[scaling.count++].ranks = ranks;
    scaling.at[scaling.count++].ranks = cluster.gpus;
    return scaling;
}

void scaling_add(struct scaling *sum, const struct scaling *more)
{
    sum->home += more->home;
    sum->setup += more->setup;
    sum->overhead += more->overhead;
    for (unsigned i = 0; i < sum->count; i++) {
        struct scaling_point *point = &sum->at[i];
        point->seconds += more->at[i].seconds;
        point->steady += more->at[i].steady;
        point->memory = more->at[i].memory > point->memory ? more->at[i].memory : point->memory;
        losses_add(&point->losses, &more->at[i].losses, 1);
    }
}

/* When work that takes `before` shrinks to `after`, and `rest` stays. */
static double speedup(double before, double after, double rest)
{
    return after + rest > 0 ? (before + rest) / (after + rest) : 1;
}

static json_int_t worth_booking(const json_t *points, const char *key)
{
    json_int_t best = 1;
    double best_speedup = 1;
    size_t index;
    const json_t *point;
    json_array_foreach (points, index, point) {
        json_int_t ranks = json_integer_value(json_object_get(point, "ranks"));
        double own = json_number_value(json_object_get(point, key));
        if (own >= EFFICIENCY_LEAST * (double)ranks && own >= GAIN_LEAST * best_speedup) {
            best = ranks;
            best_speedup = own;
        }
    }
    return best;
}

void scaling_describe(const struct scaling *scaling, struct job_times job, json_t *report)
{
    double home = scaling->home, other_kernels = job.other_kernels;
    double rest = fmax(job.all - scaling->overhead - home, other_kernels);
    json_t *points = json_array();
    for (const struct scaling_point *point = scaling->at; point < scaling->at + scaling->count;
         point++) {
        struct losses losses = point->losses;
        losses_note(&losses, LIMIT_NO_STEP, other_kernels * (1 - 1.0 / point->ranks), 0);
        json_array_append_new(
            points, json_pack("{si sf sf sf sI so}", "ranks", (int)point->ranks, "speedup",
                              speedup(home, point->seconds, other_kernels), "job_speedup",
                              speedup(home, point->seconds, rest), "steady_speedup",
                              speedup(home - scaling->setup, point->steady, job.recurring),
                              "memory", (json_int_t)point->memory, "limit",
                              losses_to_json(&losses, point->seconds + other_kernels)));
    }
    const struct cluster *cluster = &scaling->cluster;
    json_object_set_new(
        report, "booking",
        json_pack("{sI sI sf sf si sf sf}", "ranks", worth_booking(points, "job_speedup"),
                  "steady_ranks", worth_booking(points, "steady_speedup"), "gpu_seconds",
                  home + other_kernels, "job_seconds", home + rest, "gpus_per_node",
                  (int)cluster->per_node, "link", cluster->link, "network", cluster->network));
    json_object_set_new(report, "prediction", points);
}

void scaling_tell(const json_t *report)
{
    char list[SCALING_POINTS_MAX * 24] = "";
    int length = 0;
    size_t index;
    const json_t *point, *booking = json_object_get(report, "booking");
    json_array_foreach (json_object_get(report, "prediction"), index, point)
        length +=
            snprintf(list + length, sizeof list - length, "%s%.1fx on %lld", index ? ", " : "",
                     json_number_value(json_object_get(point, "job_speedup")),
                     json_integer_value(json_object_get(point, "ranks")));
    json_int_t now = json_integer_value(json_object_get(booking, "ranks"));
    json_int_t longer = json_integer_value(json_object_get(booking, "steady_ranks"));
    char more[48] = "";
    if (longer > now)
        snprintf(more, sizeof more, ", or %lld for a much longer run", longer);
    log_line("predicted speed-up: %s GPUs; book %lld%s", list, now, more);
}
