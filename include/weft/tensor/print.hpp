#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ostream>
#include <string>
#include <vector>

#include "weft/core/array.hpp"
#include "weft/tensor/any_tensor.hpp"
#include "weft/tensor/concepts.hpp"
#include "weft/tensor/float_text.hpp"

// Tensors as NumPy's str() writes them with its default options.

namespace weft {
namespace detail::inline WEFT_ISA {

class ArrayText {
 public:
  static std::string of(const Array& array) {
    if (array.count() == 0) return "[]";
    if (array.rank() == 0) {
      if (is_floating(array.type)) return scalar_float_text(array.type, read_float(array.type, array.data));
      return exact_text(array.type, array.data);
    }
    ArrayText printer(array);
    printer.write_axis(0);
    return printer.text_;
  }

 private:
  static constexpr Index most_shown_in_full = 1000;
  static constexpr Index edge_items = 3;
  static constexpr Index line_width = 75;

  explicit ArrayText(const Array& array) : array_(array) {
    std::vector<double> floats;
    read_shown(0, array.data, floats);
    if (!floats.empty()) words_ = float_texts(array.type, floats);
    if (array.type == DType::boolean) word_width_ = 5;
    for (const std::string& word : words_) word_width_ = greater(word_width_, std::ssize(word));
  }

  static double read_float(DType type, const std::byte* element) {
    if (type == DType::float16) return *reinterpret_cast<const float16*>(element);
    if (type == DType::bfloat16) return *reinterpret_cast<const bfloat16*>(element);
    if (type == DType::float32) return *reinterpret_cast<const float*>(element);
    return *reinterpret_cast<const double*>(element);
  }

  /// An integer or a bool.
  static std::string exact_text(DType type, const std::byte* element) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, element, size_of(type));
    if (type == DType::boolean) return bits != 0 ? "True" : "False";
    if (is_unsigned(type)) return std::to_string(bits);
    const std::size_t unused_bits = 64 - 8 * size_of(type);
    return std::to_string(static_cast<std::int64_t>(bits << unused_bits) >> unused_bits);
  }

  /// How many places in the middle of an axis "..." stands for.
  Index hidden(std::size_t axis) const {
    return array_.count() > most_shown_in_full ? greater(array_.shape()[axis] - 2 * edge_items, 0) : 0;
  }

  void read_shown(std::size_t axis, const std::byte* first, std::vector<double>& floats) {
    if (axis < array_.rank()) {
      for (Index place = 0; place < array_.shape()[axis] - hidden(axis); ++place) {
        const Index index = place < edge_items ? place : place + hidden(axis);
        read_shown(axis + 1, first + index * array_.strides()[axis] * array_.element_size(), floats);
      }
    } else if (is_floating(array_.type)) {
      floats.push_back(read_float(array_.type, first));
    } else {
      words_.push_back(exact_text(array_.type, first));
    }
  }

  void write_axis(std::size_t axis) {
    const std::size_t inner_axes = array_.rank() - 1 - axis;
    const bool has_gap = hidden(axis) > 0;
    text_ += '[';
    for (Index place = 0; place < (has_gap ? 2 * edge_items + 1 : array_.shape()[axis]); ++place) {
      const bool is_gap = has_gap && place == edge_items;
      if (inner_axes == 0) {
        write_word(is_gap ? "..." : padded_left(words_[next_word_++], word_width_), place == 0);
        continue;
      }
      if (place > 0) start_line(inner_axes, axis + 1);
      if (is_gap) {
        text_ += "...";
      } else {
        write_axis(axis + 1);
      }
    }
    text_ += ']';
  }

  void write_word(const std::string& word, bool opens_row) {
    if (!opens_row) {
      text_ += ' ';
      // Every line leaves room for all the closing brackets.
      if (static_cast<Index>(text_.size() - line_start_ + word.size() + array_.rank()) > line_width) {
        text_.erase(text_.find_last_not_of(' ') + 1);
        start_line(1, array_.rank());
      }
    }
    text_ += word;
  }

  void start_line(std::size_t breaks, std::size_t indent) {
    line_start_ = text_.append(breaks, '\n').size();
    text_.append(indent, ' ');
  }

  const Array& array_;
  std::vector<std::string> words_;
  Index word_width_ = 0;
  std::size_t next_word_ = 0;
  std::string text_;
  std::size_t line_start_ = 0;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// A lazy expression is evaluated in full. Of stored elements, only those that are shown are read.
template <Expr E>
std::ostream& operator<<(std::ostream& out, const E& e) {
  if constexpr (detail::AnyInvalid<E>) {
    return out;
  } else if constexpr (detail::InMemory<E>) {
    return out << detail::ArrayText::of(detail::array_of(e));
  } else {
    return out << eval(e);
  }
}

template <bool IsConstant>
std::ostream& operator<<(std::ostream& out, const BasicAnyTensor<IsConstant>& x) {
  return out << detail::ArrayText::of({x.elements().data, x.dtype(), Layout(x.shape())});
}

}  // namespace WEFT_ISA
}  // namespace weft
