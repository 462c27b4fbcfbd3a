#pragma once

#include <cmath>
#include <utility>

#include "weft/graph/operations/rules.hpp"
#include "weft/tensor/create.hpp"

// The operators that become constants once shapes are known.

namespace weft::detail {
namespace source_rules {

inline ValueType infer_arange(const Attributes& attributes, Types /*operands*/) {
  const DType type = attributes.type("type");
  const double start = attributes.real("start");
  const double step = attributes.real("step");
  const Index count = arange_length(start, attributes.real("stop"), step);
  const double largest = std::fmax(std::abs(start), std::abs(start + static_cast<double>(count - 1) * step));
  if (is_integer(type) && count > 0 && largest > 0x1p53) fail("arange", "integers beyond 2^53 would be rounded");
  return {type, {count}};
}

inline ValueId expand_arange(Graph& graph, const Attributes& attributes, std::span<const ValueId> /*operands*/) {
  const ValueType result = infer_arange(attributes, {});
  const double start = attributes.real("start");
  const double step = attributes.real("step");
  const Index count = result.shape[0];
  const AnyElements exact = uninitialized_elements(DType::float64, result.shape);
  auto* values = reinterpret_cast<double*>(exact.data);
  for (Index at = 0; at < count; ++at) values[at] = start + static_cast<double>(at) * step;
  AnyElements elements = uninitialized_elements(result.type, result.shape);
  visit_dtype(result.type,
              [&]<class T>(T /*tag*/) { convert_run(values, reinterpret_cast<T*>(elements.data), count); });
  return graph.add_constant(AnyConstant(std::move(elements)));
}

inline ValueType infer_shape_of(const Attributes& attributes, Types x) {
  Index largest = 0;
  for (const Index extent : x[0].shape) largest = greater(largest, extent);
  return {position_type("shape_of", attributes, largest), {x[0].rank()}};
}

inline ValueId expand_shape_of(Graph& graph, const Attributes& attributes, std::span<const ValueId> x) {
  const Dims shape = graph.type_of(x[0]).shape;
  if (attributes.type("type") == DType::int64) return graph.add_integers({shape.begin(), shape.end()});
  const std::vector<std::int32_t> narrow(shape.begin(), shape.end());
  return graph.add_constant(AnyConstant(copied_elements(narrow.data(), DType::int32, {narrow.size()})));
}

}  // namespace source_rules

void add_source_operations(OperationList& list) {
  list.push_back({.name = "shape_of",
                  .code = "ShapeOf",
                  .role = Role::composite,
                  .defaults =
                      [] {
                        return Attributes{{"type", DType::int64}};
                      },
                  .infer = source_rules::infer_shape_of,
                  .signs =
                      [](const Attributes&, DType, std::span<const Signs>) {
                        return Signs{Sign::non_negative, true};
                      },
                  .expand = source_rules::expand_shape_of});
  list.push_back({.name = "arange",
                  .code = "Arange",
                  .role = Role::composite,
                  .least_operands = 0,
                  .most_operands = 0,
                  .defaults =
                      [] {
                        return Attributes{{"start", 0.0}, {"stop", 0.0}, {"step", 1.0}, {"type", DType::int64}};
                      },
                  .infer = source_rules::infer_arange,
                  .expand = source_rules::expand_arange});
}

}  // namespace weft::detail
