#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/kernels/box.hpp"
#include "weft/kernels/copy_block.hpp"
#include "weft/simd/permute.hpp"

// Copies a box into dense memory. The block copies are for matrices with long rows; this adds the short and the tiny.

namespace weft::detail::inline WEFT_ISA {

/// Copying this many elements one by one takes about as long as choosing a better way.
inline constexpr Index most_tiny = 32;

struct alignas(cache_line) TinyRoom {
  std::byte bytes[most_tiny * sizeof(double)];
};

template <std::size_t Bytes, std::size_t Axis = 0, std::size_t Rank>
WEFT_INLINE void pack_from_axis(std::byte*& to, const std::byte* from, const Shape<Rank>& steps,
                                const Shape<Rank>& sizes) {
  if constexpr (Axis == Rank) {
    __builtin_memcpy(std::exchange(to, to + Bytes), from, Bytes);
  } else {
    for (Index at = 0; at < sizes[Axis]; ++at) {
      pack_from_axis<Bytes, Axis + 1>(to, from + at * steps[Axis] * Index{Bytes}, steps, sizes);
    }
  }
}

/// Broadcasts an array to at most `most_tiny` elements, in room for that many.
template <std::size_t Bytes, std::size_t Own, std::size_t Rank>
WEFT_NOINLINE void pack_tiny(void* room, const void* from, const Shape<Own>& shape, const Shape<Own>& strides,
                             const Shape<Rank>& wanted) {
  Shape<Rank> steps{};
  Shape<Rank> sizes{};
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != Rank; ++axis) {
    sizes[axis] = wanted[axis];
    if (axis + Own >= Rank && shape[axis + Own - Rank] != 1) steps[axis] = strides[axis + Own - Rank];
  }
  auto* to = static_cast<std::byte*>(room);
  if (count_of(sizes) > 0) pack_from_axis<Bytes>(to, static_cast<const std::byte*>(from), steps, sizes);
}

/// The processor's prefetcher does not follow partial loads.
WEFT_INLINE void prefetch_rows(const void* row) { simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(row) + 2048); }

/// Rows of 32-bit words so short and close that one permutation of a vector moves several, or one whose words are not
/// in order. An element is `words` words. False if they are not.
template <class Word>
WEFT_NOINLINE bool pack_by_permuting(Word* to, const Word* from, Box sizes, Box steps, Index words) {
  constexpr Index n = simd::lanes<Word>;
  const Index length = sizes.cols * words;
  const Index reach = ((sizes.cols - 1) * magnitude(steps.cols) + 1) * words;
  const Index row_step = steps.rows * words;
  if (row_step < 0 || reach > n || length > n) return false;
  const Index lowest = lesser(0, (sizes.cols - 1) * steps.cols) * words;
  Word sources[n] = {};
  Index together = 0;
  for (Index lane = 0; lane + length <= n && together * row_step + reach <= n; ++together) {
    for (Index word = 0; word < length; ++word) {
      const Index source = words == 1 ? word * steps.cols : word / 2 * 2 * steps.cols + word % 2;
      sources[lane++] = static_cast<Word>(together * row_step + source - lowest);
    }
  }
  if (together == 1 && (steps.cols == 0 || steps.cols == 1)) return false;
  const auto pattern = simd::load(sources);
  for (Index plane = 0; plane < sizes.planes; ++plane, to += sizes.rows * length) {
    const Word* first = from + plane * steps.planes * words + lowest;
    const auto move = [=](Index row, Index rows) WEFT_INLINE_LAMBDA {
      prefetch_rows(first + row * row_step);
      const auto vector = simd::load(first + row * row_step, (rows - 1) * row_step + reach);
      simd::store(to + row * length, simd::permute_words(vector, pattern), rows * length);
    };
    Index row = 0;
    for (; row + together <= sizes.rows; row += together) move(row, together);
    if (row < sizes.rows) move(row, sizes.rows - row);
  }
  return true;
}

