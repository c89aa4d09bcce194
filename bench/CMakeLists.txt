add_executable(synthesize synthesize.c)

foreach(program read_fields write_events)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE ctfkit_static)
endforeach()

pkg_check_modules(LTTNG_UST IMPORTED_TARGET lttng-ust)
if(LTTNG_UST_FOUND)
  add_executable(shop shop.c)
  target_include_directories(shop SYSTEM PRIVATE .)
  target_link_libraries(shop PRIVATE PkgConfig::LTTNG_UST Threads::Threads)
endif()
