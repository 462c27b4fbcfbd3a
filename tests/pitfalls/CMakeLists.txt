# What goes wrong only with other flags, in another process, or at great sizes.

weft_add_test_program(${variant}.pitfalls.fast_math SOURCES fast_math_test.cpp LIBRARIES ${variant}.main)
set_source_files_properties(fast_math_test.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffast-math")
target_link_options(${variant}.pitfalls.fast_math PRIVATE -ffast-math)  # which flushes subnormal numbers

if(TARGET weft::compiled)
  weft_add_tests(${variant}.pitfalls LIBRARIES ${variant}.main weft::compiled
                 SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/fork_test.cpp" "${CMAKE_CURRENT_SOURCE_DIR}/large_test.cpp")
endif()
