set(tools "${PROJECT_SOURCE_DIR}/tools")

# The nested builds use the xsimd that this one found or fetched, so they need no network.
if(WEFT_FETCHED_XSIMD)
  set(xsimd_include_dir "${WEFT_FETCHED_XSIMD}/..")
else()
  get_target_property(xsimd_include_dir xsimd INTERFACE_INCLUDE_DIRECTORIES)
endif()

set(model "${CMAKE_CURRENT_BINARY_DIR}/resnet18")
add_test(NAME packaging.model COMMAND Python3::Interpreter "${tools}/seeded_resnet18.py" "${model}")
set_tests_properties(packaging.model PROPERTIES FIXTURES_SETUP seeded_model)

foreach(route find_package cpack add_subdirectory fetch_content)
  add_test(NAME packaging.${route}
           COMMAND "${CMAKE_COMMAND}" -DROUTE=${route} "-DWEFT_SOURCE_DIR=${PROJECT_SOURCE_DIR}" "-DMODEL=${model}"
                   -DVERSION=${PROJECT_VERSION} "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DGENERATOR=${CMAKE_GENERATOR}"
                   "-DXSIMD_DIR=${xsimd_DIR}" "-DXSIMD_PREFIX=${xsimd_include_dir}/.." "-DJSON_DIR=${nlohmann_json_DIR}"
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/use_weft.cmake")
  set_tests_properties(packaging.${route} PROPERTIES FIXTURES_REQUIRED seeded_model)
endforeach()

# Never built; it puts the consumer in the compilation database for clang-tidy.
add_library(packaging.consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp consumer/run_resnet18.cpp)
target_include_directories(packaging.consumer PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(packaging.consumer PRIVATE weft::io)

add_test(NAME packaging.layers COMMAND Python3::Interpreter "${tools}/check_layers.py")

# The libraries of every header and implementation file. Naming the system's own folder would break its order.
set(folders "$<TARGET_PROPERTY:headers_compile_alone,INCLUDE_DIRECTORIES>")
string(APPEND folders "$<SEMICOLON>$<TARGET_PROPERTY:protozero::protozero,INTERFACE_INCLUDE_DIRECTORIES>")
set(folders "$<FILTER:${folders},EXCLUDE,^/usr/include/?$>")
add_test(NAME packaging.public_headers COMMAND_EXPAND_LISTS
         COMMAND Python3::Interpreter "${tools}/check_public_headers.py" "${CMAKE_CXX_COMPILER}" -Wall -Wextra -Werror
                 "-isystem$<JOIN:${folders},$<SEMICOLON>-isystem>")
