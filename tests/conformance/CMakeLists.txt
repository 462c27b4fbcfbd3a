# Built only on request, by ./dev conformance.
file(GLOB tables CONFIGURE_DEPENDS tables/*.cpp)
weft_join_sources(tables ${tables})
list(TRANSFORM units REPLACE "\\|.*" "")
add_executable(conformance_runner EXCLUDE_FROM_ALL runner.cpp ${units})
target_link_libraries(conformance_runner PRIVATE ${variant}.options)

add_executable(onnx_runner EXCLUDE_FROM_ALL onnx_runner.cpp)
target_link_libraries(onnx_runner PRIVATE ${variant}.options weft::compiled weft::npz)
