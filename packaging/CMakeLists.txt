# The contents of `cmake --install` and of the Debian package.
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/ctfkit)
set(platforms_directory ${CMAKE_INSTALL_DATADIR}/ctfkit/platforms)

install(TARGETS ctfkit_static ctfkit_shared EXPORT ctfkit
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ../include/ctfkit TYPE INCLUDE)
install(DIRECTORY ../platforms/ DESTINATION ${platforms_directory})
include(docs.cmake)
if(CTFKIT_PROGRAM)
  set_target_properties(ctfkit PROPERTIES EXPORT_NAME program)
  install(TARGETS ctfkit EXPORT ctfkit)
  if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    message(NOTICE "The man pages and completions need CMAKE_CROSSCOMPILING_EMULATOR; skipped.")
  else()
    add_subdirectory(manual)
  endif()
endif()

install(EXPORT ctfkit NAMESPACE ctfkit:: FILE ctfkit-targets.cmake DESTINATION ${package_directory})
configure_package_config_file(ctfkit-config.cmake.in ctfkit-config.cmake
  INSTALL_DESTINATION ${package_directory} PATH_VARS platforms_directory
  NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(ctfkit-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ctfkit-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/ctfkit-config-version.cmake
        DESTINATION ${package_directory})

# Paths in ctfkit.pc are relative to that file, so that the installed tree is relocatable.
foreach(directory INCLUDEDIR DATADIR)
  file(RELATIVE_PATH relative_${directory}
       ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_${directory}})
endforeach()
list(JOIN dependencies " " private_libraries)
configure_file(ctfkit.pc.in ctfkit.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ctfkit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# A project that embeds ctfkit makes its own packages.
if(PROJECT_IS_TOP_LEVEL)
  set(CTFKIT_MAINTAINER "The ctfkit authors" CACHE STRING
      "Maintainer of the Debian package, as NAME <ADDRESS>")
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
      OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian.cmake)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "${CTFKIT_MAINTAINER}")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "The ctfkit program, its C library and headers, and platforms for generated tracers.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
  if(CTFKIT_SYMBOLS)
    # libdw is loaded with dlopen, so dpkg-shlibdeps does not detect it.
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdw1)
  endif()
  include(CPack)
endif()
