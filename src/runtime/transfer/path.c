#include "runtime/transfer/path.h"

void paths_begin(const struct paths *paths, const struct route *route)
{
    for (int i = 0; i < PATHS; i++)
        if (paths->at[i])
            paths->at[i]->begin(paths->at[i], route);
    for (int i = 0; i < PATHS; i++)
        if (paths->at[i] && paths->at[i]->pull)
            paths->at[i]->pull(paths->at[i], route);
}

void paths_receive(const struct paths *paths, const struct route *route)
{
    for (int i = PATHS - 1; i >= 0; i--)
        if (paths->at[i])
            paths->at[i]->receive(paths->at[i], route);
}

void paths_end(const struct paths *paths)
{
    for (int i = 0; i < PATHS; i++)
        if (paths->at[i] && paths->at[i]->end)
            paths->at[i]->end(paths->at[i]);
}

void paths_tend(const struct paths *paths)
{
    for (int i = 0; i < PATHS; i++)
        if (paths->at[i] && paths->at[i]->tend)
            paths->at[i]->tend(paths->at[i]);
}
