option(CTFKIT_CODECS "Compress, encrypt and checksum packets (needs zlib, bzip2, liblzma, zstd and Nettle)" ON)

if(CTFKIT_CODECS)
  pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET zlib liblzma libzstd nettle)
  find_package(BZip2 REQUIRED)
  target_include_directories(ctfkit_objects SYSTEM PRIVATE ${BZIP2_INCLUDE_DIRS})
  target_link_libraries(ctfkit_objects PUBLIC PkgConfig::CODECS ${BZIP2_LIBRARIES})
  target_sources(ctfkit_objects PRIVATE
    src/codec/compression.c src/codec/cryptography.c src/codec/payload.c)
else()
  target_sources(ctfkit_objects PRIVATE src/codec/absent.c)
endif()
target_sources(ctfkit_objects PRIVATE src/codec/codec.c src/codec/key.c)
