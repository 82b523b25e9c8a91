# The targets, the same for an install and for a build inside another project.

if(NOT TARGET timemark::timemark)
  add_library(timemark::timemark SHARED IMPORTED ${_timemark_scope})
  set_target_properties(timemark::timemark PROPERTIES
    IMPORTED_LOCATION "${timemark_LIBRARY_DIR}/libtimemark.so.0"
    IMPORTED_SONAME libtimemark.so.0)

  add_library(timemark::static STATIC IMPORTED ${_timemark_scope})
  set_target_properties(timemark::static PROPERTIES
    IMPORTED_LOCATION "${timemark_LIBRARY_DIR}/libtimemark.a"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m;rt;util")

  add_library(timemark::disabled INTERFACE IMPORTED ${_timemark_scope})
  set_target_properties(timemark::disabled PROPERTIES INTERFACE_COMPILE_DEFINITIONS TIMEMARK_DISABLE)

  set_target_properties(timemark::timemark timemark::static timemark::disabled PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${timemark_INCLUDE_DIR}")
endif()

# A compiled module suits one compiler only, so the user's own builds it.
if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET timemark::fortran)
  add_library(timemark_fortran STATIC EXCLUDE_FROM_ALL "${timemark_FORTRAN_SOURCE}")
  set_target_properties(timemark_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/timemark_fortran_module"
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(timemark_fortran PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/timemark_fortran_module")
  target_link_libraries(timemark_fortran PUBLIC timemark::timemark)
  add_library(timemark::fortran ALIAS timemark_fortran)
endif()
