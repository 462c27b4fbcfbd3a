#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "weft/core/array.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Hears the decisions of an assignment, which then runs nothing. A node is named by its address in the final tree.
class Observer {
 public:
  virtual void rewrote(std::string_view what) = 0;
  /// The assignment takes a way that needs no schedule.
  virtual void short_cut(std::string_view how) = 0;
  /// Row fusion applies, to blocks of this shape.
  virtual void fuses_rows(const Dims& block) = 0;
  /// The array holds the node's values, or with a null node a copy of something.
  virtual void temporary(const void* node, const Array& array, bool in_blocks) = 0;
  virtual void reuses(const void* node, const Array& array) = 0;
  virtual void hoists(const void* node) = 0;
  /// A transpose has moved onto these arrays: the inputs of its formula, or the destination.
  virtual void transposes(std::span<const Array> arrays, bool destination) = 0;
  virtual void loop(const void* node, const Array& out, std::span<const Array> inputs) = 0;
  /// The kernel of one node writes the values of another: itself, or with an epilogue one above it.
  virtual void kernel(const void* own_node, const void* node, const Array& out, bool has_epilogue) = 0;

 protected:
  ~Observer() = default;
};

/// Makes arrays that have a layout but no memory. Each has addresses of its own, above any that a program can use.
class UnbackedArrays {
 public:
  Array take(DType type, const Dims& shape) {
    auto* data = reinterpret_cast<std::byte*>(next_);  // NOLINT(performance-no-int-to-ptr)
    next_ += checked_bytes("eval", shape, size_of(type)) + cache_line;
    return {data, type, Layout::unchecked(shape, row_major_strides(shape))};
  }

 private:
  std::uintptr_t next_ = std::uintptr_t{1} << (sizeof(void*) == 8 ? 62U : 31U);
};

}  // namespace weft::detail::inline WEFT_ISA
