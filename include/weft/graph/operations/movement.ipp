#pragma once

#include "weft/graph/operations/readers.hpp"
#include "weft/graph/operations/rules.hpp"
#include "weft/ops/concat.hpp"
#include "weft/ops/embedding.hpp"
#include "weft/ops/tile.hpp"
#include "weft/ops/triangle.hpp"

namespace weft::detail {
namespace movement_rules {

inline ValueType infer_concat(const Attributes& attributes, Types parts) {
  require_one_type("concat", parts);
  const auto op = operator_from<Concat<false>>(attributes, parts[0].rank());
  ValueType joined = parts[0];
  for (const ValueType& part : parts.subspan(1)) {
    require_rank("concat", "each part", part, joined.rank());
    op.add(joined.shape, parts[0].shape, part.shape);
  }
  return joined;
}

inline Signs joined_signs(const Attributes& /*attributes*/, DType result, std::span<const Signs> parts) {
  Signs joined = parts[0];
  for (const Signs part : parts) joined = Concat<false>::sign(result, joined, part);
  return joined;
}

inline ValueType infer_pad(const Attributes& attributes, Types operands) {
  require_one_type("pad", operands);
  require_rank("pad", "the value", operands[1], 0);
  return {operands[0].type, pad_from(attributes, operands[0].rank()).shape(operands[0].shape)};
}

inline ValueType infer_tile(const Attributes& attributes, Types x) {
  return {x[0].type, tiled_shape(x[0].shape, field_of<Dims>("tile", attributes, "repeats"))};
}

template <bool Lower>
Operation triangle_operation() {
  return {.name = Triangle<Lower>::name,
          .code = Lower ? "Tril" : "Triu",
          .defaults = defaults_of<Triangle<Lower>>,
          .infer =
              [](const Attributes&, Types x) {
                require_axes(Triangle<Lower>::name, "the operand", x[0], 2);
                return x[0];
              },
          .signs = signs_from_first<Triangle<Lower>>,
          .works_in_place = true,
          .moves_data = true};
}

inline ValueType infer_gather(const Attributes& attributes, Types operands) {
  const ValueType& x = operands[0];
  const Types indices = operands.subspan(1);
  const auto [axes, place] = gathered_axes_from(attributes, x.rank(), indices.size());
  Dims common;
  for (const ValueType& along : indices) {
    require_indices("gather", along);
    if (!may_broadcast(common, along.shape)) fail_to_broadcast("gather", common, along.shape);
    common = broadcast_shape(common, along.shape);
  }
  require_result_rank("gather", x.rank() - indices.size() + common.size());
  return {x.type, replacing_axes(x.shape, axes, place, common)};
}

inline ValueType infer_take_along_axis(const Attributes& attributes, Types operands) {
  const ValueType& x = operands[0];
  require_indices(TakeAlongAxis::name, operands[1]);
  require_rank(TakeAlongAxis::name, "the tensor of indices", operands[1], x.rank());
  return {x.type, operator_from<TakeAlongAxis>(attributes, x.rank()).shape(x.shape, operands[1].shape)};
}

inline ValueType infer_embedding(const Attributes& /*attributes*/, Types operands) {
  require_rank(Embedding::name, "the weight", operands[0], 2);
  require_indices(Embedding::name, operands[1]);
  require_result_rank(Embedding::name, operands[1].rank() + 1);
  return {operands[0].type, Embedding::shape(operands[0].shape, operands[1].shape)};
}

inline ValueType infer_renorm(const Attributes& attributes, Types operands) {
  require_rank(Renorm::name, "the weight", operands[0], 2);
  require_floating(Renorm::name, operands[0]);
  require_indices(Renorm::name, operands[1]);
  operator_from<Renorm>(attributes).check();
  return operands[0];
}

inline Operation indexing(std::string_view name, std::string_view code, Attributes (*defaults)(),
                          ValueType (*infer)(const Attributes&, Types), std::size_t most_operands = 2) {
  return {.name = name,
          .code = code,
          .least_operands = 2,
          .most_operands = most_operands,
          .defaults = defaults,
          .infer = infer,
          .signs = signs_from_first<Selection>,
          .kernel_type = indexing_kernel_type,
          .may_fail = true,
          .moves_data = true};
}

}  // namespace movement_rules

void add_movement_operations(OperationList& list) {
  using namespace movement_rules;
  list.push_back({.name = "copy",
                  .code = "Copy",
                  .infer = [](const Attributes&, Types x) { return x[0]; },
                  .signs = signs_from_first<Selection>,
                  .moves_data = true});
  list.push_back({.name = "concat",
                  .code = "Concat",
                  .most_operands = any_count,
                  .defaults = defaults_of<Concat<false>>,
                  .infer = infer_concat,
                  .signs = joined_signs,
                  .order = ResultOrder::like_first,
                  .moves_data = true});
  list.push_back({.name = Pad::name,
                  .code = "ConstPadding",
                  .least_operands = 2,
                  .most_operands = 2,
                  .defaults =
                      [] {
                        return Attributes{{"pads", Integers{}}, {"mode", "constant"}};
                      },
                  .infer = infer_pad,
                  .signs = joined_signs,
                  .order = ResultOrder::like_first,
                  .moves_data = true});
  list.push_back({.name = "tile",
                  .code = "Tile",
                  .defaults = defaults_of<Tiling<0, 0>>,
                  .infer = infer_tile,
                  .signs = signs_from_first<Selection>,
                  .moves_data = true});
  list.push_back(triangle_operation<true>());
  list.push_back(triangle_operation<false>());
  const auto gather_defaults = [] { return Attributes{{"axes", Integers{}}, {"place", -1}}; };
  list.push_back(indexing("gather", "Index", gather_defaults, infer_gather, max_rank + 1));
  list.push_back(indexing(TakeAlongAxis::name, "TakeAlongAxis", defaults_of<TakeAlongAxis>, infer_take_along_axis));
  list.push_back(indexing(Embedding::name, "Embedding", defaults_of<Embedding>, infer_embedding));
  list.push_back(
      {.name = Renorm::name,
       .code = "EmbeddingRenorm",
       .least_operands = 2,
       .most_operands = 2,
       .defaults = defaults_of<Renorm>,
       .infer = infer_renorm,
       .kernel_type = [](Types operands,
                         std::size_t position) { return computed_in(indexing_kernel_type(operands, position)); },
       .may_fail = true});
}

}  // namespace weft::detail
