# CPack runs this on the staged files, to apply Debian's differences from `cmake --install`.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)

file(RENAME ${share}/doc/ctfkit/LICENSE ${share}/doc/ctfkit/copyright)
# The README links to it.
file(CREATE_LINK copyright ${share}/doc/ctfkit/LICENSE SYMBOLIC)
if(EXISTS ${share}/man)
  execute_process(COMMAND gzip -9nr ${share}/man COMMAND_ERROR_IS_FATAL ANY)
  # Under /usr, Debian's zsh searches only vendor-completions.
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()
