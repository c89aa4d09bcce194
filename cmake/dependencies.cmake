# Converts the dependencies of the features to flags for libraries, packages and a static program.

# Sets `result` to the link dependencies of `target` as -l and -L flags. Unlike imported targets,
# these are valid in another project.
function(ctfkit_get_link_flags target result)
  get_property(libraries TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
  set(flags)
  foreach(library ${libraries})
    if(TARGET ${library})
      ctfkit_get_link_flags(${library} nested)
      list(APPEND flags ${nested})
    elseif(library MATCHES "^(/.*)/lib([^/]+)\\.(so|a)$")
      if(NOT CMAKE_MATCH_1 IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
        list(APPEND flags -L${CMAKE_MATCH_1})
      endif()
      list(APPEND flags -l${CMAKE_MATCH_2})
    elseif(library MATCHES "^-")
      list(APPEND flags ${library})
    else()
      list(APPEND flags -l${library})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES flags)
  set(${result} ${flags} PARENT_SCOPE)
endfunction()

# Sets `result` to `flags`, adapted for -static.
function(ctfkit_get_static_link_flags flags result)
  # yajl's upstream build names its archive libyajl_s.a.
  find_library(YAJL_ARCHIVE NAMES libyajl.a libyajl_s.a HINTS ${YAJL_LIBRARY_DIRS} REQUIRED)
  list(TRANSFORM flags REPLACE "^-lyajl$" ${YAJL_ARCHIVE})
  # An archive resolves only the references that precede it, and SQLite needs libm.
  set(${result} ${flags} -lm PARENT_SCOPE)
endfunction()
