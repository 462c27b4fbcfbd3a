# weft::io adds nlohmann/json, which weft/io/safetensors.hpp needs, and weft::npz adds miniz, which weft/io/npz.hpp
# needs. Each exists only where its package does.

function(weft_add_format_target name package)
  if(NOT TARGET ${package}::${package})
    find_package(${package} CONFIG QUIET)
  endif()
  if(TARGET ${package}::${package})
    add_library(weft_${name} INTERFACE)
    add_library(weft::${name} ALIAS weft_${name})
    target_link_libraries(weft_${name} INTERFACE weft::weft ${package}::${package})
  endif()
endfunction()

weft_add_format_target(io nlohmann_json)
weft_add_format_target(npz miniz)
