# The required compiler, and the flags for all targets.
if(NOT (CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR "ctfkit needs GCC 16 or Clang 22, or later, but ${CMAKE_C_COMPILER} is "
                      "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}.")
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
  # Allows inlining of exported functions within the library.
  -fno-semantic-interposition
  # SLP vectorization packs pointers into vectors in the inner loops, only to unpack them again.
  -fno-tree-slp-vectorize
  # Vector types are passed only between inline functions, so the ABI is unaffected.
  -Wno-psabi
  $<$<BOOL:${CTFKIT_WERROR}>:-Werror>)
if(CTFKIT_SANITIZE)
  add_compile_options(-fsanitize=${CTFKIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CTFKIT_SANITIZE})
endif()

# On x86, GCC builds each vector constant from an integer register with three instructions, and
# places them before all of its uses. In the output formats' interpreters that is before every
# dispatch: a fifth of the instructions for printing text. This flag keeps the constants in memory.
include(CheckCompilerFlag)
set(vector_constants_flag -mtune-ctrl=^inter_unit_moves_to_vec)
check_compiler_flag(C ${vector_constants_flag} CTFKIT_HAS_VECTOR_CONSTANTS_FLAG)
if(CTFKIT_HAS_VECTOR_CONSTANTS_FLAG)
  add_compile_options(${vector_constants_flag})
endif()
