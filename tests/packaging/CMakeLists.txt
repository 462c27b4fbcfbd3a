# The nested builds use the xsimd that this one found or fetched, so they need no network.
if(WEFT_FETCHED_XSIMD)
  set(xsimd_include_dir "${WEFT_FETCHED_XSIMD}/..")
else()
  get_target_property(xsimd_include_dir xsimd INTERFACE_INCLUDE_DIRECTORIES)
endif()

foreach(route find_package find_package_fetched_xsimd add_subdirectory fetch_content)
  add_test(NAME packaging.${route}
           COMMAND "${CMAKE_COMMAND}" -DROUTE=${route} "-DWEFT_SOURCE_DIR=${PROJECT_SOURCE_DIR}"
                   "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/${route}" "-DCOMPILER=${CMAKE_CXX_COMPILER}"
                   "-DGENERATOR=${CMAKE_GENERATOR}" "-DXSIMD_DIR=${xsimd_DIR}" "-DJSON_DIR=${nlohmann_json_DIR}"
                   "-DXSIMD_SOURCE_DIR=${xsimd_include_dir}/.." -P "${CMAKE_CURRENT_SOURCE_DIR}/use_weft.cmake")
endforeach()

# Never built; it puts the consumer in the compilation database for clang-tidy.
add_library(packaging.consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
target_link_libraries(packaging.consumer PRIVATE weft::weft)
