include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/weft")

install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/weft" TYPE INCLUDE)
install(TARGETS weft EXPORT weft INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
set(architecture ARCH_INDEPENDENT)
if(TARGET weft_compiled)
  install(TARGETS weft_compiled EXPORT weft)
  set(architecture "")
endif()
install(EXPORT weft NAMESPACE weft:: FILE weftTargets.cmake DESTINATION "${package_dir}")

set(WEFT_XSIMD_IS_BUNDLED OFF)
if(WEFT_FETCHED_XSIMD)
  set(WEFT_XSIMD_IS_BUNDLED ON)
  # A folder of weft's own, so that no other copy of xsimd in the prefix is overwritten.
  set(bundle_dir "${CMAKE_INSTALL_INCLUDEDIR}/weft/bundled")
  install(DIRECTORY "${WEFT_FETCHED_XSIMD}" DESTINATION "${bundle_dir}")
  install(FILES "${WEFT_FETCHED_XSIMD}/../../LICENSE" DESTINATION "${bundle_dir}/xsimd" OPTIONAL)
  target_include_directories(weft INTERFACE "$<INSTALL_INTERFACE:${bundle_dir}>")
endif()

configure_file("${CMAKE_CURRENT_LIST_DIR}/weftConfig.cmake.in" weftConfig.cmake @ONLY)
write_basic_package_version_file(weftConfigVersion.cmake COMPATIBILITY SameMinorVersion ${architecture})
install(FILES "${PROJECT_BINARY_DIR}/weftConfig.cmake" "${PROJECT_BINARY_DIR}/weftConfigVersion.cmake"
        DESTINATION "${package_dir}")
