function(add_python_test name)
  ctfkit_add_test(python/${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    ENVIRONMENT CTFKIT_BUILD=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/system
    COMMAND ${PROJECT_BINARY_DIR}/python/run ${ARGN})
endfunction()

# The other modules cover no more of the extension, and are slow under a sanitizer.
set(names test_arrow test_events test_spans test_wide_values test_writing)
if(NOT CTFKIT_SANITIZE)
  list(APPEND names test_dask test_parquet test_wheel)
endif()
foreach(name ${names})
  add_python_test(${name} -m unittest ${name})
endforeach()

if(NOT CTFKIT_SANITIZE)
  add_python_test(corpus corpus.py ${CTFKIT_CORPUS} NEEDS_CORPUS)
endif()
