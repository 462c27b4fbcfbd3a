#pragma once

#include <cstddef>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/eval/assign.hpp"
#include "weft/eval/observer.hpp"
#include "weft/rewrite/rules/permutations.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

/// Puts an assignment's decisions into words. It is a template only so that a file without `explain` skips it.
template <class Text = std::string>
class Explainer final : public Observer {
 public:
  /// Takes the tree that is left after the rewrites.
  template <class E>
  void runs(const E& e) {
    outline(e);
  }

  Text text() const { return rewrites_ + steps_; }

  void rewrote(std::string_view what) override { rewrites_ += "rewrite: " + Text(what) + "\n"; }

  void short_cut(std::string_view how) override { steps_ += Text(how) + ": result = " + formula(0) + "\n"; }

  void fuses_rows(const Dims& block) override { rewrote("rows are fused, in blocks of " + to_string(block)); }

  void temporary(const void* node, const Array& array, bool in_blocks) override {
    const Text name = "t" + std::to_string(temporaries_.size());
    temporaries_.push_back(array.data);
    if (node != nullptr) part_at(node).temporary = name;
    steps_ += (in_blocks ? "block: " : "temporary: ") + name + " is " + (in_blocks ? "a few rows of " : "") +
              type_of(array.type, array.shape()) + "\n";
  }

  void reuses(const void* node, const Array& array) override {
    part_at(node).temporary = name_of(array);
    rewrote(name_of(array) + " is used again, not computed again");
  }

  void hoists(const void* node) override { rewrote("an invariant is computed once: " + formula(number_of(node))); }

  void transposes(std::span<const Array> arrays, bool destination) override {
    bool cancels = !destination;
    for (const Array& array : arrays) cancels &= lies_in_order(array);
    rewrote(cancels ? "transposes cancel"
                    : (destination ? "a transpose moves onto the destination" : "a transpose moves onto the inputs"));
  }

  void loop(const void* node, const Array& out, std::span<const Array> inputs) override {
    for (const Array& input : inputs) {
      if (input.rank() == 0 || input.rank() >= out.rank()) continue;
      rewrote(to_string(input.shape()) + " is aligned as " + to_string(aligned_shape(input.shape(), out.rank())));
    }
    steps_ += "loop: " + name_of(out) + " = " + formula(number_of(node)) + "\n";
  }

  void kernel(const void* own_node, const void* node, const Array& out, bool has_epilogue) override {
    steps_ += "kernel " + part_at(own_node).name + (has_epilogue ? " with epilogue: " : ": ") + name_of(out) + " = " +
              formula(number_of(node)) + "\n";
  }

 private:
  /// A node or a leaf. A marker has no name.
  struct Part {
    const void* node;
    Text name;
    std::vector<std::size_t> operands;
    Text temporary;
  };

  static Text type_of(DType type, const Dims& shape) { return Text(to_string(type)) + to_string(shape); }

  /// Whether the axes along which it moves lie in memory from first to last.
  static bool lies_in_order(const Array& array) {
    Index previous = 0;
    for (std::size_t axis = array.rank(); axis-- > 0;) {
      const Index step = magnitude(array.layout.broadcast_stride(axis, array.rank()));
      if (step != 0 && step < previous) return false;
      previous = greater(previous, step);
    }
    return true;
  }

  template <class E>
  std::size_t outline(const E& e) {
    const std::size_t number = parts_.size();
    parts_.push_back({IsNode<E> ? &e : nullptr, name_of_part(e), {}, {}});
    if constexpr (IsNode<E>) {
      e.operands.apply([&](const auto&... operands) {
        for (const std::size_t operand : {outline(operands)...}) parts_[number].operands.push_back(operand);
      });
    }
    return number;
  }

  template <class E>
  static Text name_of_part(const E& e) {
    if constexpr (IsNode<E>) {
      return is_stretch<E> || E::Operation::name == Separate<true>::name ? Text() : Text(E::Operation::name);
    } else if constexpr (InMemory<E>) {
      return type_of(dtype_v<value_t<E>>, e.shape());
    } else if constexpr (!IsScalar<E>) {
      return "index<" + std::to_string(E::axis) + ">";
    } else if constexpr (is_floating(dtype_v<value_t<E>>)) {
      char digits[32];
      std::snprintf(digits, sizeof(digits), "%g", static_cast<double>(e.value));
      return digits;
    } else {
      return std::to_string(e.value);
    }
  }

  /// The root, for a tree that is one leaf.
  std::size_t number_of(const void* node) const {
    for (std::size_t number = 0; number < parts_.size(); ++number) {
      if (parts_[number].node == node) return number;
    }
    return 0;
  }
  Part& part_at(const void* node) { return parts_[number_of(node)]; }

  Text name_of(const Array& array) const {
    for (std::size_t number = 0; number < temporaries_.size(); ++number) {
      if (temporaries_[number] == array.data) return "t" + std::to_string(number);
    }
    return "result";
  }

  Text formula(std::size_t number) const {
    const Part& part = parts_[number];
    Text operands;
    for (const std::size_t operand : part.operands) {
      const Text& temporary = parts_[operand].temporary;
      operands += (operands.empty() ? "" : ", ") + (temporary.empty() ? formula(operand) : temporary);
    }
    return part.name.empty() || part.operands.empty() ? part.name + operands : part.name + "(" + operands + ")";
  }

  std::vector<Part> parts_;
  std::vector<const std::byte*> temporaries_;
  Text rewrites_;
  Text steps_;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// What `eval(e)` would do, one fact a line: the rewrites, then the temporaries, loops and kernels in their order.
template <Expr E>
std::string explain(const E& e) {
  if constexpr (detail::AnyInvalid<E>) {
    return {};
  } else {
    // Its pages are never touched, so it costs only addresses.
    detail::TensorOf<E> result(detail::Uninitialized{}, e.shape());
    detail::Explainer<> explainer;
    detail::assign_checked(result, e, &explainer);
    return explainer.text();
  }
}

}  // namespace WEFT_ISA
}  // namespace weft
