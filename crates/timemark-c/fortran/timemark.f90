! timemark for Fortran 2008, over the C library: timemark.h documents the call of each name.
! It comes as source, because a compiled module suits one compiler only.
!
! - A name or a path ends at its last character that is not a blank.
! - A handle that was never made, or was freed, does nothing.
! - `stat` becomes 0, or a status of timemark.h, and timemark_last_error() then says why. With no
!   `stat`, failing to make a handle or to save is told on stderr. Nothing stops the program.
module timemark
    use, intrinsic :: iso_c_binding, only: c_associated, c_char, c_double, c_f_pointer, c_int, &
        c_int32_t, c_int64_t, c_intptr_t, c_null_char, c_null_ptr, c_ptr, c_size_t
    use, intrinsic :: iso_fortran_env, only: error_unit
    implicit none
    private

    public :: timemark_push, timemark_pop, timemark_next_step
    public :: timemark_queue, timemark_profiler, timemark_track, timemark_profile
    public :: timemark_queue_host, timemark_queue_cuda, timemark_queue_hip, timemark_queue_opencl
    public :: timemark_queue_mlu, timemark_queue_all, timemark_queue_free
    public :: timemark_profiler_new, timemark_profiler_global, timemark_profiler_label
    public :: timemark_profiler_limit_cost
    public :: timemark_profiler_reset, timemark_profiler_forget, timemark_profiler_free
    public :: timemark_track_new, timemark_begin, timemark_begin_on, timemark_next, timemark_end
    public :: timemark_add_bytes, timemark_add_flops, timemark_add_items, timemark_track_free
    public :: timemark_step, timemark_finish
    public :: timemark_profile_table, timemark_profile_save, timemark_profile_free
    public :: timemark_last_error

    ! `handle` is the pointer of the C library, for a program that mixes the languages.
    type :: timemark_queue
        type(c_ptr) :: handle = c_null_ptr
    end type timemark_queue

    type :: timemark_profiler
        type(c_ptr) :: handle = c_null_ptr
    end type timemark_profiler

    type :: timemark_track
        type(c_ptr) :: handle = c_null_ptr
    end type timemark_track

    type :: timemark_profile
        type(c_ptr) :: handle = c_null_ptr
    end type timemark_profile

    ! A stream is a c_ptr, as in hipfort, or an integer, as in CUDA Fortran and OpenACC.
    interface timemark_queue_cuda
        module procedure cuda_of_pointer, cuda_of_integer
    end interface timemark_queue_cuda

    interface timemark_queue_hip
        module procedure hip_of_pointer, hip_of_integer
    end interface timemark_queue_hip

    ! The shapes of the C calls.
    abstract interface
        type(c_ptr) function makes() bind(c)
            import :: c_ptr
            implicit none
        end function makes

        type(c_ptr) function makes_from(handle) bind(c)
            import :: c_ptr
            implicit none
            type(c_ptr), value :: handle
        end function makes_from

        type(c_ptr) function makes_on(handle, device) bind(c)
            import :: c_int, c_ptr
            implicit none
            type(c_ptr), value :: handle
            integer(c_int), value :: device
        end function makes_on

        integer(c_int32_t) function acts(handle) bind(c)
            import :: c_int32_t, c_ptr
            implicit none
            type(c_ptr), value :: handle
        end function acts

        integer(c_int32_t) function takes_text(handle, text) bind(c)
            import :: c_char, c_int32_t, c_ptr
            implicit none
            type(c_ptr), value :: handle
            character(kind=c_char), intent(in) :: text(*)
        end function takes_text

        integer(c_int32_t) function takes_count(handle, count) bind(c)
            import :: c_int32_t, c_int64_t, c_ptr
            implicit none
            type(c_ptr), value :: handle
            integer(c_int64_t), value :: count
        end function takes_count

        subroutine frees(handle) bind(c)
            import :: c_ptr
            implicit none
            type(c_ptr), value :: handle
        end subroutine frees

        subroutine takes_nothing() bind(c)
            implicit none
        end subroutine takes_nothing
    end interface

    procedure(takes_nothing), bind(c) :: timemark_pop, timemark_next_step
    procedure(makes), bind(c, name="timemark_queue_all") :: c_queue_all
    procedure(makes), bind(c, name="timemark_queue_host") :: c_queue_host
    procedure(makes_from), bind(c, name="timemark_queue_cuda") :: c_queue_cuda
    procedure(makes_on), bind(c, name="timemark_queue_cuda_on") :: c_queue_cuda_on
    procedure(makes_from), bind(c, name="timemark_queue_hip") :: c_queue_hip
    procedure(makes_on), bind(c, name="timemark_queue_hip_on") :: c_queue_hip_on
    procedure(makes_from), bind(c, name="timemark_queue_mlu") :: c_queue_mlu
    procedure(makes_on), bind(c, name="timemark_queue_mlu_on") :: c_queue_mlu_on
    procedure(makes_from), bind(c, name="timemark_queue_opencl") :: c_queue_opencl
    procedure(frees), bind(c, name="timemark_queue_free") :: c_queue_free
    procedure(makes), bind(c, name="timemark_profiler_new") :: c_profiler_new
    procedure(makes), bind(c, name="timemark_profiler_global") :: c_profiler_global
    procedure(acts), bind(c, name="timemark_profiler_reset") :: c_profiler_reset
    procedure(frees), bind(c, name="timemark_profiler_free") :: c_profiler_free
    procedure(takes_text), bind(c, name="timemark_begin") :: c_begin
    procedure(takes_text), bind(c, name="timemark_next") :: c_next
    procedure(acts), bind(c, name="timemark_end") :: c_end
    procedure(takes_count), bind(c, name="timemark_add_bytes") :: c_add_bytes
    procedure(takes_count), bind(c, name="timemark_add_flops") :: c_add_flops
    procedure(takes_count), bind(c, name="timemark_add_items") :: c_add_items
    procedure(frees), bind(c, name="timemark_track_free") :: c_track_free
    procedure(acts), bind(c, name="timemark_step") :: c_step
    procedure(makes_from), bind(c, name="timemark_finish") :: c_finish
    procedure(makes_from), bind(c, name="timemark_profile_table") :: c_profile_table
    procedure(takes_text), bind(c, name="timemark_profile_save") :: c_profile_save
    procedure(frees), bind(c, name="timemark_profile_free") :: c_profile_free
    procedure(makes), bind(c, name="timemark_last_error") :: c_last_error

    interface
        subroutine c_push(name) bind(c, name="timemark_push")
            import :: c_char
            implicit none
            character(kind=c_char), intent(in) :: name(*)
        end subroutine c_push

        integer(c_int32_t) function c_last_status() bind(c, name="timemark_last_status")
            import :: c_int32_t
            implicit none
        end function c_last_status

        integer(c_int32_t) function c_label(profiler, key, value) &
            bind(c, name="timemark_profiler_label")
            import :: c_char, c_int32_t, c_ptr
            implicit none
            type(c_ptr), value :: profiler
            character(kind=c_char), intent(in) :: key(*), value(*)
        end function c_label

        integer(c_int32_t) function c_limit_cost(profiler, share) &
            bind(c, name="timemark_profiler_limit_cost")
            import :: c_double, c_int32_t, c_ptr
            implicit none
            type(c_ptr), value :: profiler
            real(c_double), value :: share
        end function c_limit_cost

        integer(c_int32_t) function c_forget(profiler, queue) &
            bind(c, name="timemark_profiler_forget")
            import :: c_int32_t, c_ptr
            implicit none
            type(c_ptr), value :: profiler, queue
        end function c_forget

        type(c_ptr) function c_track_new(profiler, name, queue) bind(c, name="timemark_track_new")
            import :: c_char, c_ptr
            implicit none
            type(c_ptr), value :: profiler, queue
            character(kind=c_char), intent(in) :: name(*)
        end function c_track_new

        integer(c_int32_t) function c_begin_on(track, queue, name) bind(c, name="timemark_begin_on")
            import :: c_char, c_int32_t, c_ptr
            implicit none
            type(c_ptr), value :: track, queue
            character(kind=c_char), intent(in) :: name(*)
        end function c_begin_on

        integer(c_size_t) function strlen(text) bind(c)
            import :: c_ptr, c_size_t
            implicit none
            type(c_ptr), value :: text
        end function strlen
    end interface

