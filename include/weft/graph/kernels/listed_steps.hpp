#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "weft/graph/kernels/binding.hpp"
#include "weft/graph/kernels/element_loop.hpp"
#include "weft/graph/operations/elementwise_list.hpp"
#include "weft/graph/operations/fields.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Visits a list of operators, and binds the node if it is among them.
struct ListedStep {
  const GraphNode& node;
  DType type;
  BoundElementwise& step;

  template <class Op, class T, std::size_t... Position>
  void bind(std::index_sequence<Position...> /*positions*/) const {
    using Body = ElementLoop<Op, std::conditional_t<(Position < Op::conditions), bool, T>...>;
    step.run = Body::run;
    step.cycles = Body::cycles;
  }

  template <class Entry, class T>
  void offer() const {
    using Op = typename Entry::Op;
    constexpr auto positions = std::make_index_sequence<Entry::arity>{};
    if (type != dtype_v<T>) return;
    if constexpr (std::same_as<T, bool> && Entry::takes == Takes::bits) {
      bind<typename Op::OnBools, T>(positions);
    } else if constexpr (std::same_as<T, bool>
                             ? Entry::steps_on_bools
                             : accepts(Entry::takes, dtype_v<T>) && Op::input(dtype_v<T>) == dtype_v<T>) {
      bind<Op, T>(positions);
    }
  }

  template <class Entry, class Op = typename Entry::Op>
  void operator()(Entry /*entry*/) const {
    if (node.op != Op::name) return;
    if constexpr (!std::is_empty_v<Op>) step.state = std::make_shared<Op>(operator_from<Op>(node.attributes));
    offer<Entry, float>();
    offer<Entry, double>();
    offer<Entry, std::int32_t>();
    offer<Entry, std::int64_t>();
    offer<Entry, std::uint64_t>();
    offer<Entry, bool>();
    if constexpr (Entry::steps_on_narrow) {
      if (is_integer(type) && size_of(type) == 1) bind<Op, std::uint8_t>(std::make_index_sequence<Entry::arity>{});
      if (is_integer(type) && size_of(type) == 2) bind<Op, std::uint16_t>(std::make_index_sequence<Entry::arity>{});
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
