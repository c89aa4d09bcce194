# The extension module of the Python package. pyproject.toml enables it for a wheel. Any other build
# also assembles an importable package, with BUILD/python/run as its interpreter.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(ctfkit_python MODULE ${sources})
target_compile_definitions(ctfkit_python PRIVATE Py_LIMITED_API=0x030a0000)
target_link_libraries(ctfkit_python PRIVATE ctfkit_static Python::Module)
# Only the module's entry point is exported, so it can share a process with libctfkit.so.
target_link_options(ctfkit_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${CMAKE_CURRENT_BINARY_DIR}/ctfkit)
set_target_properties(ctfkit_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})
install(TARGETS ctfkit_python LIBRARY DESTINATION ctfkit COMPONENT python EXCLUDE_FROM_ALL)

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ctfkit ctfkit/*.py)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ctfkit/${module} ${package}/${module} SYMBOLIC)
endforeach()

# An interpreter wrapper with that package on its path. The ASan runtime must be loaded first.
set(settings "PYTHONPATH='${CMAKE_CURRENT_BINARY_DIR}'\${PYTHONPATH:+:$PYTHONPATH}")
if(CTFKIT_SANITIZE MATCHES address)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  # ASan intercepts C++ exceptions, which DuckDB throws, only if libstdc++ is preloaded too.
  find_library(CXX_RUNTIME libstdc++.so.6 HINTS ${Python_STDLIB}/.. REQUIRED)
  string(APPEND settings
         " LD_PRELOAD='${runtime} ${CXX_RUNTIME}' ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc")
endif()
file(GENERATE OUTPUT run CONTENT "#!/bin/sh\n${settings} exec '${Python_EXECUTABLE}' -B \"$@\"\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE)
