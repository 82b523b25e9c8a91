# A user's project, which ci/c.sh copies out of the checkout, with the code of docs/c.md in manual/.
# It finds an install, or with TIMEMARK_URL fetches timemark and builds it for CUDA alone.
cmake_minimum_required(VERSION 3.18)
project(timemark_tests LANGUAGES C CXX Fortran)
enable_testing()

if(TIMEMARK_URL)
  include(manual/fetch.cmake)
else()
  find_package(timemark REQUIRED)
endif()

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
# Or a warning in our headers would be hidden.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -Wpedantic -Werror -fsanitize=address)
add_link_options(-fsanitize=address)

# program(NAME FILES file... LINKS library... [RUN command...])
function(program name)
  cmake_parse_arguments(PARSE_ARGV 1 the "" "" "FILES;LINKS;RUN")
  add_executable(${name} ${the_FILES})
  target_link_libraries(${name} PRIVATE ${the_LINKS})
  if(NOT the_RUN)
    set(the_RUN ${name})
  endif()
  add_test(NAME ${name} COMMAND ${the_RUN})
endfunction()

include_directories(cuda_toolkit)

program(manual FILES manual.cpp manual/simulate.c manual/measure.cpp LINKS timemark::timemark cuda)
program(relax FILES manual/relax.f90 LINKS timemark::fortran)
if(TIMEMARK_URL)
  program(vendors FILES vendors.c LINKS timemark::static RUN vendors cuda)
  return()
endif()

find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C Fortran)
set(mpirun mpirun --allow-run-as-root --oversubscribe --host localhost -n 4)

add_library(disabled_part OBJECT disabled.cpp)
target_link_libraries(disabled_part PRIVATE timemark::disabled)

program(regions FILES regions.c LINKS timemark::timemark OpenMP::OpenMP_C)
program(vendors FILES vendors.c LINKS timemark::static)
program(opencl FILES opencl.c LINKS timemark::timemark OpenCL)
program(ranks FILES ranks.c manual/report.c LINKS timemark::timemark MPI::MPI_C
  RUN ${mpirun} $<TARGET_FILE:ranks>)
program(classes FILES classes.cpp LINKS timemark::timemark disabled_part cuda)
program(at_exit FILES at_exit.cpp LINKS timemark::timemark cuda)
program(signals FILES signals.cpp LINKS timemark::static)
program(off FILES off.cpp LINKS timemark::timemark)
program(disabled FILES disabled.cpp LINKS timemark::disabled)
program(module FILES module.f90 LINKS timemark::fortran OpenMP::OpenMP_Fortran)

target_compile_definitions(disabled PRIVATE ALONE)
target_compile_options(timemark_fortran PRIVATE -std=f2008 -Wall -Wextra -Werror)
# PoCL and Open MPI leak, and so does the child of a fork.
set_tests_properties(opencl ranks at_exit signals PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
