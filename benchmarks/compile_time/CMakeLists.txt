# ./dev bench --compile-time takes the commands of these targets from the compilation database, and times them itself.

function(weft_add_timed_program name source)
  add_library(compile_time.${name} OBJECT EXCLUDE_FROM_ALL ${source})
  target_include_directories(compile_time.${name} PRIVATE ..)
  target_compile_options(compile_time.${name} PRIVATE -O2 ${WEFT_NATIVE_FLAG} -DNDEBUG)
  target_link_libraries(compile_time.${name} PRIVATE ${ARGN})
endfunction()

foreach(program softmax network)
  weft_add_timed_program(weft_${program} weft_${program}.cpp weft::weft)
  if(TARGET Eigen3::Eigen)
    weft_add_timed_program(eigen_${program} eigen_${program}.cpp Eigen3::Eigen)
  endif()
endforeach()

if(TARGET weft::compiled)
  weft_add_timed_program(weft_network_compiled weft_network.cpp weft::compiled)
endif()

foreach(nodes 50 100)
  weft_add_timed_program(weft_chain${nodes} weft_chain.cpp weft::weft)
  weft_add_timed_program(plain_chain${nodes} plain_chain.cpp)
  foreach(library weft plain)
    target_compile_definitions(compile_time.${library}_chain${nodes} PRIVATE NODES=${nodes})
  endforeach()
endforeach()
