// timemark_mpi.h, on four ranks.
#include <timemark_mpi.h>

#include "check.h"

// From docs/c.md.
void report(timemark_profiler *profiler);

// What this rank printed stays in `table`.
static char table[8192];

static timemark_status print(const timemark_profile *profile, MPI_Comm comm) {
    FILE *out = tmpfile();
    CHECK(out != NULL);
    const timemark_status status = timemark_mpi_print(profile, comm, out);
    CHECK(fseek(out, 0, SEEK_SET) == 0);
    table[fread(table, 1, sizeof table - 1, out)] = '\0';
    CHECK(fclose(out) == 0);
    (void)fputs(table, stdout);
    return status;
}

// Whether the row of `forces` has these ranks and calls.
static bool counts(long ranks, long calls) {
    char *row = strstr(table, "forces");
    return row && strtol(row + strlen("forces"), &row, 10) == ranks &&
           strtol(row, NULL, 10) == calls;
}

int main(void) {
    int rank = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    timemark_profiler *profiler = timemark_profiler_new();
    timemark_queue *queue = timemark_queue_cuda_on(NULL, rank % 2);
    timemark_track *track = timemark_track_new(profiler, "gpu", queue);
    for (int call = 0; call <= rank; call++) {
        OK(timemark_begin(track, "forces"));
        OK(timemark_end(track));
    }
    OK(timemark_step(profiler));
    timemark_profile *profile = timemark_finish(profiler);

    OK(print(profile, MPI_COMM_WORLD));
    CHECK(rank == 0 ? holds(table, "4 ranks") && counts(4, 10) : !*table);

    // The ranks of a part of the job are numbered as that part, and none is taken for absent.
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    OK(print(profile, half));
    CHECK(rank < 2 ? holds(table, "2 ranks") && counts(2, 4 + 2L * rank) : !*table);
    CHECK(!holds(table, "rank 3") && !holds(table, "of 4"));
    MPI_Comm_free(&half);

    // Nobody hangs when one rank has no profile, and all learn of it.
    CHECK(print(rank == 2 ? NULL : profile, MPI_COMM_WORLD) == TIMEMARK_MISUSE);
    CHECK(rank != 0 || counts(3, 7));

    report(profiler);
    timemark_profile_free(profile);
    timemark_track_free(track);
    timemark_queue_free(queue);
    timemark_profiler_free(profiler);
    MPI_Finalize();
    return 0;
}
