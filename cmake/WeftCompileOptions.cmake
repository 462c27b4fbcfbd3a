# Options for weft's own programs. None of them reaches a user of weft::weft.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_library(weft_warnings INTERFACE)
target_compile_options(weft_warnings INTERFACE -Wall -Wextra -Werror)

find_package(OpenMP QUIET COMPONENTS CXX)
add_library(weft_openmp_if_present INTERFACE)
target_link_libraries(weft_openmp_if_present INTERFACE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(WEFT_NATIVE_FLAG -mcpu=native)
else()
  set(WEFT_NATIVE_FLAG -march=native)
endif()
