#pragma once

#include <cstddef>
#include <optional>

#include "weft/eval/fused_loop.hpp"
#include "weft/eval/late_invariant.hpp"
#include "weft/eval/row_fusion.hpp"
#include "weft/eval/same_tree.hpp"
#include "weft/eval/schedule.hpp"
#include "weft/eval/terms.hpp"
#include "weft/expr/node.hpp"
#include "weft/kernels/panels.hpp"
#include "weft/ops/cast.hpp"
#include "weft/rewrite/reduce_transposes.hpp"

// Walks a tree's type and hands the schedule its formulas, inputs and producers.

namespace weft::detail::inline WEFT_ISA {

template <class E>
inline constexpr std::size_t kernel_count = count_nodes<E, OpKind::tiled, OpKind::reduction, OpKind::whole>;

template <class E>
concept IsKernel = NodeOf<E, OpKind::tiled> || NodeOf<E, OpKind::reduction> || NodeOf<E, OpKind::whole>;

template <class E>
concept ConvertedLeaf = std::same_as<typename E::Operation, Cast<value_t<E>>> &&
    IsStrided<decltype(slot<0>(std::declval<const E&>().operands))>;

/// Whether the tree's values come, element for element, from a kernel that would rather write channels last.
template <class E>
inline constexpr bool prefers_channels_moved_last = false;
template <class Op, class... Operands>
inline constexpr bool prefers_channels_moved_last<Node<Op, Operands...>> = requires {
  requires Op::prefers_channels_moved_last;
}
|| (Op::kind == OpKind::elementwise &&
    ((prefers_channels_moved_last<Operands> && rank_v<Operands> == rank_v<Node<Op, Operands...>>) || ...));

/// Room for a formula's inputs, left uninitialised.
template <class Term>
union InputRoom {
  Array arrays[Term::inputs + 1];
  InputRoom() {}  // NOLINT(modernize-use-equals-default): that would be deleted.
};

struct Lowering {
  template <class E>
  static void run_producer(Schedule& schedule, const void* node, const Target& target) {
    run(schedule, *static_cast<const E*>(node), target);
  }

  template <class E>
  static bool same_producer(const void* a, const void* b) {
    return same_tree(*static_cast<const E*>(a), *static_cast<const E*>(b));
  }

  template <class E>
  static constexpr ProducerType producer_type = {run_producer<E>,          same_producer<E>,
                                                 target_of<value_t<E>>,    dtype_v<value_t<E>>,
                                                 NodeOf<E, OpKind::tiled>, prefers_channels_moved_last<E>,
                                                 follows_rows<E>};

  template <class E>
  WEFT_INLINE static Producer producer(const E& e) {
    return {&producer_type<E>, &e, e.shape()};
  }

  /// Tells the schedule of every kernel and shared formula in the tree, so that it knows which are repeated before it
  /// runs any.
  template <class E>
  static void note_kernels(Schedule& schedule, const E& e) {
    if constexpr (kernel_count<E> != 0 || follows_rows<E>) {
      if constexpr (IsKernel<E> || is_node<E, Separate<true>>) {
        if (!schedule.note(producer(e))) return;
      }
      e.operands.apply([&](const auto&... operands) { (note_kernels(schedule, operands), ...); });
    }
  }

  /// E's values in memory.
  template <class E>
  WEFT_INLINE static Array array(Schedule& schedule, const E& e) {
    if constexpr (!IsNode<E>) {
      return array_of(e);
    } else if constexpr (NodeOf<E, OpKind::view>) {
      const auto& operand = slot<0>(e.operands);
      if constexpr (is_permutation<E> || !NodeOf<decltype(operand), OpKind::elementwise>) {
        const Array whole = array(schedule, operand);
        return whole.with(e.op.view(whole.layout));
      } else {  // compute only the part that is wanted
        return schedule.compute(producer(e));
      }
    } else {
      if constexpr (ConvertedLeaf<E>) {
        if (const std::optional<Array> kept = converted_constant(e)) return *kept;
      }
      return schedule.compute(producer(e));
    }
  }

