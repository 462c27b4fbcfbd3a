#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/graph/operations/composite_builder.hpp"
#include "weft/graph/operations/rules.hpp"

// Rare operators that are a few passes over shifted views of their operand.

namespace weft::detail {
namespace sweep_rules {

using compose::Value;

inline ValueType infer_cumprod(const Attributes& attributes, Types x) {
  require_numbers("cumprod", x[0]);
  checked_axis("cumprod", attributes.integer("axis"), x[0].rank());
  return x[0];
}

/// Each pass doubles the number of factors in every product.
inline ValueId expand_cumprod(Graph& graph, const Attributes& attributes, std::span<const ValueId> operands) {
  compose::Builder builder(graph);
  const Value given = builder[operands[0]];
  // Double keeps the product of a run from overflowing where the running product does not.
  Value x = is_floating(given.type()) ? given.cast(DType::float64) : given;
  const Index axis = x.axis(attributes.integer("axis")), extent = x.extent(axis);
  for (Index shift = 1; shift < extent; shift *= 2) {
    x = compose::concatenated({x.slice(axis, 0, shift), x.slice(axis, shift, extent) * x.slice(axis, 0, -shift)}, axis);
  }
  return x.cast(given.type()).id();
}

inline constexpr Index most_taps = 1024;

/// The operands are those and the result of a "max_pool" with the same attributes.
inline ValueType infer_indices(const Attributes& attributes, Types operands) {
  const ValueType pooled = operation_named("max_pool").infer(attributes, operands.first(1));
  if (attributes.flag("channels_last") || pooled.type != operands[1].type ||
      !may_equal(pooled.shape, operands[1].shape)) {
    fail("max_pool_indices", "needs a channels-first input and its pooled values");
  }
  const std::size_t axes = pooled.rank() - 2;
  double taps = 1;
  for (const char* name : {"window", "stride", "dilation"}) {
    if (attributes.integers(name).size() != axes)
      fail("max_pool_indices", name, " needs a number for each spatial axis");
  }
  for (const Index extent : attributes.integers("window")) taps *= static_cast<double>(extent);
  if (taps > most_taps) fail("max_pool_indices", "a window may have at most ", most_taps, " elements");
  return {DType::int64, pooled.shape};
}

/// Visits the taps backwards, so that the first of equal ones wins.
inline ValueId expand_indices(Graph& graph, const Attributes& attributes, std::span<const ValueId> operands) {
  compose::Builder builder(graph);
  const Value x = builder[operands[0]], largest = builder[operands[1]];
  const auto option = [&](const char* name) { return field_of<PerAxis>("max_pool_indices", attributes, name); };
  const struct {
    PerAxis stride, padding, dilation;
    AutoPad auto_pad;
  } options{option("stride"), option("padding"), option("dilation"),
            field_of<AutoPad>("max_pool_indices", attributes, "auto_pad")};
  const Window window = resolve_window("max_pool_indices", x.shape(), channels_first, option("window"), options, 1,
                                       attributes.flag("ceil_mode"));
  const auto positions = [&](Index count, Index axis) {
    return builder[graph.add("arange", {}, {{"stop", count}})].along(axis, x.rank());
  };
  const auto integer = [&](Index number) { return builder.integers({number}); };
  const Dims plane = x.shape().part(2, x.shape().size());
  const Value planes =
      (positions(x.extent(0), 0) * integer(x.extent(1)) + positions(x.extent(1), 1)) * integer(plane.product());
  Index taps = 1;
  for (const WindowAxis& axis : window) taps *= axis.taps;
  Value found = integer(-1);
  for (Index tap = taps; tap-- > 0;) {
    Value values = x, index = planes, matches = builder.scalar(DType::boolean, 1);
    Index rest = tap;
    for (std::size_t number = window.rank; number-- > 0; rest /= window.axes[number].taps) {
      const WindowAxis& along = window.axes[number];
      const auto axis = static_cast<Index>(number + 2);
      const Value place =
          positions(along.output, axis) * integer(along.stride) + integer(along.position(0, rest % along.taps));
      const Value inside = compose::make("clamp", {place, integer(0), integer(along.input - 1)});
      const Dims faster =
          attributes.flag("column_major") ? plane.part(0, number) : plane.part(number + 1, plane.size());
      values = values.gather(axis, inside.reshape({-1}));
      index = index + inside * integer(faster.product());
      matches = matches.with("logical_and", inside.with("equal", place));
    }
    const Value is_largest = values.with("equal", largest).with("logical_or", values.apply("isnan"));
    found = choose(matches.with("logical_and", is_largest), index, found);
  }
  return found.id();
}

inline Attributes indices_defaults() {
  Attributes attributes = operation_named("max_pool").defaults();
  attributes.set("column_major", false);
  return attributes;
}

}  // namespace sweep_rules

void add_sweep_operations(OperationList& list) {
  list.push_back({.name = "cumprod",
                  .code = "CumProd",
                  .role = Role::composite,
                  .defaults =
                      [] {
                        return Attributes{{"axis", 0}};
                      },
                  .infer = sweep_rules::infer_cumprod,
                  .expand = sweep_rules::expand_cumprod});
  list.push_back({.name = "max_pool_indices",
                  .code = "MaxPoolIndices",
                  .role = Role::composite,
                  .least_operands = 2,
                  .most_operands = 2,
                  .defaults = sweep_rules::indices_defaults,
                  .infer = sweep_rules::infer_indices,
                  .expand = sweep_rules::expand_indices});
}

}  // namespace weft::detail
