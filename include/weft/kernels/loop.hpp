#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "weft/core/array.hpp"
#include "weft/core/scratch.hpp"
#include "weft/kernels/copy_block.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Room for every axis of a tensor, and for a row and a column axis of extent 1.
inline constexpr std::size_t max_loop_rank = max_rank + 2;

/// Splits off the last digit of `number` in the given base. A division takes as long as a small job.
WEFT_INLINE Index take_digit(Index& number, Index base) {
  if (base == 1) return 0;
  if (number < base) return std::exchange(number, 0);
  return std::exchange(number, number / base) % base;
}

/// How one array is walked.
struct Track {
  std::byte* data;
  Index element_size;
  Index steps[max_loop_rank];
};

/// A nest of loops over an output and its inputs, with as few axes as their layouts allow.
/// Kernels work on blocks of the last two axes: the rows and the columns.
struct Loop {
  std::size_t rank = 0;
  Index extents[max_loop_rank];
  std::span<Track> tracks;  ///< the output, then the inputs

  Loop(Scratch& scratch, const Array& out, std::span<const Array> inputs)
      : tracks(scratch.take<Track>(static_cast<Index>(inputs.size()) + 1), inputs.size() + 1),
        out_(out),
        inputs_(inputs) {
    for (std::size_t track = 0; track < tracks.size(); ++track) {
      tracks[track].data = array(track).data;
      tracks[track].element_size = array(track).element_size();
    }
  }

  /// Appends an axis of `shape`, to which the arrays are broadcast, as the innermost.
  void append(const Dims& shape, std::size_t axis) {
    for (std::size_t track = 0; track < tracks.size(); ++track) {
      tracks[track].steps[rank] = array(track).layout.broadcast_stride(axis, shape.size());
    }
    extents[rank++] = shape[axis];
  }

  /// Appends the axes in `order`, dropping those of extent 1 and merging those that every track walks as one.
  void append_merged(const Dims& shape, const Dims& order) {
    for (const Index axis : order) {
      if (shape[static_cast<std::size_t>(axis)] == 1) continue;
      append(shape, static_cast<std::size_t>(axis));
      if (rank < 2) continue;
      bool joined = true;
      for (const Track& track : tracks) joined &= track.steps[rank - 2] == track.steps[rank - 1] * cols();
      if (!joined) continue;
      for (Track& track : tracks) track.steps[rank - 2] = track.steps[rank - 1];
      extents[rank - 2] *= cols();
      --rank;
    }
  }

  void append_unit_axis() {
    for (Track& track : tracks) track.steps[rank] = 0;
    extents[rank++] = 1;
  }

  WEFT_NOINLINE void swap_axes(std::size_t a, std::size_t b) {
    std::swap(extents[a], extents[b]);
    for (Track& track : tracks) std::swap(track.steps[a], track.steps[b]);
  }

  void make_innermost(std::size_t axis) {
    for (; axis + 1 < rank; ++axis) swap_axes(axis, axis + 1);
  }

  Index rows() const { return extents[rank - 2]; }
  Index cols() const { return extents[rank - 1]; }
  Index row_step(const Track& track) const { return track.steps[rank - 2]; }
  Index col_step(const Track& track) const { return track.steps[rank - 1]; }

  /// The number of positions of the first `axes` axes.
  Index count(std::size_t axes) const {
    Index total = 1;
    for (std::size_t axis = 0; axis < axes; ++axis) total *= extents[axis];
    return total;
  }

  /// Sets the axes in [first, last) of `position` to their `number`th combination, in row-major order.
  void locate(Index* position, std::size_t first, std::size_t last, Index number) const {
    for (std::size_t axis = last; axis-- > first + 1;) position[axis] = take_digit(number, extents[axis]);
    if (first < last) position[first] = number;
  }

  Grid<std::byte> grid(const Track& track, const Index* position) const {
    Index offset = 0;
    for (std::size_t axis = 0; axis < rank; ++axis) offset += position[axis] * track.steps[axis];
    return {track.data + offset * track.element_size, row_step(track), col_step(track)};
  }

 private:
  const Array& array(std::size_t track) const { return track == 0 ? out_ : inputs_[track - 1]; }

  const Array& out_;
  std::span<const Array> inputs_;
};

}  // namespace weft::detail::inline WEFT_ISA
