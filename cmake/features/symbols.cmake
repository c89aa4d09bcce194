include(CMakeDependentOption)
# A static program can dlopen a library only with the glibc version that it was linked against.
cmake_dependent_option(CTFKIT_SYMBOLS "Symbolize code addresses (needs libdw)" ON "NOT CTFKIT_STATIC" OFF)

if(CTFKIT_SYMBOLS)
  # Only the headers are used at build time: libdw is loaded on first use.
  pkg_check_modules(LIBDW REQUIRED libdw>=0.171)
  target_include_directories(ctfkit_objects SYSTEM PRIVATE ${LIBDW_INCLUDE_DIRS})
  target_link_libraries(ctfkit_objects PUBLIC ${CMAKE_DL_LIBS})
  file(GLOB sources CONFIGURE_DEPENDS src/symbols/*.c)
  target_sources(ctfkit_objects PRIVATE ${sources})
  target_compile_definitions(ctfkit_objects PRIVATE CTK_WITH_LIBDW)
endif()
