! Heat spreads along a ring that is split over MPI ranks. Each rank saves its profile, and the
! command shows them as one table.
!
!   module=$(pkg-config --variable fortran_source timemark)
!   mpifort "$module" heat.f90 $(pkg-config --libs timemark)
!   mpirun -n 4 ./a.out
!   timemark show heat-*.json
program heat
    use, intrinsic :: iso_fortran_env, only: int64, real64
    use mpi_f08, only: MPI_COMM_WORLD, MPI_REAL8, MPI_STATUS_IGNORE, MPI_Comm_rank, MPI_Comm_size, &
        MPI_Finalize, MPI_Init, MPI_Sendrecv
    use timemark
    implicit none

    integer, parameter :: cells = 100000, steps = 20
    real(real64), allocatable :: u(:)
    integer :: rank, ranks, left, right, step
    type(timemark_profiler) :: profiler
    type(timemark_queue) :: queue
    type(timemark_track) :: track
    type(timemark_profile) :: profile

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
    allocate (u(0:cells + 1), source=real(rank, real64))

    profiler = timemark_profiler_global()
    queue = timemark_queue_host() ! With OpenACC: timemark_queue_cuda(acc_get_cuda_stream(async))
    track = timemark_track_new(profiler, "compute", queue)

    do step = 1, steps
        call timemark_begin(track, "halo")
        call shift(u(cells), right, u(0), left)
        call shift(u(1), left, u(cells + 1), right)
        call timemark_next(track, "stencil")
        u(1:cells) = (u(0:cells - 1) + 2 * u(1:cells) + u(2:cells + 1)) / 4
        call timemark_add_items(track, int(cells, int64))
        call timemark_end(track)
        call timemark_step(profiler)
    end do

    profile = timemark_finish(profiler)
    call timemark_profile_save(profile, "heat-{rank}.json")
    call timemark_profile_free(profile)
    call timemark_track_free(track)
    call timemark_queue_free(queue)
    deallocate (u)
    call MPI_Finalize()

contains

    subroutine shift(sent, to, received, from)
        real(real64), intent(in) :: sent
        real(real64), intent(out) :: received
        integer, intent(in) :: to, from
        call MPI_Sendrecv(sent, 1, MPI_REAL8, to, 0, received, 1, MPI_REAL8, from, 0, &
            MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    end subroutine shift

end program heat
