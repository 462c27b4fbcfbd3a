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
set(pc_requires "xsimd >= ${WEFT_XSIMD_MINIMUM}")
set(pc_cflags -pthread)
get_property(options TARGET weft PROPERTY INTERFACE_COMPILE_OPTIONS)
list(APPEND pc_cflags ${options})
if(WEFT_FETCHED_XSIMD)
  set(WEFT_XSIMD_IS_BUNDLED ON)
  # A folder of weft's own, so that no other copy of xsimd in the prefix is overwritten.
  set(bundle_dir "${CMAKE_INSTALL_INCLUDEDIR}/weft/bundled")
  install(DIRECTORY "${WEFT_FETCHED_XSIMD}" DESTINATION "${bundle_dir}")
  install(FILES "${WEFT_FETCHED_XSIMD}/../../LICENSE" DESTINATION "${bundle_dir}/xsimd" OPTIONAL)
  target_include_directories(weft INTERFACE "$<INSTALL_INTERFACE:${bundle_dir}>")
  set(pc_requires "")
  list(APPEND pc_cflags [[-I${includedir}/weft/bundled]])
endif()

configure_file("${CMAKE_CURRENT_LIST_DIR}/weftConfig.cmake.in" weftConfig.cmake @ONLY)
write_basic_package_version_file(weftConfigVersion.cmake COMPATIBILITY SameMinorVersion ${architecture})
install(FILES "${PROJECT_BINARY_DIR}/weftConfig.cmake" "${PROJECT_BINARY_DIR}/weftConfigVersion.cmake"
        DESTINATION "${package_dir}")

# pkg-config's files name every folder from their own, so that the prefix can move.
file(RELATIVE_PATH includedir_from_pc "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN pc_cflags " " pc_cflags)
configure_file("${CMAKE_CURRENT_LIST_DIR}/weft.pc.in" weft.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/weft.pc" DESTINATION "${CMAKE_INSTALL_DATADIR}/pkgconfig")
if(TARGET weft_compiled)
  configure_file("${CMAKE_CURRENT_LIST_DIR}/weft-compiled.pc.in" weft-compiled.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/weft-compiled.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME weft-${PROJECT_VERSION})
  if(TARGET weft_compiled)
    string(APPEND CPACK_PACKAGE_FILE_NAME -${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  endif()
  # Out of the way, so that there is no target package_source: it would pack .deps/ and build/ too.
  set(CPACK_SOURCE_OUTPUT_CONFIG_FILE "${PROJECT_BINARY_DIR}/CMakeFiles/CPackSourceConfig.cmake")
  include(CPack)
endif()