  /// A constant is converted once, and the result is a constant too, so that a kernel can keep its packed form.
  template <class E, class T = value_t<E>>
  static std::optional<Array> converted_constant(const E& e) {
    const Array source = array_of(slot<0>(e.operands));
    const T* values = cached_form<T>(source, "cast", static_cast<Index>(dtype_v<T>), source.count(), [&](T* form) {
      Schedule own(&e);
      write<T>(own, array_of(form, source.shape()), e);
    });
    if (values == nullptr) return std::nullopt;
    return array_of(values, source.shape(), row_major_strides(source.shape()), source.cache);
  }

  /// Appends the inputs of `term_of(e)`.
  template <class E, class Parent = E>
  WEFT_INLINE static void collect(Schedule& schedule, const E& e, Inputs& inputs) {
    if constexpr (InvariantIn<E, Parent>) {
      if (schedule.observer != nullptr) schedule.observer->hoists(&e);
      inputs.add(schedule.compute(producer(e)));
    } else if constexpr (NodeOf<E, OpKind::elementwise>) {
      e.operands.apply([&]<class... Operands>(const Operands&... operands)
                           WEFT_INLINE_LAMBDA { (collect<Operands, E>(schedule, operands, inputs), ...); });
    } else if constexpr (is_permutation<E>) {
      const auto& operand = slot<0>(e.operands);
      const Dims shape = operand.shape();
      const bool may_fuse = inputs.may_fuse && inputs.last.type == nullptr && Dims(e.shape()) == inputs.shape;
      Inputs below{inputs.arrays + inputs.count, shape, may_fuse};
      collect(schedule, operand, below);
      schedule.add_permuted(inputs, below, e.op.order);
    } else if constexpr (NodeOf<E, OpKind::view>) {
      const auto& operand = slot<0>(e.operands);
      const Dims shape = operand.shape();
      Inputs below{inputs.arrays + inputs.count, shape, false};
      collect(schedule, operand, below);
      for (Array& input : std::span(below.arrays, below.count))
        input = input.with(e.op.view(input.layout.broadcast(shape)));
      inputs.count += below.count;
    } else if constexpr (IsNode<E>) {
      if constexpr (NodeOf<E, OpKind::reshape>) {
        if constexpr (InMemory<decltype(slot<0>(e.operands))>) {
          const Array operand = array_of(slot<0>(e.operands));
          if (const auto layout = operand.layout.reshape(e.shape())) return inputs.add(operand.with(*layout));
        }
      }
      schedule.add(inputs, producer(e));
    } else if constexpr (InMemory<E>) {
      new (inputs.arrays + inputs.count++) Array(array_of(e));
    } else if constexpr (TakesAnyShape<E>) {
      schedule.add_coordinates(inputs, E::axis);
    }
  }

  /// Writes E, which broadcasts, to `out`, whose elements are T.
  template <class T, class E>
  static void write(Schedule& schedule, const Array& out, const E& e) {
    if constexpr (IsKernel<E> && std::same_as<T, value_t<E>>) {
      if (out.shape() == Dims(e.shape()) && !schedule.is_repeated(producer(e)))
        return run(schedule, e, target_of<T>(out));
      schedule.loop(out, source_of<T>(schedule.compute(producer(e))));
    } else {
      const auto own_term = term_of(e);
      const auto& term = schedule.lasting(own_term);
      InputRoom<decltype(own_term)> room;
      Inputs inputs{room.arrays, out.shape(), true};
      collect(schedule, e, inputs);
      const Formula formula = formula_for<T>(schedule, e, term, inputs);
      if constexpr (count_nodes < E, OpKind::tiled >> 0) {
        schedule.write<true>(out, formula, inputs, match_simple_epilogue<T>(term));
      } else {
        schedule.write<(kernel_count<E> + count_nodes<E, OpKind::reshape> > 0)>(out, formula, inputs,
                                                                                {false, {}, 0, {}});
      }
    }
  }

