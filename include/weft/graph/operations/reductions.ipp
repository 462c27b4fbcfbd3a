#pragma once

#include "weft/graph/operations/rules.hpp"
#include "weft/ops/cumsum.hpp"
#include "weft/ops/reductions.hpp"
#include "weft/ops/topk.hpp"

namespace weft::detail {
namespace reducing_rules {

template <class Rule, bool Keep = false>
using Reducing = Reduce<Rule, unknown_axes, 0, Keep>;

template <class Rule>
ValueType infer(const Attributes& attributes, Types operands) {
  const ValueType& x = operands[0];
  if (Rule::averages) require_floating(Rule::name, x);
  const AxisSet axes = operator_from<Reducing<Rule>>(attributes, x.rank()).axes;
  return {Reducing<Rule>::type(x.type), attributes.flag("keepdims") ? Reducing<Rule, true>{{}, axes}.shape(x.shape)
                                                                    : Reducing<Rule>{{}, axes}.shape(x.shape)};
}

template <class Rule>
Operation reduction(std::string_view code, DType (*kernel_type)(Types, std::size_t)) {
  return {.name = Rule::name,
          .code = code,
          .defaults = defaults_of<Reducing<Rule>>,
          .infer = infer<Rule>,
          .signs = signs_from_first<Reducing<Rule>>,
          .kernel_type = kernel_type,
          .reads_program = !Rule::finds_position};
}

template <class Fold>
Operation extreme(std::string_view code) {
  Operation operation = reduction<ExtremeRule<Fold>>(code, [](Types x, std::size_t position) {
    const bool has_kernel = x[0].type == DType::boolean || x[0].type == DType::uint8 || x[0].type == DType::int32;
    return has_kernel ? x[0].type : ordering_kernel_type(x, position);
  });
  operation.infer = [](const Attributes& attributes, Types x) {
    return (attributes.flag("allow_empty") ? infer<ExtremeRule<Fold, false>> : infer<ExtremeRule<Fold>>)(attributes, x);
  };
  operation.signs = [](const Attributes& attributes, DType result, std::span<const Signs> x) {
    return within(
        result, attributes.flag("allow_empty") ? ExtremeRule<Fold, false>::sign(x[0]) : ExtremeRule<Fold>::sign(x[0]));
  };
  return operation;
}

template <class Fold>
Operation truth(std::string_view code) {
  Operation operation = reduction<TruthRule<Fold>>(code, nullptr);
  operation.operand_type = [](Types, std::size_t) { return DType::boolean; };
  return operation;
}

template <class Op>
Attributes position_defaults() {
  Attributes defaults = defaults_of<Op>();
  defaults.set("type", DType::int64);
  return defaults;
}

inline ValueType positions(std::string_view where, const Attributes& attributes, const Dims& x, const Dims& shape) {
  return {position_type(where, attributes, x[checked_axis(where, attributes.integer("axis"), x.size())] - 1), shape};
}

template <class Fold>
Operation position(std::string_view code) {
  using Rule = PositionRule<Fold>;
  Operation operation = reduction<Rule>(code, ordering_kernel_type);
  operation.defaults = position_defaults<Reducing<Rule>>;
  operation.infer = [](const Attributes& attributes, Types x) {
    return positions(Rule::name, attributes, x[0].shape, infer<Rule>(attributes, x).shape);
  };
  return operation;
}

}  // namespace reducing_rules

void add_reduction_operations(OperationList& list) {
  using namespace reducing_rules;
  list.push_back(reduction<SumRule>("Sum", [](Types x, std::size_t position) {
    return x[0].type == DType::int32 ? DType::int32 : wrapping_kernel_type(x, position);
  }));
  list.push_back(reduction<ProductRule>("Prod", wrapping_kernel_type));
  list.push_back(reduction<MeanRule>("Mean", wrapping_kernel_type));
  list.push_back(reduction<SpreadRule<false>>("Var", wrapping_kernel_type));
  list.push_back(reduction<SpreadRule<true>>("Std", wrapping_kernel_type));
  list.push_back(reduction<LogSumExpRule>("LogSumExp", wrapping_kernel_type));
  list.push_back(position<MaxFold>("ArgMax"));
  list.push_back(position<MinFold>("ArgMin"));
  list.push_back(extreme<MaxFold>("Max"));
  list.push_back(extreme<MinFold>("Min"));
  list.push_back(truth<MaxFold>("Any"));
  list.push_back(truth<MinFold>("All"));
  list.push_back({.name = Cumsum::name,
                  .code = "CumSum",
                  .defaults = defaults_of<Cumsum>,
                  .infer =
                      [](const Attributes& attributes, Types x) {
                        operator_from<Cumsum>(attributes, x[0].rank());
                        return x[0];
                      },
                  .kernel_type = wrapping_kernel_type,
                  .order = ResultOrder::like_first,
                  .works_in_place = true});
  list.push_back({.name = TopKIndices::name,
                  .code = "TopKIndices",
                  .defaults = position_defaults<TopKIndices>,
                  .infer =
                      [](const Attributes& attributes, Types x) {
                        return positions(TopKIndices::name, attributes, x[0].shape,
                                         operator_from<TopKIndices>(attributes).shape(x[0].shape));
                      },
                  .signs = signs_from_first<Reducing<PositionRule<MaxFold>>>,
                  .kernel_type = ordering_kernel_type});
}

}  // namespace weft::detail
