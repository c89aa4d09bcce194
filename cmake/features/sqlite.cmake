option(CTFKIT_SQLITE "Write SQLite databases (needs libsqlite3)" ON)

if(CTFKIT_SQLITE)
  pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.32)
  target_link_libraries(ctfkit_objects PUBLIC PkgConfig::SQLITE)
  set_source_files_properties(src/output/table/sqlite.c PROPERTIES COMPILE_DEFINITIONS CTK_WITH_SQLITE)
endif()
