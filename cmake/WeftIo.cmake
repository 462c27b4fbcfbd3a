# weft::io adds nlohmann/json, which weft/io/safetensors.hpp needs. It exists only where that package does.

if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json CONFIG QUIET)
endif()
if(TARGET nlohmann_json::nlohmann_json)
  add_library(weft_io INTERFACE)
  add_library(weft::io ALIAS weft_io)
  target_link_libraries(weft_io INTERFACE weft::weft nlohmann_json::nlohmann_json)
endif()
