if(NOT CTFKIT_PROGRAM)
  return()
endif()

# `ctfkit generate` reads its configuration with libyaml.
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
target_link_libraries(ctfkit_objects PUBLIC PkgConfig::YAML)

# The example firmware is also compiled for the host, so that warnings and linters cover it.
if(CTFKIT_TESTS)
  set(firmware ${PROJECT_SOURCE_DIR}/examples/firmware)
  set(generated ${PROJECT_BINARY_DIR}/firmware-host)
  add_custom_command(OUTPUT ${generated}/barectf.h ${generated}/barectf.c
    COMMAND ctfkit generate ${firmware}/config.yaml -c ${generated} -H ${generated} -m ${generated}
    DEPENDS ctfkit ${firmware}/config.yaml)
  add_library(firmware_objects OBJECT ${firmware}/main.c ${firmware}/string.c
    ${generated}/barectf.c)
  target_include_directories(firmware_objects SYSTEM PRIVATE ${generated} platforms)
endif()
