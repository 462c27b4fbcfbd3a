# ./dev installs OpenBLAS where there is conda. Elsewhere it must come from the system.
find_path(WEFT_CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas)
find_library(WEFT_OPENBLAS_LIBRARY openblas)
if(NOT WEFT_CBLAS_INCLUDE_DIR OR NOT WEFT_OPENBLAS_LIBRARY)
  message(WARNING "weft::blas is not tested, because OpenBLAS is missing (Debian: libopenblas-dev)")
  return()
endif()

weft_add_test_program(${variant}.blas SOURCES blas_test.cpp LIBRARIES ${variant}.main "${WEFT_OPENBLAS_LIBRARY}")
target_include_directories(${variant}.blas SYSTEM PRIVATE "${WEFT_CBLAS_INCLUDE_DIR}")
