#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/copy_block.hpp"
#include "weft/kernels/tile.hpp"

// The packed form of a right matrix: panels of `panel_cols` columns, one after another, each dense from its first row
// to its last. The last panel is narrower, and padded with zeros to whole vectors.

namespace weft::detail::inline WEFT_ISA {

template <class T>
constexpr Index padded_cols(Index cols) {
  return round_up(cols, simd::lanes<T>);
}

/// The row length of the panel that starts at column `col` of `cols`.
template <class T>
constexpr Index panel_width(Index col, Index cols) {
  return lesser(panel_cols<T>, padded_cols<T>(cols - col));
}

/// The panel that starts at column `col` of a packed matrix.
template <class T>
Grid<const T> packed_panel(const T* packed, Index depth, Index col, Index cols) {
  return {packed + col * depth, panel_width<T>(col, cols), 1};
}

/// Packs `depth` rows as one panel.
template <class T>
WEFT_NOINLINE void pack_panel(T* panel, Grid<const T> from, Index depth, Index cols) {
  const Index width = padded_cols<T>(cols);
  if (from.col_step == 1) {
    for (Index row = 0; row < depth; ++row) {
      simd::for_each_vector<simd::lanes<T>>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        simd::store(panel + row * width + col, simd::load<T>(from.data + row * from.row_step + col, count));
      });
    }
    return;
  }
  if (width != cols) {
    for (Index row = 1; row <= depth; ++row) simd::store(panel + row * width - simd::lanes<T>, simd::Pack<T>{});
  }
  copy_block<T>({panel, width, 1}, from, depth, cols);
}

template <class T>
void pack_panels(T* packed, Grid<const T> from, Index depth, Index cols) {
  for (Index col = 0; col < cols; col += panel_cols<T>) {
    pack_panel(packed + col * depth, from.from(0, col), depth, lesser(panel_cols<T>, cols - col));
  }
}

/// The form of a constant that `fill(T*)` makes, kept with that constant. Null if `array` is no constant.
template <class T, class Fill>
const T* cached_form(const Array& array, std::string_view kernel, Index option, Index count, const Fill& fill) {
  if (array.cache == nullptr) return nullptr;
  const PackKey key = {instruction_set, kernel, array.data, array.layout, option};
  const auto fill_bytes = [&](std::byte* form) {
    const SingleThreaded alone;  // it holds the cache's lock, which other tasks of the pool may be waiting for
    fill(reinterpret_cast<T*>(form));
  };
  return reinterpret_cast<const T*>(array.cache->get(key, static_cast<std::size_t>(count) * sizeof(T), fill_bytes));
}

/// The same, or else made anew in `scratch`.
template <class T, class Fill>
const T* packed_form(Scratch& scratch, const Array& array, std::string_view kernel, Index option, Index count,
                     const Fill& fill) {
  if (const T* kept = cached_form<T>(array, kernel, option, count, fill)) return kept;
  T* form = scratch.take<T>(count);
  fill(form);
  return form;
}

/// Guesses which packed weights this thread will read after those of one kernel call: the ones that followed last time,
/// as a model runs its layers in one order. They may be gone by now, which is harmless to a prefetch.
class Foresight {
 public:
  /// Call it for each block of the kernel. It gives their address for the last block, else 0.
  std::uintptr_t after(const void* block, bool is_last) {
    if (slot_ == nullptr) start(reinterpret_cast<std::uintptr_t>(block));
    return is_last ? *slot_ : 0;
  }

 private:
  /// Layers that share a slot fetch in vain. With 512 slots, that is one in ten of a model with 50 layers.
  static constexpr unsigned slot_bits = 9;

  void start(std::uintptr_t address) {
    static constinit thread_local struct {
      std::uintptr_t followers[1U << slot_bits];
      std::uint64_t last_slot;
    } history = {};
    history.followers[history.last_slot] = address;
    history.last_slot = std::uint64_t{address} * 0x9e3779b97f4a7c15U >> (64 - slot_bits);
    slot_ = history.followers + history.last_slot;
  }

  const std::uintptr_t* slot_ = nullptr;
};

}  // namespace weft::detail::inline WEFT_ISA
