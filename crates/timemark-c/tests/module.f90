! The Fortran module, on the host and the stand-ins. It calls every procedure, since no compiler
! checks their interfaces against the library.
program test_module
    use, intrinsic :: iso_c_binding, only: c_associated, c_double, c_intptr_t, c_null_ptr
    use, intrinsic :: iso_fortran_env, only: int64
    use timemark
    implicit none

    character(len=32) :: name
    character(len=:), allocatable :: table
    integer :: i, stat
    type(timemark_profiler) :: profiler
    type(timemark_queue) :: host, queues(7), none
    type(timemark_track) :: track, unset
    type(timemark_profile) :: profile

    queues = [timemark_queue_cuda(), timemark_queue_cuda(0_c_intptr_t, device=1), &
        timemark_queue_hip(device=1), timemark_queue_hip(c_null_ptr), &
        timemark_queue_mlu(c_null_ptr), timemark_queue_mlu(c_null_ptr, 1), timemark_queue_all()]
    none = timemark_queue_cuda(c_null_ptr, device=99, stat=stat)
    call check(stat /= 0 .and. index(timemark_last_error(), "cuda:99") > 0, "a bad device")
    none = timemark_queue_opencl(c_null_ptr, stat)
    call check(stat /= 0 .and. .not. c_associated(none%handle), "a null OpenCL queue")
    call timemark_begin(unset, "nothing", stat)
    call check(stat /= 0, "a track that was never made")

    profiler = timemark_profiler_global()
    name = "stencil"
    do i = 1, 3
        call timemark_push(name)
        call timemark_pop()
        call timemark_next_step()
    end do
    profile = timemark_finish(profiler)
    table = timemark_profile_table(profile)
    read (table(index(table, "stencil") + len("stencil"):), *) i
    call check(i == 3 .and. index(table, "3 steps") > 0, "the free functions")
    call timemark_profile_free(profile)
    call timemark_profiler_free(profiler)
    profiler = timemark_profiler_new()
    host = timemark_queue_host()
    track = timemark_track_new(profiler, "cpu", host, stat)
    call check(stat == 0, "a track")
    call timemark_begin(track, "warm-up")
    call timemark_end(track)
    call timemark_profiler_reset(profiler)

    !$omp parallel do num_threads(4) private(name)
    do i = 1, 999
        name = repeat("x", 1 + modulo(i, 3))
        call timemark_begin(track, name)
        call timemark_add_bytes(track, 8_int64)
        call timemark_add_flops(track, 2_int64)
        call timemark_add_items(track, 1_int64)
        call timemark_next(track, "after")
        call timemark_end(track)
    end do
    call timemark_end(track, stat)
    call check(stat /= 0 .and. index(timemark_last_error(), "begun") > 0, "an end with no begin")

    do i = 1, size(queues)
        call timemark_begin_on(track, queues(i), "halo", stat)
        call check(stat == 0, "a region on another queue")
        call timemark_end(track)
        call timemark_profiler_forget(profiler, queues(i))
        call timemark_queue_free(queues(i))
    end do
    call timemark_step(profiler)
    call timemark_profiler_label(profiler, "rank", "5   ")
    call timemark_profiler_limit_cost(profiler, 5.0_c_double, stat)
    call check(stat /= 0 .and. index(timemark_last_error(), "of 5 ") > 0, "a bad budget")

    profile = timemark_finish(profiler)
    table = timemark_profile_table(profile)
    print "(a)", table
    call check(calls("x") == 333 .and. calls("xxx") == 333 .and. calls("after") == 999, "the calls")
    call check(index(table, "cuda:1") * index(table, "hip:1") > 0, "the named devices")
    call check(index(table, "warm-up") == 0, "the reset")

    name = "module-{rank}.json"
    call timemark_profile_save(profile, name, stat)
    open (newunit=i, file="module-5.json", status="old", action="read")
    close (i, status="delete")

    call timemark_profile_free(profile)
    call timemark_profile_free(profile)
    call timemark_track_free(track)
    call timemark_queue_free(host)
    call timemark_profiler_free(profiler)
    deallocate (table)

contains

    subroutine check(holds, what)
        logical, intent(in) :: holds
        character(len=*), intent(in) :: what
        if (.not. holds) then
            print "(4a)", "failed: ", what, "; the last error: ", timemark_last_error()
            error stop
        end if
    end subroutine check

    integer function calls(region)
        character(len=*), intent(in) :: region
        read (table(index(table, " " // region // " ") + len(region) + 1:), *) calls
    end function calls

end program test_module
