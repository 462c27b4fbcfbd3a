#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "weft/kernels/map.hpp"
#include "weft/kernels/panels.hpp"
#include "weft/simd/convert.hpp"
#include "weft/simd/dot.hpp"

// The operands of a product as a dot-product instruction takes them: in words that hold neighbours along the depth.
//
// An instruction fixes the sign of each operand's bytes. Flipping a byte's top bit moves it by 128 into the other type,
// and its zero point moves with it, so one kernel serves every mix of int8 and uint8.

namespace weft::detail::inline WEFT_ISA {

using simd::Word;

/// Converts bytes of either sign, or bfloat16, to `Element`: one side of an instruction. Wider integers come by way of
/// `Byte`.
template <class Element, class Byte>
class DotSide {
 public:
  using Stored = simd::Stored<Element>;
  using Given = std::conditional_t<std::integral<Element>, Byte, Stored>;

  explicit DotSide(DType given)
      : given_(given), flip_(static_cast<Given>(std::integral<Element> && given != dtype_v<Byte> ? 0x80 : 0)) {}

  template <std::size_t N, class Count>
  WEFT_INLINE simd::Pack<Stored, N> load(const Given* from, Count count) const {
    return simd::convert_integers<Stored>(simd::Pack<Given, N>{simd::load<Given, N>(from, count).raw ^ flip_});
  }

  /// One converted element of an array of the given type.
  std::int32_t value_at(const Array& array, Index offset) const {
    return static_cast<Given>(array.as<const Given>()[offset] ^ flip_);
  }

  /// It refers to this object.
  Formula formula() const {
    if (given_ == dtype_v<Element>) return identity_formula<Stored>;
    return {convert_rows, this, &copiers_for<sizeof(Given) | sizeof(Stored)>, identity_formula<Stored>.cycles};
  }

 private:
  static void convert_rows(const void* state, const Stream* input, std::byte* out, Index out_row_bytes, Index rows,
                           Index cols) {
    constexpr Index n = simd::lanes<Stored>;
    const DotSide side = *static_cast<const DotSide*>(state);
    const Stream stream = *input;
    for (Index row = 0; row < rows; ++row) {
      const auto* from = reinterpret_cast<const Given*>(stream.data + row * stream.row_bytes);
      auto* to = reinterpret_cast<Stored*>(out + row * out_row_bytes);
      if (stream.repeated) {
        const auto value = static_cast<Stored>(static_cast<Given>(*from ^ side.flip_));
        copy_block<Stored>({to, 0, 1}, {&value, 0, 0}, 1, cols);
        continue;
      }
      simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        simd::store(to + col, side.template load<n>(from + col, count), count);
      });
    }
  }

  DType given_;
  Given flip_;
};

template <class Dot>
using LeftSide = DotSide<typename Dot::Left,
                         std::conditional_t<std::same_as<typename Dot::Left, std::int8_t>, std::int8_t, std::uint8_t>>;
template <class Dot>
using RightSide = DotSide<typename Dot::Right, std::int8_t>;

/// The zero points of both sides, converted as their elements are.
struct ZeroPoints {
  std::int32_t left = 0;
  /// One for each column, and readable for a vector past the last. Null if all are 0, as for symmetric int8 weights.
  const std::int32_t* right = nullptr;
};

/// `left` has one value, and `right` one or `cols`.
template <class Dot>
ZeroPoints converted_zero_points(Scratch& scratch, const Array& left, const Array& right, Index cols) {
  const RightSide<Dot> side(right.type);
  const Index step = right.count() == 1 ? 0 : right.strides().back();
  ZeroPoints zeros = {LeftSide<Dot>(left.type).value_at(left, 0)};
  bool any = false;
  for (Index col = 0; col < right.count(); ++col) any |= side.value_at(right, col * step) != 0;
  if (!any) return zeros;
  const Index padded = cols + simd::lanes<Word>;
  auto* values = scratch.take<std::int32_t>(padded);
  for (Index col = 0; col < padded; ++col) values[col] = col < cols ? side.value_at(right, col * step) : 0;
  zeros.right = values;
  return zeros;
}

/// Tells apart the packed forms of one constant that one kernel makes. `variant` is the kernel's own.
template <class Dot>
constexpr Index key_of(DType given, Index variant = 0) {
  return (variant * 16 + static_cast<Index>(given)) * 8 + Dot::per_word;
}

/// The packed form of a right matrix: panels of words, laid out as those of floats are. Each segment of the depth is
/// padded with zeros to whole words, so a left row may hold any integer there. A last row has each column's sum.
template <class Dot>
struct WordPanels {
  Index segment_count, segment_length, cols;

  Index segment_words() const { return ceil_div(segment_length, Dot::per_word); }
  Index words() const { return segment_count * segment_words(); }
  Index size() const { return (words() + 1) * padded_cols<Word>(cols); }
  /// Of the panel that starts at `col`.
  Index offset(Index col) const { return col * (words() + 1); }

  /// The rows of `matrix`, which are contiguous, are numbered by channel and then by tap. Those of a panel are numbered
  /// by tap and then by channel.
  WEFT_NOINLINE void pack(Word* form, Grid<const typename RightSide<Dot>::Given> matrix, DType type, Index taps) const {
    using Bits = simd::UnsignedOfSize<sizeof(typename Dot::Right)>;
    constexpr Index n = simd::lanes<Word>;
    const RightSide<Dot> side(type);
    const Index channels = segment_count * segment_length / taps;
    const Index last = words();
    const auto place = [=, total = cols](Index word, Index col) WEFT_INLINE_LAMBDA {
      const Index first = col & -panel_cols<Word>;
      return form + first * (last + 1) + word * panel_width<Word>(first, total) + (col - first);
    };
    for (Index col = 0; col < cols; col += n) simd::store(place(last, col), simd::Pack<Word>{});
    Index tap = 0;
    Index channel = 0;
    Index left = 0;  // in this segment
    for (Index word = 0; word < last; ++word) {
      if (left == 0) left = segment_length;
      const Index parts = lesser(Dot::per_word, left);
      left -= parts;
      const Word kept = ~Word{0} >> (8 * sizeof(Bits) * static_cast<std::size_t>(Dot::per_word - parts));
      decltype(matrix.data) rows[Dot::per_word];
      WEFT_UNROLL
      for (Index part = 0; part < Dot::per_word; ++part) {
        rows[part] = matrix.at(part < parts ? channel * taps + tap : 0, 0);
        if (part < parts && ++channel == channels) {
          channel = 0;
          ++tap;
        }
      }
      simd::for_each_vector<n>(cols, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
        simd::Pack<Word> joined{};
        WEFT_UNROLL
        for (Index part = 0; part < Dot::per_word; ++part) {
          const auto bits = simd::bits_as<Bits>(side.template load<n>(rows[part] + col, count));
          joined.raw |= simd::convert_integers<Word>(bits).raw << static_cast<Word>(8 * Index{sizeof(Bits)} * part);
        }
        joined.raw &= kept;
        simd::store(place(word, col), joined);
        if constexpr (std::integral<typename Dot::Sum>) {
          auto* sums = reinterpret_cast<std::int32_t*>(place(last, col));
          simd::store(sums, simd::add_elements<Dot>(simd::load(sums), simd::bits_as<typename Dot::Right>(joined)));
        }
      });
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
