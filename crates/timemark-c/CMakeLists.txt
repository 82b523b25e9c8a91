# Builds the C library with cargo, and installs it with its headers. docs/c.md tells how.
cmake_minimum_required(VERSION 3.18)
project(timemark LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "timemark's CMake build is for Linux")
endif()

# Each is on by default, because its library is loaded at run time.
option(TIMEMARK_CUDA "Time CUDA streams" ON)
option(TIMEMARK_HIP "Time HIP streams" ON)
option(TIMEMARK_OPENCL "Time OpenCL queues" ON)
option(TIMEMARK_MLU "Time Cambricon MLU queues" ON)
option(TIMEMARK_CUPTI "With CUDA: kernel times, through CUPTI" ON)
option(TIMEMARK_NVML "With CUDA: a benchmark's clocks and throttling, through NVML" ON)
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(TIMEMARK_COMMAND "Build and install the timemark command too" ${is_top_level})

# Not CMAKE_BUILD_TYPE: a program's debug build still wants cheap regions.
set(TIMEMARK_CARGO_PROFILE release CACHE STRING "Cargo's profile: release or dev")
set(TIMEMARK_RUSTC_FLAGS "" CACHE STRING "More flags for rustc, on the last crate of each build")
set(default_target_dir "$ENV{CARGO_TARGET_DIR}")
if(NOT default_target_dir)
  set(default_target_dir "${PROJECT_BINARY_DIR}/cargo")
endif()
set(TIMEMARK_CARGO_TARGET_DIR "${default_target_dir}" CACHE PATH "Cargo's target folder")

find_program(TIMEMARK_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT TIMEMARK_CARGO)
  message(FATAL_ERROR "Building timemark needs cargo. Install Rust, or make a binary archive "
                      "on another machine with ${PROJECT_SOURCE_DIR}/archive.sh")
endif()
execute_process(COMMAND "${TIMEMARK_CARGO}" pkgid --offline
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE package ERROR_VARIABLE complaint)
if(NOT package MATCHES "[#@]([0-9]+\\.[0-9]+\\.[0-9]+)")
  message(FATAL_ERROR "${TIMEMARK_CARGO} cannot read timemark's version: ${complaint}")
endif()
set(version ${CMAKE_MATCH_1})

set(features "")
set(wanted CUDA HIP OPENCL MLU)
if(TIMEMARK_CUDA)
  list(APPEND wanted CUPTI NVML)
endif()
foreach(name IN LISTS wanted)
  if(TIMEMARK_${name})
    string(TOLOWER "${name}," feature)
    string(APPEND features ${feature})
  endif()
endforeach()

string(REGEX REPLACE "^dev$" debug folder "${TIMEMARK_CARGO_PROFILE}")
get_filename_component(target_dir "${TIMEMARK_CARGO_TARGET_DIR}" ABSOLUTE BASE_DIR "${PROJECT_BINARY_DIR}")
set(built "${target_dir}/${folder}/libtimemark_c")
separate_arguments(rustc_flags UNIX_COMMAND "${TIMEMARK_RUSTC_FLAGS}")
set(timemark_LIBRARY_DIR "${PROJECT_BINARY_DIR}/lib")
set(timemark_INCLUDE_DIR "${PROJECT_SOURCE_DIR}/include")
set(library "${timemark_LIBRARY_DIR}/libtimemark")
file(MAKE_DIRECTORY "${timemark_LIBRARY_DIR}")
file(CREATE_LINK libtimemark.so.0 "${library}.so" SYMBOLIC)

# It always runs, since cargo knows best what is stale.
add_custom_target(timemark_cargo ALL
  COMMAND "${TIMEMARK_CARGO}" rustc --lib --locked --profile "${TIMEMARK_CARGO_PROFILE}"
          --target-dir "${target_dir}" --no-default-features "--features=${features}" -- ${rustc_flags}
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}.so" "${library}.so.0"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}.a" "${library}.a"
  BYPRODUCTS "${library}.so.0" "${library}.a"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

if(TIMEMARK_COMMAND)
  if(TIMEMARK_CUDA)
    string(APPEND features cudarc,)
  endif()
  add_custom_target(timemark_command ALL
    COMMAND "${TIMEMARK_CARGO}" rustc -p timemark-cli --bin timemark --locked
            --profile "${TIMEMARK_CARGO_PROFILE}" --target-dir "${target_dir}"
            --no-default-features "--features=${features}run" -- ${rustc_flags}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${PROJECT_BINARY_DIR}/bin"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${target_dir}/${folder}/timemark"
            "${PROJECT_BINARY_DIR}/bin/timemark"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)
  add_dependencies(timemark_command timemark_cargo)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/bin/timemark" TYPE BIN)
endif()

# For FetchContent and add_subdirectory.
set(timemark_FORTRAN_SOURCE "${PROJECT_SOURCE_DIR}/fortran/timemark.f90")
set(_timemark_scope GLOBAL)
include(cmake/timemarkTargets.cmake)
add_dependencies(timemark::timemark timemark_cargo)
add_dependencies(timemark::static timemark_cargo)

# The install names no absolute path, so it can be moved.
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/timemark")
set(data_dir "${CMAKE_INSTALL_DATADIR}/timemark")
configure_package_config_file(cmake/timemarkConfig.cmake.in timemarkConfig.cmake
  INSTALL_DESTINATION "${package_dir}"
  PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR data_dir)
write_basic_package_version_file(timemarkConfigVersion.cmake
  VERSION ${version} COMPATIBILITY SameMajorVersion)
foreach(dir LIBDIR INCLUDEDIR DATADIR)
  file(RELATIVE_PATH pc_${dir} "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_${dir}}")
  string(REGEX REPLACE "/$" "" pc_${dir} "${pc_${dir}}")
endforeach()
configure_file(cmake/timemark.pc.in timemark.pc @ONLY)

install(FILES "${library}.so" "${library}.a" TYPE LIB)
install(PROGRAMS "${library}.so.0" TYPE LIB)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES fortran/timemark.f90 LICENSE-APACHE LICENSE-MIT DESTINATION "${data_dir}")
install(FILES "${PROJECT_BINARY_DIR}/timemark.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES cmake/timemarkTargets.cmake "${PROJECT_BINARY_DIR}/timemarkConfig.cmake"
              "${PROJECT_BINARY_DIR}/timemarkConfigVersion.cmake" DESTINATION "${package_dir}")
