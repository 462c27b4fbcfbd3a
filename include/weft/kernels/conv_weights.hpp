#pragma once

#include "weft/core/array.hpp"
#include "weft/kernels/panels.hpp"
#include "weft/kernels/slab.hpp"
#include "weft/kernels/window.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The sizes of a convolution's weights, [groups * filters, channels, taps...].
struct Filters {
  const Array& weights;
  Index groups;
  Index filters;   ///< in each group
  Index channels;  ///< in each group
  Index taps;

  Filters(const Array& array, Index group_count)
      : weights(array),
        groups(group_count),
        filters(array.shape()[0] / groups),
        channels(array.shape()[1]),
        taps(array.shape().part(2, array.rank()).product()) {}

  /// Writes `count` filters from `first` as one panel, whose rows are numbered by channel, then by tap.
  template <class T>
  void pack_panel_by_channels(T* panel, Index first, Index count) const {
    Scratch scratch;
    const Array dense = dense_in_order<T>(scratch, narrow(weights, 0, first, count), natural_order(weights.rank()));
    pack_panel<T>(panel, {dense.as<const T>(), 1, channels * taps}, channels * taps, count);
  }

  /// The same with rows numbered by tap, then by channel.
  template <class T>
  void pack_panel_by_taps(T* panel, Index first, Index count) const {
    // Transposing as they lie and then reordering whole rows keeps both steps in vectors.
    Scratch scratch;
    const Index width = padded_cols<T>(count);
    T* by_channels = taps == 1 ? panel : scratch.take<T>(channels * taps * width);
    pack_panel_by_channels(by_channels, first, count);
    for (Index tap = 0; taps > 1 && tap < taps; ++tap) {
      copy_block<T>({panel + tap * channels * width, width, 1}, {by_channels + tap * width, taps * width, 1}, channels,
                    width);
    }
  }

  template <class T>
  Index packed_group_size() const {
    return channels * taps * padded_cols<T>(filters);
  }

  /// Each group as a packed right matrix.
  template <class T>
  void pack_for_direct(T* form) const {
    for (Index group = 0; group < groups; ++group) {
      for (Index col = 0; col < filters; col += panel_cols<T>) {
        pack_panel_by_taps(form + group * packed_group_size<T>() + col * channels * taps, group * filters + col,
                           lesser(panel_cols<T>, filters - col));
      }
    }
  }

  template <class T>
  const T* packed_for_direct(Scratch& scratch) const {
    return packed_form<T>(scratch, weights, "direct", groups, groups * packed_group_size<T>(),
                          [&](T* form) { pack_for_direct(form); });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
