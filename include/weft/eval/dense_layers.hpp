#pragma once

#include <concepts>
#include <cstddef>
#include <limits>

#include "weft/eval/flat.hpp"
#include "weft/kernels/precompiled.hpp"
#include "weft/kernels/unblocked_matmul.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/ops/bounds.hpp"
#include "weft/ops/matmul.hpp"

// A short cut for a small product, and for a small network whose layers are `relu(matmul(x, w) + bias)` or a part of
// that. Planning such a layer takes twice as long as computing it. The bits are those of the planned kernels.

namespace weft::detail::inline WEFT_ISA {

template <class E, class T, std::size_t Rank>
concept StoredAs = InMemory<E> && std::same_as<value_t<E>, T> && rank_v<E>
== Rank;

/// How far a tree gets through a layer on elements of type T.
enum class LayerStage { none, product, biased, rectified };

template <class T, class E>
inline constexpr LayerStage layer_stage = LayerStage::none;
template <class T, class X, StoredAs<T, 2> Weights>
  requires(StoredAs<X, T, 1> || StoredAs<X, T, 2> || layer_stage<T, X> != LayerStage::none)
inline constexpr LayerStage layer_stage<T, Node<Matmul, X, Weights>> = LayerStage::product;
template <class T, class Product, StoredAs<T, 1> Bias>
  requires(layer_stage<T, Product> == LayerStage::product)
inline constexpr LayerStage layer_stage<T, Node<Add, Product, Bias>> = LayerStage::biased;
template <class T, class Sum>
  requires(layer_stage<T, Sum> == LayerStage::product || layer_stage<T, Sum> == LayerStage::biased)
inline constexpr LayerStage layer_stage<T, Node<Relu, Sum>> = LayerStage::rectified;

template <class T>
class DenseLayers {
 public:
  /// Whether each product is small, and each operand has contiguous rows apart from the `count` elements at `out`.
  template <class E>
  WEFT_INLINE static bool suit(const E& e, const T* out, Index count) {
    if constexpr (InMemory<E>) {
      return e.strides().back() == 1 && is_apart(e, out, count);
    } else if constexpr (layer_stage<T, E> == LayerStage::rectified) {
      return suit(slot<0>(e.operands), out, count);
    } else if constexpr (layer_stage<T, E> == LayerStage::biased) {
      const auto& product = slot<0>(e.operands);
      const auto& bias = slot<1>(e.operands);
      return bias.shape()[0] == product.shape().back() && suit(bias, out, count) && suit(product, out, count);
    } else {
      const auto& weights = slot<1>(e.operands);
      const Index rows = rows_of(e), depth = weights.shape()[0], cols = weights.shape()[1];
      return rows > 0 && depth > 0 && is_apart(weights, out, count) &&
             multiplies_unblocked(rows, grid_of(weights), depth, cols, cache_of(weights) != nullptr) &&
             suit(slot<0>(e.operands), out, count);
    }
  }

  /// Writes dense rows.
  template <class E>
  WEFT_INLINE static void run(const E& e, T* out, Scratch& scratch) {
    auto finish = Finish<T>::storing(out, e.shape().back());
    run_into(finish, e, scratch);
  }

 private:
  template <class E>
  WEFT_INLINE static void run_into(Finish<T>& finish, const E& e, Scratch& scratch) {
    const auto& first = slot<0>(e.operands);
    if constexpr (layer_stage<T, E> == LayerStage::rectified) {
      finish.clamp_as({{}, 0, true, 0, std::numeric_limits<double>::infinity()});
      run_into(finish, first, scratch);
    } else if constexpr (layer_stage<T, E> == LayerStage::biased) {
      finish.add(slot<1>(e.operands).data(), 0);
      run_into(finish, first, scratch);
    } else {
      const auto& weights = slot<1>(e.operands);
      const auto multiply = [&, left = computed(first, scratch)](const Array* constant) WEFT_INLINE_LAMBDA {
        multiply_unblocked(finish, left, grid_of(weights), rows_of(e), weights.shape()[0], weights.shape()[1],
                           constant);
      };
      if (cache_of(weights) == nullptr) return multiply(nullptr);
      const Array constant = array_of(weights);
      multiply(&constant);
    }
  }

  template <class E>
  WEFT_INLINE static Grid<const T> computed(const E& e, [[maybe_unused]] Scratch& scratch) {
    if constexpr (InMemory<E>) {
      return grid_of(e);
    } else {
      T* room = scratch.take<T>(e.size());
      run(e, room, scratch);
      return {room, e.shape().back(), 1};
    }
  }

  template <class E>
  WEFT_INLINE static Index rows_of(const E& e) {
    return rank_v<E> == 2 ? e.shape()[0] : 1;
  }

  template <class E>
  WEFT_INLINE static Grid<const T> grid_of(const E& e) {
    return {e.data(), rank_v<E> == 2 ? e.strides()[0] : 0, e.strides().back()};
  }

  template <class E>
  WEFT_INLINE static const PackCache* cache_of([[maybe_unused]] const E& e) {
    if constexpr (requires { e.buffer(); }) {
      return e.buffer().cache();
    } else {
      return nullptr;
    }
  }

  template <class E>
  WEFT_INLINE static bool is_apart(const E& e, const T* out, Index count) {
    const Grid<const T> grid = grid_of(e);
    const Index span = (rows_of(e) - 1) * grid.row_step + (e.shape().back() - 1) * grid.col_step + 1;
    return grid.row_step >= 0 && grid.col_step >= 0 && span > 0 && lies_apart(e.data(), span, out, count);
  }
};

/// False if the short cut does not apply. With weft::compiled it would compile the kernels once more.
template <class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_layers([[maybe_unused]] Destination& destination, [[maybe_unused]] const E& e) {
  if constexpr (std::floating_point<T> && !Precompiled<T> && layer_stage<T, E> != LayerStage::none &&
                rank_v<E> == rank_v<Destination>) {
    if (!destination.is_contiguous() || !same_shape(destination.shape(), e.shape()) ||
        !DenseLayers<T>::suit(e, destination.data(), destination.size())) {
      return false;
    }
    Scratch scratch;
    DenseLayers<T>::run(e, destination.data(), scratch);
    return true;
  } else {
    return false;
  }
}

}  // namespace weft::detail::inline WEFT_ISA
