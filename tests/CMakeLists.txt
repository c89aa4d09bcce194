find_package(Python3 3.11 REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# ctfkit_add_test(NAME [NEEDS_CORPUS] [WORKING_DIRECTORY DIRECTORY] [ENVIRONMENT VARIABLE=VALUE...]
#                 COMMAND ARGUMENT...)
# With NEEDS_CORPUS, ctest reports the test as skipped if CTFKIT_CORPUS has no manifest.
function(ctfkit_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test NEEDS_CORPUS WORKING_DIRECTORY "ENVIRONMENT;COMMAND")
  if(test_NEEDS_CORPUS)
    list(PREPEND test_COMMAND
      ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/skip_if_missing ${CTFKIT_CORPUS}/MANIFEST.tsv)
  endif()
  add_test(NAME ${name} COMMAND ${test_COMMAND} WORKING_DIRECTORY "${test_WORKING_DIRECTORY}")
  set_tests_properties(${name} PROPERTIES
    TIMEOUT ${CTFKIT_TEST_TIMEOUT} SKIP_RETURN_CODE 77 ENVIRONMENT "${test_ENVIRONMENT}")
endfunction()

# Unit tests may use the library's internal headers.
add_library(fixture STATIC unit/fixture.c)
target_include_directories(fixture PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/bench)
target_link_libraries(fixture PUBLIC ctfkit_static PkgConfig::CMOCKA)
target_compile_definitions(fixture PUBLIC WITH_CODECS=$<BOOL:${CTFKIT_CODECS}>)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fixture)
  ctfkit_add_test(unit/${name} COMMAND ${name})
endforeach()

set(allocators malloc calloc realloc reallocarray aligned_alloc strdup open_memstream
  ctk_arena_allocate ctk_arena_copy ctk_arena_format ctk_arena_vformat ctk_grow_array)
list(TRANSFORM allocators PREPEND LINKER:--wrap=)
target_link_options(test_allocation_failure PRIVATE ${allocators})

# System tests run the programs, as a user would.
file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
foreach(source ${system_tests})
  get_filename_component(name ${source} NAME_WE)
  ctfkit_add_test(system/${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/system
    ENVIRONMENT CTFKIT_BUILD=${PROJECT_BINARY_DIR} CTFKIT_SANITIZE=${CTFKIT_SANITIZE}
    COMMAND Python3::Interpreter -B -m unittest ${name})
endforeach()

if(CTFKIT_PYTHON)
  add_subdirectory(python)
endif()

set(program $<TARGET_FILE:ctfkit>)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
  file(GENERATE OUTPUT emulated CONTENT "#!/bin/sh\nexec '${emulator}' '${program}' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  set(program ${CMAKE_CURRENT_BINARY_DIR}/emulated)
endif()
ctfkit_add_test(corpus NEEDS_CORPUS
  COMMAND ${CTFKIT_CORPUS}/../tools/check-corpus ${program} --corpus ${CTFKIT_CORPUS} --timeout 60
          --disputed ${CMAKE_CURRENT_SOURCE_DIR}/disputed.tsv)
ctfkit_add_test(corpus_round_trip NEEDS_CORPUS
  COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/corpus_round_trip.py ${program}
          ${CTFKIT_CORPUS})
