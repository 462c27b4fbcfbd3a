#pragma once

// Every header that users include, but the adapters for other libraries.

#ifdef _WIN32
#include <windows.h>  // for its many macros
#endif

#include <weft/graph.hpp>
#include <weft/io/npy.hpp>
#include <weft/io/npz.hpp>
#include <weft/io/safetensors.hpp>
#include <weft/quant.hpp>
#include <weft/weft.hpp>

#ifdef __cpp_exceptions
#include <weft/onnx.hpp>
#endif
