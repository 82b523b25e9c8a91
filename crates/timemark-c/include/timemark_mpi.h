// One table for the ranks of a communicator. C99 or C++, and header only: it is compiled with
// your MPI, and the library links none.
#ifndef TIMEMARK_MPI_H
#define TIMEMARK_MPI_H

#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "timemark.h"

#ifndef TIMEMARK_DISABLE

static inline void timemark_detail_mpi_label(timemark_profile *profile, const char *key,
                                             int value) {
    char text[16];
    (void)snprintf(text, sizeof text, "%d", value);
    timemark_profile_set_label(profile, key, text);
}

// Adds the profile that `rank` of `count` sent, or says on stderr why it cannot.
static inline timemark_status timemark_detail_mpi_add(timemark_ranks *ranks, int rank, int count,
                                                      const char *bytes, int size) {
    if (size == 0) {
        (void)fprintf(stderr, "timemark: rank %d gave no profile\n", rank);
        return TIMEMARK_MISUSE;
    }
    timemark_profile *profile = timemark_profile_from_bytes(bytes, (size_t)size);
    // The launcher's labels are those of the whole job, and the table is of this communicator.
    timemark_detail_mpi_label(profile, "rank", rank);
    timemark_detail_mpi_label(profile, "world_size", count);
    const timemark_status status = timemark_ranks_add(ranks, profile);
    if (status != TIMEMARK_OK) {
        (void)fprintf(stderr, "timemark: rank %d: %s\n", rank, timemark_last_error());
    }
    timemark_profile_free(profile);
    return status;
}

// The root's part. It takes the profiles one by one, so that it holds one at a time.
static inline timemark_status timemark_detail_mpi_root(MPI_Comm comm, FILE *out, const char *own,
                                                       int own_size, char *buffer, int capacity) {
    int count = 0;
    MPI_Comm_size(comm, &count);
    timemark_ranks *ranks = timemark_ranks_new();
    timemark_status status = timemark_detail_mpi_add(ranks, 0, count, own, own_size);
    for (int rank = 1; rank < count; rank++) {
        MPI_Status received;
        int size = 0;
        // Asked for in turn, or thousands of early messages would wait in the root's memory.
        MPI_Send(buffer, 0, MPI_BYTE, rank, 0, comm);
        MPI_Recv(buffer, capacity, MPI_BYTE, rank, 0, comm, &received);
        MPI_Get_count(&received, MPI_BYTE, &size);
        const timemark_status added = timemark_detail_mpi_add(ranks, rank, count, buffer, size);
        status = status == TIMEMARK_OK ? added : status;
    }
    if (!out || fprintf(out, "%s\n", timemark_ranks_table(ranks)) < 0 || fflush(out) != 0) {
        (void)fputs("timemark: cannot write the table of the ranks\n", stderr);
        status = TIMEMARK_IO;
    }
    timemark_ranks_free(ranks);
    return status;
}

#endif

// Gathers the profiles of `comm`, and on its rank 0 prints their table to `out`. It is collective:
// call it on every rank, before MPI_Finalize. All get the same status.
//
// A rank may pass null. The table then lacks it, the status is a failure, and rank 0 names the
// cause on stderr. A failure of MPI itself ends the job.
static inline timemark_status timemark_mpi_print(const timemark_profile *profile, MPI_Comm comm,
                                                 FILE *out) {
#ifdef TIMEMARK_DISABLE
    (void)profile, (void)comm, (void)out;
    return TIMEMARK_OK;
#else
    // A communicator of our own, so that no message of the program's is taken for ours.
    MPI_Comm own = MPI_COMM_NULL;
    if (MPI_Comm_dup(comm, &own) != MPI_SUCCESS) {
        (void)fputs("timemark: cannot duplicate the communicator\n", stderr);
        return TIMEMARK_MISUSE;
    }
    MPI_Comm_set_errhandler(own, MPI_ERRORS_ARE_FATAL);

    size_t length = 0;
    const char *bytes = (const char *)timemark_profile_to_bytes(profile, &length);
    int size = length > INT_MAX ? 0 : (int)length;
    int rank = 0;
    int largest = 0;
    MPI_Comm_rank(own, &rank);
    MPI_Reduce(&size, &largest, 1, MPI_INT, MPI_MAX, 0, own);

    char *buffer = rank == 0 ? (char *)malloc((size_t)largest + 1) : NULL;
    int status = rank == 0 && !buffer ? TIMEMARK_IO : TIMEMARK_OK;
    MPI_Bcast(&status, 1, MPI_INT, 0, own);
    if (status == TIMEMARK_OK && rank == 0) {
        status = timemark_detail_mpi_root(own, out, bytes, size, buffer, largest);
    } else if (status == TIMEMARK_OK) {
        MPI_Recv(&largest, 0, MPI_BYTE, 0, 0, own, MPI_STATUS_IGNORE);
        MPI_Send(bytes, size, MPI_BYTE, 0, 0, own);
    } else if (rank == 0) {
        (void)fputs("timemark: no memory to gather the profiles in\n", stderr);
    }
    MPI_Bcast(&status, 1, MPI_INT, 0, own);
    free(buffer);
    MPI_Comm_free(&own);
    return (timemark_status)status;
#endif
}

#endif
