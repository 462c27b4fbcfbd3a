#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <vector>

#include "support/guarded.hpp"
#include "support/plain.hpp"
#include "support/random.hpp"
#include "weft/core/array.hpp"
#include "weft/tensor/strided.hpp"

namespace support {

enum class Access { read, write };

/// Dense half of the time, else stepped, padded and reversed; permuted or not; and for reading perhaps broadcast.
inline weft::Layout random_layout(Random& random, const Dims& shape, Access access) {
  Dims order = weft::detail::natural_order(shape.size());
  if (random.one_in(3)) order = random.shuffled(order);
  const bool dense = random.one_in(2);
  Dims strides = shape;
  Index stride = dense || random.one_in(2) ? 1 : random.between(2, 5);
  for (std::size_t place = shape.size(); place-- > 0;) {
    const Index axis = order[place];
    const Index extent = shape.values[axis];
    const bool broadcast = !dense && access == Access::read && random.one_in(8);
    strides.values[axis] = broadcast ? 0 : (!dense && random.one_in(5) ? -stride : stride);
    if (!broadcast && extent > 1) stride = stride * extent + (!dense && random.one_in(3) ? random.between(1, 9) : 0);
  }
  return {shape, strides};
}

/// Random elements with poison in their gaps, and an unreadable page right before the lowest or after the highest.
template <class T>
class RandomArray {
 public:
  RandomArray(Random& random, const weft::Layout& layout)
      : layout_(layout),
        bytes_(static_cast<std::size_t>(layout.span()) * sizeof(T)),
        memory_(bytes_, random.one_in(4) ? Guarded::Side::before : Guarded::Side::after),
        offsets_(offsets_of(layout.shape, layout.strides)),
        first_(memory_.as<T>() - (bytes_ == 0 ? 0 : *std::min_element(offsets_.begin(), offsets_.end()))) {
    for (const Index offset : offsets_) first_[offset] = random.value<T>();
  }
  RandomArray(Random& random, const Dims& shape, Access access = Access::read)
      : RandomArray(random, random_layout(random, shape, access)) {}

  const weft::Layout& layout() const { return layout_; }
  const Dims& shape() const { return layout_.shape; }
  Index size() const { return layout_.count(); }
  bool is_broadcast() const { return std::count(layout_.strides.begin(), layout_.strides.end(), 0) > 0; }

  /// The element at a row-major position.
  T& operator[](Index number) const { return first_[offsets_[static_cast<std::size_t>(number)]]; }

  template <std::size_t Rank>
  weft::View<T, Rank> view() const {
    return {first_, layout_};
  }
  weft::detail::Array array() const { return weft::detail::array_of(first_, layout_.shape, layout_.strides); }

  /// In row-major order.
  std::vector<T> values() const { return gather(offsets_); }
  std::vector<T> values_broadcast_to(const Dims& shape) const {
    return gather(offsets_of(shape, layout_.broadcast(shape).strides));
  }

  /// The values of a destination, which is then poisoned. Fails the test if anything was written between them.
  std::vector<T> take_results() const {
    std::vector<T> results = values();
    for (const Index offset : offsets_) std::memset(first_ + offset, Guarded::poison, sizeof(T));
    const auto* bytes = memory_.as<const unsigned char>();
    const bool gaps_untouched =
        bytes_ == 0 || (bytes[0] == Guarded::poison && std::memcmp(bytes, bytes + 1, bytes_ - 1) == 0);
    CHECK(gaps_untouched);
    return results;
  }

 private:
  std::vector<T> gather(const std::vector<Index>& offsets) const {
    std::vector<T> found(offsets.size());
    std::transform(offsets.begin(), offsets.end(), found.begin(), [this](Index offset) { return first_[offset]; });
    return found;
  }

  weft::Layout layout_;
  std::size_t bytes_;
  Guarded memory_;
  std::vector<Index> offsets_;
  T* first_;
};

/// A shape that broadcasts to `shape`.
inline Dims with_some_ones(Random& random, Dims shape) {
  for (Index& extent : std::span(shape.values, shape.size())) extent = random.one_in(3) ? 1 : extent;
  return shape;
}

}  // namespace support
