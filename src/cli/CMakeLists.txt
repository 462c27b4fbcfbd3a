weft_require(CLI11)

add_executable(weft_command main.cpp)
set_target_properties(weft_command PROPERTIES OUTPUT_NAME weft INSTALL_RPATH_USE_LINK_PATH ON)
# The work is in the library.
target_compile_options(weft_command PRIVATE -O1)
target_link_libraries(weft_command PRIVATE weft::compiled weft::io weft::npz CLI11::CLI11 weft_warnings
                                           weft_openmp_if_present)
if(WEFT_INSTALL)
  # The link path leaves out folders inside the project, which is where ./dev keeps miniz.
  get_target_property(miniz_is_imported miniz::miniz IMPORTED)
  if(miniz_is_imported)
    set_target_properties(weft_command PROPERTIES INSTALL_RPATH "$<TARGET_FILE_DIR:miniz::miniz>")
  endif()
  install(TARGETS weft_command)
endif()