/// One element at a time, along the longest axis if the rows are short. Contiguous pairs move as one.
WEFT_INLINE void pack_elements(std::byte* to, const std::byte* from, Index size, Box sizes, Box steps) {
  steps = {steps.planes * size, steps.rows * size, steps.cols * size};
  if (sizes.cols == 2 && steps.cols == size) {
    size *= 2;
    sizes = {1, sizes.planes, sizes.rows};
    steps = {0, steps.planes, steps.rows};
  }
  Box dense = {sizes.rows * sizes.cols * size, sizes.cols * size, size};
  const auto swap_axes = [&](Index Box::*a, Index Box::*b) WEFT_INLINE_LAMBDA {
    std::swap(sizes.*a, sizes.*b);
    std::swap(steps.*a, steps.*b);
    std::swap(dense.*a, dense.*b);
  };
  if (sizes.cols < 8 && sizes.planes > sizes.rows) swap_axes(&Box::planes, &Box::rows);
  if (sizes.cols < 8 && sizes.rows > sizes.cols) swap_axes(&Box::rows, &Box::cols);
  for (Index plane = 0; plane < sizes.planes; ++plane) {
    for (Index row = 0; row < sizes.rows; ++row) {
      std::byte* target = to + plane * dense.planes + row * dense.rows;
      const std::byte* source = from + plane * steps.planes + row * steps.rows;
      const auto move = [&](std::size_t bytes) WEFT_INLINE_LAMBDA {
        for (Index col = 0; col < sizes.cols; ++col) {
          __builtin_memcpy(target + col * dense.cols, source + col * steps.cols, bytes);
        }
      };
      size == 4 ? move(4) : size == 8 ? move(8) : size == 16 ? move(16) : size == 2 ? move(2) : move(1);
    }
  }
}

/// Contiguous rows of at most one vector.
WEFT_INLINE void pack_short_rows(std::byte* to, const Walk& from, Box sizes) {
  const Index bytes = sizes.cols * from.size;
  auto* target = reinterpret_cast<std::uint8_t*>(to);
  for (Index plane = 0; plane < sizes.planes; ++plane) {
    for (Index row = 0; row < sizes.rows; ++row, target += bytes) {
      const auto* source = reinterpret_cast<const std::uint8_t*>(from.at(plane, row, 0));
      prefetch_rows(source);
      simd::store(target, simd::load(source, bytes), bytes);
    }
  }
}

/// `copy` is the block copy for the walk's element size. The two sides must not overlap.
WEFT_NOINLINE inline void pack(std::byte* to, const Walk& given, const Box& given_sizes, CopyBlock copy) {
  Walk from = {given.data, given.size, given.steps.loaded()};
  Box sizes = given_sizes.loaded();
  merge_axes(sizes, {&from, 1});
  const Box steps = from.steps;
  const bool transposed = steps.rows == 1 && !from.has_plain_rows() && sizes.rows >= 4 &&
                          sizes.cols >= (sizes.rows >= simd::lanes<float> ? 2 : 4);
  const bool fills_vectors = sizes.cols >= simd::lanes<float> && steps.cols >= -1 && steps.cols <= 4;
  // Under these sizes, choosing a block copy or making a permutation takes longer than it saves.
  constexpr Index least_block = 32;
  constexpr Index least_rows = 40;
  const bool in_blocks = steps.cols == 1   ? sizes.cols * from.size > Index{simd::vector_bytes}
                         : steps.cols == 0 ? sizes.cols > 8
                                           : (transposed || fills_vectors) && sizes.rows * sizes.cols >= least_block;
  if (in_blocks) {
    for (Index plane = 0; plane < sizes.planes; ++plane) {
      copy({to + plane * sizes.rows * sizes.cols * from.size, sizes.cols, 1},
           {from.at(plane, 0, 0), steps.rows, steps.cols}, sizes.rows, sizes.cols);
    }
    return;
  }
  if constexpr (simd::has_permute) {
    if (from.size >= 4 && sizes.planes * sizes.rows >= least_rows &&
        pack_by_permuting(reinterpret_cast<std::uint32_t*>(to), reinterpret_cast<const std::uint32_t*>(from.data),
                          sizes, steps, from.size / 4)) {
      return;
    }
  }
  if (steps.cols == 1 && sizes.cols > 2) return pack_short_rows(to, from, sizes);
  pack_elements(to, from.data, from.size, sizes, steps);
}

}  // namespace weft::detail::inline WEFT_ISA
