#pragma once

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <memory>
#include <span>

#include "weft/core/overlap.hpp"
#include "weft/core/scratch.hpp"
#include "weft/graph/graph.hpp"

// Which of a run's destinations share memory with its inputs, which is allowed, or with each other, which is not.

namespace weft::detail::execution {

struct Region {
  AddressRange range;
  const Array* array;  ///< null for an input
  std::size_t place;
};

/// Flags for the bytes of a range of addresses.
class ByteMarks {
 public:
  ByteMarks(Scratch& scratch, Index begin, Index end) : begin_(begin) {
    const Index count = (end - begin) / word_bits + 1;
    words_ = scratch.take<Word>(count);
    std::uninitialized_default_construct_n(words_, count);
  }

  /// Marks the bytes of the array's elements. False if one of them had a mark already.
  bool mark(const Array& array) {
    const Index size = array.element_size();
    Index at = reinterpret_cast<Index>(array.data) - begin_;
    Dims position = Dims::filled(array.rank(), 0);
    for (Index left = array.count(); left > 0; --left) {
      for (Index byte = at; byte < at + size; ++byte) {
        auto flag = words_[byte / word_bits][static_cast<std::size_t>(byte % word_bits)];
        if (flag) return false;
        flag = true;
      }
      for (std::size_t axis = array.rank(); axis-- > 0;) {
        at += array.strides()[axis] * size;
        if (++position[axis] < array.shape()[axis]) break;
        at -= array.strides()[axis] * size * std::exchange(position[axis], 0);
      }
    }
    return true;
  }

 private:
  static constexpr Index word_bits = 64;
  using Word = std::bitset<word_bits>;

  Index begin_;
  Word* words_;
};

/// Whether each axis steps past all that the axes of smaller stride reach, as in any slice of a tensor.
inline bool has_nested_axes(const Layout& layout) {
  const Dims order = memory_order(layout);
  Index reach = 0;
  for (std::size_t place = order.size(); place-- > 0;) {
    const auto axis = static_cast<std::size_t>(order[place]);
    const Index stride = magnitude(layout.strides[axis]);
    if (layout.shape[axis] > 1 && stride <= reach) return false;
    reach += stride * (layout.shape[axis] - 1);
  }
  return true;
}

/// Whether the strides alone show that no byte is written twice. It gives up where pairs would be too many.
inline bool are_plainly_apart(std::span<const Region> regions) {
  constexpr std::size_t most = 16;
  if (regions.size() > most) return false;
  for (std::size_t number = 0; number < regions.size(); ++number) {
    const Array* array = regions[number].array;
    if (array == nullptr) continue;
    if (!array->layout.is_contiguous() && !has_nested_axes(array->layout)) return false;
    for (const Region& earlier : regions.first(number)) {
      if (earlier.array != nullptr && may_overlap(*array, *earlier.array)) return false;
    }
  }
  return true;
}

/// For regions in the order of their addresses, the last of which ends at `end`.
inline void refuse_overlaps(const Graph& graph, std::span<const Region> regions, Index end) {
  if (are_plainly_apart(regions)) return;
  Scratch scratch;
  ByteMarks marks(scratch, regions[0].range.begin, end);
  for (const Region& region : regions) {
    if (region.array == nullptr || marks.mark(*region.array)) continue;
    fail("Executor", "the destination of output '", graph.outputs()[region.place].name, "' overlaps itself or another");
  }
}

/// Throws if two elements of the destinations share a byte. Calls `meets_input(place)` for each that may share one with
/// an input. A destination that is not given is null.
template <class MeetsInput>
void check_aliasing(const Graph& graph, std::span<const Array* const> inputs,
                    std::span<const Array* const> destinations, const MeetsInput& meets_input) {
  Scratch scratch;
  auto* const regions = scratch.take<Region>(std::ssize(inputs) + std::ssize(destinations));
  Region* regions_end = regions;
  const auto add = [&](const Region& region) {
    if (region.range.begin < region.range.end) new (regions_end++) Region(region);
  };
  for (const Array* input : inputs) add({AddressRange(*input), nullptr, 0});
  for (std::size_t place = 0; place < destinations.size(); ++place) {
    if (destinations[place] != nullptr) add({AddressRange(*destinations[place]), destinations[place], place});
  }
  std::sort(regions, regions_end, [](const Region& a, const Region& b) { return a.range.begin < b.range.begin; });

  // Only regions in one run of intersecting ranges can meet.
  for (const Region* next = regions; next != regions_end;) {
    const Region* first = next;
    Index end = first->range.end;
    std::size_t inputs_met = 0;
    for (; next != regions_end && next->range.begin < end; ++next) {
      end = std::max(end, next->range.end);
      inputs_met += next->array == nullptr ? 1 : 0;
    }
    const std::span<const Region> run(first, next);
    if (inputs_met == run.size()) continue;
    refuse_overlaps(graph, run, end);
    for (const Region& region : run) {
      if (inputs_met > 0 && region.array != nullptr) meets_input(region.place);
    }
  }
}

}  // namespace weft::detail::execution
