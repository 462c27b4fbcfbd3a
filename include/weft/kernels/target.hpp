#pragma once

#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/kernels/source.hpp"

namespace weft::detail::inline WEFT_ISA {

/// An epilogue simple enough to apply in registers: up to two inputs added in order, then a clamp.
struct SimpleEpilogue {
  std::size_t addends[2] = {};
  std::size_t addend_count = 0;
  bool clamped = false;
  double low = 0;
  double high = 0;
  /// If not null, a function of one input that then runs on the stored results, in place, while they are in L1.
  Formula::Run activation = nullptr;
  const void* activation_state = nullptr;
};

/// Where the result of a matmul, convolution or pooling goes: through an elementwise epilogue, into `out`.
struct Target {
  const Array& out;
  Source epilogue;
  std::size_t result_input;      ///< the input of the epilogue that the result is; its array is a placeholder
  const SimpleEpilogue* simple;  ///< the epilogue once more, if it is that simple
};

template <class T>
inline constexpr Array result_placeholder = {nullptr, dtype_v<T>, {}, nullptr};

inline constexpr SimpleEpilogue no_epilogue;

/// The target that just stores the result.
template <class T>
Target target_of(const Array& out) {
  return {out, source_of<T>(result_placeholder<T>), 0, &no_epilogue};
}

}  // namespace weft::detail::inline WEFT_ISA
