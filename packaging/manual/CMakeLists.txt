set(output_directory ${CMAKE_CURRENT_BINARY_DIR}/share)
file(GLOB sources CONFIGURE_DEPENDS *.awk *.txt)
add_custom_command(OUTPUT ${output_directory}/man/man1/ctfkit.1
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/generate ${output_directory}
          ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:ctfkit>
  DEPENDS ctfkit generate ${sources} VERBATIM)
add_custom_target(ctfkit_manual ALL DEPENDS ${output_directory}/man/man1/ctfkit.1)

install(DIRECTORY ${output_directory}/man/ TYPE MAN)
install(DIRECTORY ${output_directory}/bash-completion ${output_directory}/zsh TYPE DATA)