 private:
  template <class T>
  static constexpr T unread = {};

  /// The formula of E's term, or another if the shapes show an invariant, which then replaces its input.
  template <class T, class E, class Term>
  WEFT_INLINE static Formula formula_for(Schedule& schedule, const E& e, const Term& term, Inputs& inputs) {
    if constexpr (HasLateInvariant<E>) {
      bool found = false;
      Array* next = inputs.arrays;
      const auto switched = switched_term_of(e, e, next, [&](const void* node, const Formula& formula, Array& input) {
        input = schedule.hoisted(node, formula, input);
        found = true;
      });
      if (found) return plain_formula_of<T>(schedule.kept(switched));
    }
    return formula_of<T>(term);
  }

  /// Only a tiled operator is ever given a target with an epilogue.
  template <class E, class T = value_t<E>>
  static void run(Schedule& schedule, const E& e, const Target& target) {
    const auto& operand = slot<0>(e.operands);
    if constexpr (NodeOf<E, OpKind::tiled> || NodeOf<E, OpKind::whole>) {
      e.operands.apply([&](const auto&... operands) {
        run_kernel(schedule, e, target, std::index_sequence_for<decltype(operands)...>{},
                   {array(schedule, operands)...});
      });
    } else if constexpr (NodeOf<E, OpKind::reduction>) {
      using Input = value_t<decltype(operand)>;
      const auto term = term_of(operand);
      InputRoom<decltype(term)> room;
      const Dims shape = operand.shape();
      Inputs inputs{room.arrays, shape, false};
      collect(schedule, operand, inputs);
      // A reduction takes its order from an input, and a formula that was folded to a number has none.
      if constexpr (decltype(term)::inputs == 0) inputs.add(array_of(&unread<Input>, {}));
      const auto& lasting = schedule.lasting(term);
      Source source = {
          formula_for<Input>(schedule, operand, lasting, inputs), {inputs.arrays, inputs.count}, dtype_v<Input>};
      using Op = typename E::Operation;
      using Term = std::remove_const_t<decltype(term)>;
      if constexpr (Op::folds_values && !std::same_as<Term, InputTerm<Input>> && !has_seam<Term>) {
        if (source.formula.state == &lasting) {
          source.fold_each_row = FusedLoop<Input, Term>::template fold_each_row<typename Op::Fold>;
          if constexpr (FusedLoop<Input, Term>::is_light && 1 < rank_v<decltype(operand)>) {
            source.fold_each_column = FusedLoop<Input, Term>::template fold_each_column<typename Op::Fold>;
          }
        }
      }
      schedule.reduce(&e, {target.out, shape, source, &ReductionOf<Op, Input>::calls, &e.op}, copiers_for<sizeof(T)>);
    } else if constexpr (NodeOf<E, OpKind::reshape>) {
      [[maybe_unused]] const std::conditional_t<has_side_effects<E>, SingleThreaded, None> in_order{};
      const auto layout = target.out.layout.reshape(operand.shape());
      const Array result = layout ? target.out.with(*layout) : schedule.temporary(nullptr, dtype_v<T>, operand.shape());
      write<T>(schedule, result, operand);
      if (!layout) schedule.loop(target.out, source_of<T>(array_of(result.as<T>(), e.shape())));
    } else {
      write<T>(schedule, target.out, e);
    }
  }

  template <class E, std::size_t... Position, class T = value_t<E>>
  static void run_kernel(Schedule& schedule, const E& e, const Target& target,
                         std::index_sequence<Position...> /*positions*/, const Array (&operands)[sizeof...(Position)]) {
    schedule.run_apart<T>(&e, target, operands, E::Operation::works_in_place, [&](const Target& used) {
      if constexpr (NodeOf<E, OpKind::tiled>) {
        e.op.template run<T>(used, operands[Position]...);
      } else {
        e.op.template run<T>(used.out, operands[Position]...);
      }
    });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
