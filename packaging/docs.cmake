# The docs link to files of the checkout. In the installed copies, a link to an installed file is
# redirected, and any other becomes plain text.
set(docs ${CMAKE_INSTALL_FULL_DOCDIR}/docs)
file(RELATIVE_PATH headers_link ${docs} ${CMAKE_INSTALL_FULL_INCLUDEDIR}/ctfkit)
file(RELATIVE_PATH platforms_link ${docs} ${CMAKE_INSTALL_FULL_DATADIR}/ctfkit/platforms)

file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page ${pages})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${page})
  file(READ ${PROJECT_SOURCE_DIR}/${page} text)
  string(REGEX REPLACE "\\[([^]]*)]\\(\\.\\./(bench|cmake|packaging|python|scripts|src|tests)[^)]*\\)"
         "\\1" text "${text}")
  string(REPLACE "](../include/ctfkit" "](${headers_link}" text "${text}")
  string(REPLACE "](../platforms" "](${platforms_link}" text "${text}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${page} "${text}")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page} DESTINATION ${CMAKE_INSTALL_DOCDIR}/docs)
endforeach()

install(DIRECTORY ../docs TYPE DOC PATTERN *.md EXCLUDE)
install(DIRECTORY ../examples TYPE DOC PATTERN __pycache__ EXCLUDE)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)
