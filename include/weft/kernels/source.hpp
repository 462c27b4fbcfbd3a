#pragma once

#include <bit>
#include <cstddef>
#include <span>

#include "weft/core/array.hpp"
#include "weft/kernels/copy_block.hpp"

namespace weft::detail {

/// One input of a formula, over a block of rows.
struct Stream {
  const std::byte* data;
  Index row_bytes;
  bool repeated;  ///< each row is one value; otherwise rows are contiguous
};

inline namespace WEFT_ISA {

/// The block copies for elements of 1, 2, 4 and 8 bytes. A program compiles only those that it uses.
struct Copiers {
  CopyBlock by_size[4];

  CopyBlock operator[](Index size) const { return by_size[std::countr_zero(static_cast<std::size_t>(size))]; }
};

template <std::size_t Sizes, std::size_t Size>
constexpr CopyBlock copier_if_used() {
  if constexpr ((Sizes & Size) != 0) {
    return copy_block_of_size<Size>;
  } else {
    return nullptr;
  }
}

/// `Sizes` is the bitwise or of the element sizes.
template <std::size_t Sizes>
inline constexpr Copiers copiers_for = {
    {copier_if_used<Sizes, 1>(), copier_if_used<Sizes, 2>(), copier_if_used<Sizes, 4>(), copier_if_used<Sizes, 8>()}};

/// An elementwise function of some streams: all that kernels know of an expression.
struct Formula {
  using Run = void (*)(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes, Index rows,
                       Index cols);

  /// Writes `rows` contiguous rows. Null for the formula that just returns its one input.
  Run run;
  const void* state;
  const Copiers* copiers;
  double cycles;  ///< roughly, for one element
  /// If not 0, a row length at which it keeps in registers every input but the first, if each repeats one row.
  Index held_cols = 0;
};

template <class T>
inline constexpr Formula identity_formula = {nullptr, nullptr, &copiers_for<sizeof(T)>, sizeof(T) / 16.0};

/// Values that are computed when asked for: a formula and its inputs, which broadcast.
struct Source {
  Formula formula;
  std::span<const Array> inputs;
  DType type;
  /// For a reduction, if not null: like the formula's `run`, but it folds each row to one value as it computes it.
  Formula::Run fold_each_row = nullptr;
  /// The same, but it folds the rows into one.
  Formula::Run fold_each_column = nullptr;
};

template <class T>
Source source_of(const Array& array) {
  return {identity_formula<T>, {&array, 1}, dtype_v<T>};
}

}  // namespace WEFT_ISA
}  // namespace weft::detail