contains

    subroutine timemark_push(name)
        character(len=*), intent(in) :: name
        call c_push(to_c(name))
    end subroutine timemark_push

    type(timemark_queue) function timemark_queue_all() result(queue)
        queue%handle = c_queue_all()
    end function timemark_queue_all

    type(timemark_queue) function timemark_queue_host() result(queue)
        queue%handle = c_queue_host()
    end function timemark_queue_host

    type(timemark_queue) function cuda_of_pointer(stream, device, stat) result(queue)
        type(c_ptr), intent(in) :: stream
        integer, intent(in), optional :: device
        integer, intent(out), optional :: stat
        queue = borrowed(c_queue_cuda, c_queue_cuda_on, stream, device, stat)
    end function cuda_of_pointer

    ! With no stream, it is the default one.
    type(timemark_queue) function cuda_of_integer(stream, device, stat) result(queue)
        integer(c_intptr_t), intent(in), optional :: stream
        integer, intent(in), optional :: device
        integer, intent(out), optional :: stat
        queue = cuda_of_pointer(as_pointer(stream), device, stat)
    end function cuda_of_integer

    type(timemark_queue) function hip_of_pointer(stream, device, stat) result(queue)
        type(c_ptr), intent(in) :: stream
        integer, intent(in), optional :: device
        integer, intent(out), optional :: stat
        queue = borrowed(c_queue_hip, c_queue_hip_on, stream, device, stat)
    end function hip_of_pointer

    type(timemark_queue) function hip_of_integer(stream, device, stat) result(queue)
        integer(c_intptr_t), intent(in), optional :: stream
        integer, intent(in), optional :: device
        integer, intent(out), optional :: stat
        queue = hip_of_pointer(as_pointer(stream), device, stat)
    end function hip_of_integer

    type(timemark_queue) function timemark_queue_mlu(raw, device, stat) result(queue)
        type(c_ptr), intent(in) :: raw
        integer, intent(in), optional :: device
        integer, intent(out), optional :: stat
        queue = borrowed(c_queue_mlu, c_queue_mlu_on, raw, device, stat)
    end function timemark_queue_mlu

    type(timemark_queue) function timemark_queue_opencl(raw, stat) result(queue)
        type(c_ptr), intent(in) :: raw
        integer, intent(out), optional :: stat
        queue%handle = made(c_queue_opencl(raw), stat)
    end function timemark_queue_opencl

    subroutine timemark_queue_free(queue)
        type(timemark_queue), intent(inout) :: queue
        call c_queue_free(queue%handle)
        queue%handle = c_null_ptr
    end subroutine timemark_queue_free

    type(timemark_profiler) function timemark_profiler_new() result(profiler)
        profiler%handle = c_profiler_new()
    end function timemark_profiler_new

    type(timemark_profiler) function timemark_profiler_global() result(profiler)
        profiler%handle = c_profiler_global()
    end function timemark_profiler_global

    subroutine timemark_profiler_label(profiler, key, value, stat)
        type(timemark_profiler), intent(in) :: profiler
        character(len=*), intent(in) :: key, value
        integer, intent(out), optional :: stat
        call give(c_label(profiler%handle, to_c(key), to_c(value)), stat)
    end subroutine timemark_profiler_label

    subroutine timemark_profiler_limit_cost(profiler, share, stat)
        type(timemark_profiler), intent(in) :: profiler
        real(c_double), intent(in) :: share
        integer, intent(out), optional :: stat
        call give(c_limit_cost(profiler%handle, share), stat)
    end subroutine timemark_profiler_limit_cost

    subroutine timemark_profiler_reset(profiler, stat)
        type(timemark_profiler), intent(in) :: profiler
        integer, intent(out), optional :: stat
        call give(c_profiler_reset(profiler%handle), stat)
    end subroutine timemark_profiler_reset

    subroutine timemark_profiler_forget(profiler, queue, stat)
        type(timemark_profiler), intent(in) :: profiler
        type(timemark_queue), intent(in) :: queue
        integer, intent(out), optional :: stat
        call give(c_forget(profiler%handle, queue%handle), stat)
    end subroutine timemark_profiler_forget

    subroutine timemark_profiler_free(profiler)
        type(timemark_profiler), intent(inout) :: profiler
        call c_profiler_free(profiler%handle)
        profiler%handle = c_null_ptr
    end subroutine timemark_profiler_free

    type(timemark_track) function timemark_track_new(profiler, name, queue, stat) result(track)
        type(timemark_profiler), intent(in) :: profiler
        character(len=*), intent(in) :: name
        type(timemark_queue), intent(in) :: queue
        integer, intent(out), optional :: stat
        track%handle = made(c_track_new(profiler%handle, to_c(name), queue%handle), stat)
    end function timemark_track_new

    subroutine timemark_begin(track, name, stat)
        type(timemark_track), intent(in) :: track
        character(len=*), intent(in) :: name
        integer, intent(out), optional :: stat
        call give(c_begin(track%handle, to_c(name)), stat)
    end subroutine timemark_begin

    subroutine timemark_begin_on(track, queue, name, stat)
        type(timemark_track), intent(in) :: track
        type(timemark_queue), intent(in) :: queue
        character(len=*), intent(in) :: name
        integer, intent(out), optional :: stat
        call give(c_begin_on(track%handle, queue%handle, to_c(name)), stat)
    end subroutine timemark_begin_on

    subroutine timemark_next(track, name, stat)
        type(timemark_track), intent(in) :: track
        character(len=*), intent(in) :: name
        integer, intent(out), optional :: stat
        call give(c_next(track%handle, to_c(name)), stat)
    end subroutine timemark_next

    subroutine timemark_end(track, stat)
        type(timemark_track), intent(in) :: track
        integer, intent(out), optional :: stat
        call give(c_end(track%handle), stat)
    end subroutine timemark_end

    subroutine timemark_add_bytes(track, bytes, stat)
        type(timemark_track), intent(in) :: track
        integer(c_int64_t), intent(in) :: bytes
        integer, intent(out), optional :: stat
        call give(c_add_bytes(track%handle, unsigned(bytes)), stat)
    end subroutine timemark_add_bytes

    subroutine timemark_add_flops(track, flops, stat)
        type(timemark_track), intent(in) :: track
        integer(c_int64_t), intent(in) :: flops
        integer, intent(out), optional :: stat
        call give(c_add_flops(track%handle, unsigned(flops)), stat)
    end subroutine timemark_add_flops

    subroutine timemark_add_items(track, items, stat)
        type(timemark_track), intent(in) :: track
        integer(c_int64_t), intent(in) :: items
        integer, intent(out), optional :: stat
        call give(c_add_items(track%handle, unsigned(items)), stat)
    end subroutine timemark_add_items

    subroutine timemark_track_free(track)
        type(timemark_track), intent(inout) :: track
        call c_track_free(track%handle)
        track%handle = c_null_ptr
    end subroutine timemark_track_free

    subroutine timemark_step(profiler, stat)
        type(timemark_profiler), intent(in) :: profiler
        integer, intent(out), optional :: stat
        call give(c_step(profiler%handle), stat)
    end subroutine timemark_step

    type(timemark_profile) function timemark_finish(profiler, stat) result(profile)
        type(timemark_profiler), intent(in) :: profiler
        integer, intent(out), optional :: stat
        profile%handle = made(c_finish(profiler%handle), stat)
    end function timemark_finish

    function timemark_profile_table(profile) result(table)
        type(timemark_profile), intent(in) :: profile
        character(len=:), allocatable :: table
        call from_c(c_profile_table(profile%handle), table)
    end function timemark_profile_table

    subroutine timemark_profile_save(profile, path, stat)
        type(timemark_profile), intent(in) :: profile
        character(len=*), intent(in) :: path
        integer, intent(out), optional :: stat
        call give_or_tell(c_profile_save(profile%handle, to_c(path)), stat)
    end subroutine timemark_profile_save

    subroutine timemark_profile_free(profile)
        type(timemark_profile), intent(inout) :: profile
        call c_profile_free(profile%handle)
        profile%handle = c_null_ptr
    end subroutine timemark_profile_free

    function timemark_last_error() result(message)
        character(len=:), allocatable :: message
        call from_c(c_last_error(), message)
    end function timemark_last_error

    type(timemark_queue) function borrowed(current, named, raw, device, stat) result(queue)
        procedure(makes_from) :: current
        procedure(makes_on) :: named
        type(c_ptr), intent(in) :: raw
        integer, intent(in), optional :: device
        integer, intent(out), optional :: stat
        if (present(device)) then
            queue%handle = made(named(raw, int(device, c_int)), stat)
        else
            queue%handle = made(current(raw), stat)
        end if
    end function borrowed

    type(c_ptr) function as_pointer(stream)
        integer(c_intptr_t), intent(in), optional :: stream
        as_pointer = c_null_ptr
        if (present(stream)) as_pointer = transfer(stream, c_null_ptr)
    end function as_pointer

    ! C would read a negative count as a vast one.
    pure integer(c_int64_t) function unsigned(count)
        integer(c_int64_t), intent(in) :: count
        unsigned = max(count, 0_c_int64_t)
    end function unsigned

    type(c_ptr) function made(handle, stat)
        type(c_ptr), intent(in) :: handle
        integer, intent(out), optional :: stat
        made = handle
        call give_or_tell(merge(0_c_int32_t, c_last_status(), c_associated(handle)), stat)
    end function made

    subroutine give(status, stat)
        integer(c_int32_t), intent(in) :: status
        integer, intent(out), optional :: stat
        if (present(stat)) stat = status
    end subroutine give

    subroutine give_or_tell(status, stat)
        integer(c_int32_t), intent(in) :: status
        integer, intent(out), optional :: stat
        character(len=:), allocatable :: message
        call give(status, stat)
        if (status /= 0 .and. .not. present(stat)) then
            call from_c(c_last_error(), message)
            write (error_unit, "(2a)") "timemark: ", message
        end if
    end subroutine give_or_tell

    ! Not of deferred length: gfortran keeps such a length in a static, which threads would share.
    pure function to_c(text)
        character(len=*), intent(in) :: text
        character(kind=c_char, len=len_trim(text) + 1) :: to_c
        to_c = text
        to_c(len(to_c):) = c_null_char
    end function to_c

    subroutine from_c(address, text)
        type(c_ptr), intent(in) :: address
        character(len=:), allocatable, intent(out) :: text
        character(kind=c_char), pointer :: letters(:)
        call c_f_pointer(address, letters, [strlen(address)])
        allocate (character(len=size(letters)) :: text)
        text(:) = transfer(letters, text)
    end subroutine from_c

end module timemark
