cmake_minimum_required(VERSION 4.4)
project(ctfkit VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Read, write, repair and generate Common Trace Format traces")

option(CTFKIT_TESTS "Build the tests (needs cmocka)" OFF)
option(CTFKIT_BENCH "Build the programs that bench/run uses" OFF)
option(CTFKIT_PYTHON "Build the Python extension" OFF)
option(CTFKIT_PROGRAM "Build the ctfkit program and the tracer generator (needs libyaml)" ON)
option(CTFKIT_STATIC "Link the program with no shared library" OFF)
option(CTFKIT_WERROR "Treat warnings as errors" OFF)
set(CTFKIT_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 _TIME_BITS=64)
add_compile_options(
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
  -Wno-missing-field-initializers
  # Exported functions are then inlined within the library like any other.
  -fno-semantic-interposition
  # It packs pointers into vectors in the inner loops, only to unpack them again.
  -fno-tree-slp-vectorize
  # Vectors pass only between inline functions, so no calling convention is at stake.
  -Wno-psabi
  $<$<BOOL:${CTFKIT_WERROR}>:-Werror>)
if(CTFKIT_SANITIZE)
  add_compile_options(-fsanitize=${CTFKIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CTFKIT_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)

set(library_sources)
foreach(folder base schema metadata layout decode encode source live read write output tracer)
  file(GLOB sources CONFIGURE_DEPENDS src/${folder}/*.c)
  list(APPEND library_sources ${sources})
endforeach()

if(NOT CTFKIT_PROGRAM)
  list(FILTER library_sources EXCLUDE REGEX "/src/tracer/[^/]*$")
endif()

add_library(ctfkit_objects OBJECT ${library_sources})
target_include_directories(ctfkit_objects PUBLIC include PRIVATE src)
target_link_libraries(ctfkit_objects PUBLIC PkgConfig::YAJL Threads::Threads m)

# Features that need a library of their own, each with an option that turns it off.
file(GLOB features CONFIGURE_DEPENDS cmake/features/*.cmake)
foreach(feature ${features})
  include(${feature})
endforeach()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
ctfkit_link_flags(ctfkit_objects dependencies)

foreach(kind static shared)
  string(TOUPPER ${kind} type)
  add_library(ctfkit_${kind} ${type} $<TARGET_OBJECTS:ctfkit_objects>)
  add_library(ctfkit::${kind} ALIAS ctfkit_${kind})
  target_include_directories(ctfkit_${kind} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(ctfkit_${kind} PRIVATE ${dependencies})
  set_target_properties(ctfkit_${kind} PROPERTIES OUTPUT_NAME ctfkit EXPORT_NAME ${kind})
endforeach()
set(export_list ${PROJECT_SOURCE_DIR}/packaging/libctfkit.map)
target_link_options(ctfkit_shared PRIVATE LINKER:--version-script=${export_list})
set_target_properties(ctfkit_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${export_list})

if(CTFKIT_PROGRAM)
  file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
  add_executable(ctfkit ${cli_sources})
  if(CTFKIT_STATIC)
    ctfkit_archives("${dependencies}" archives)
    target_include_directories(ctfkit PRIVATE include)
    target_link_libraries(ctfkit PRIVATE -static $<TARGET_OBJECTS:ctfkit_objects> ${archives})
    add_dependencies(ctfkit ctfkit_objects)
  else()
    target_link_libraries(ctfkit PRIVATE ctfkit_static)
  endif()
endif()
add_subdirectory(packaging)
if(CTFKIT_PYTHON)
  add_subdirectory(python)
endif()

if(CTFKIT_BENCH OR CTFKIT_TESTS)
  add_subdirectory(bench)
endif()
if(CTFKIT_TESTS)
  foreach(source examples/sum.c examples/rtos/log_to_ctf.c)
    get_filename_component(example ${source} NAME_WE)
    add_executable(${example} ${source})
    target_link_libraries(${example} PRIVATE ctfkit_shared)
  endforeach()
  enable_testing()
  add_subdirectory(tests)
endif()
if(CTFKIT_SANITIZE MATCHES fuzzer)
  add_subdirectory(tests/fuzz)
endif()
