# One runner for each file of tables/. Built only on request, by ./dev conformance.
add_library(conformance.runner OBJECT EXCLUDE_FROM_ALL runner.cpp)
target_link_libraries(conformance.runner PUBLIC ${variant}.options)
add_custom_target(conformance)

file(GLOB tables CONFIGURE_DEPENDS tables/*.cpp)
foreach(table IN LISTS tables)
  cmake_path(GET table STEM family)
  add_executable(conformance.${family} EXCLUDE_FROM_ALL "${table}")
  target_link_libraries(conformance.${family} PRIVATE conformance.runner)
  add_dependencies(conformance conformance.${family})
  string(APPEND runners "$<TARGET_FILE:conformance.${family}>\n")
endforeach()
file(GENERATE OUTPUT runners.txt CONTENT "${runners}")
