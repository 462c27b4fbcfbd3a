#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/graph/trace/recording.hpp"

// On tensors, an expression reads its operands when it is evaluated, and so sees what was assigned to them meanwhile.
// A trace has recorded it on the old values by then. So that the two never differ, using such an expression throws.

namespace weft::detail {

/// Whether a Traced stands for a tensor or for an expression, and which expressions were made from it.
class Lineage {
 public:
  /// Of a tensor.
  Lineage() = default;
  /// A tensor's copy is another tensor.
  Lineage(const Lineage& other) : is_tensor_(other.is_tensor_), place_(is_tensor_ ? no_place : other.place_) {}
  Lineage(Lineage&& other) noexcept : is_tensor_(other.is_tensor_), place_(std::exchange(other.place_, no_place)) {}
  Lineage& operator=(const Lineage&) = delete;
  Lineage& operator=(Lineage&& other) noexcept {
    is_tensor_ = other.is_tensor_;
    place_ = std::exchange(other.place_, no_place);
    return *this;
  }
  ~Lineage() = default;

  bool is_tensor() const { return is_tensor_; }

  /// Makes it an expression that reads `operand`, and what it read before.
  void add_operand(const RecordingPointer& recording, const Lineage& operand);
  /// Throws if it reads a tensor that has been overwritten.
  void check(const RecordingPointer& recording) const;
  /// Makes it a new tensor. With `in_place`, the expressions that read the old one can no longer be used.
  void reassign(const RecordingPointer& recording, bool in_place);

 private:
  static constexpr std::size_t no_place = SIZE_MAX;

  std::size_t place_in(Recording& recording) const;

  bool is_tensor_ = true;
  /// Among the recording's `readers`. It gets one when it first reads or is read.
  mutable std::size_t place_ = no_place;
};

}  // namespace weft::detail
