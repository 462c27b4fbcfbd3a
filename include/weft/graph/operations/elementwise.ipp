#pragma once

#include <string>
#include <utility>

#include "weft/graph/operations/checked_cast.hpp"
#include "weft/graph/operations/elementwise_list.hpp"
#include "weft/graph/operations/rules.hpp"

namespace weft::detail {
namespace elementwise_rules {

/// What the rules need of a struct, so that they are compiled once.
struct Facts {
  std::string_view name;
  std::size_t conditions;
  Takes takes;
  bool steps_on_bools, steps_on_narrow;
  DType (*input)(DType promoted);
  DType (*result)(DType input);

  DType input_type(Types operands) const {
    DType promoted = DType::boolean;
    for (const ValueType& operand : operands.subspan(conditions)) promoted = promote(promoted, operand.type);
    return input(promoted);
  }
  DType operand_type(Types operands, std::size_t position) const {
    return position < conditions ? operands[position].type : input_type(operands);
  }
  DType kernel_type(Types operands, std::size_t position) const {
    const DType type = operands[position].type;
    const bool has_step =
        type == DType::boolean ? steps_on_bools : steps_on_narrow && is_integer(type) && size_of(type) < 4;
    return position < conditions || has_step ? type : widened(type);
  }
  ValueType infer(Types operands) const;
};

inline ValueType Facts::infer(Types operands) const {
  constexpr const char* wanted[] = {
      "anything", "numbers", "floating elements", "float32 or float64", "integers", "integers or bools", "bools"};
  for (const ValueType& mask : operands.first(conditions)) {
    if (mask.type != DType::boolean) fail(name, "the mask must be bool, not ", mask);
  }
  const DType type = input_type(operands);
  if (type == DType::invalid) fail(name, "a signed type and uint64 have no common type");
  if (!accepts(takes, type)) fail(name, "needs ", wanted[static_cast<std::size_t>(takes)], ", not ", type);
  return {result(type), common_shape(name, operands)};
}

template <class Entry, class Op = typename Entry::Op>
inline constexpr Facts facts = {Op::name,  Op::conditions, Entry::takes, Entry::steps_on_bools, Entry::steps_on_narrow,
                                Op::input, Op::result};

template <class Op, std::size_t... Position>
Signs signs(DType result, std::span<const Signs> operands, std::index_sequence<Position...> /*positions*/) {
  return within(result, Op::sign(result, operands[Position]...));
}

template <class Entry, class Op = typename Entry::Op>
Operation operation_of(Entry entry) {
  Operation operation = {
      .name = Op::name,
      .code = entry.code,
      .role = Role::elementwise,
      .least_operands = Entry::arity,
      .most_operands = Entry::arity,
      .operand_type = [](Types operands,
                         std::size_t position) { return facts<Entry>.operand_type(operands, position); },
      .infer = [](const Attributes&, Types operands) { return facts<Entry>.infer(operands); },
      .signs =
          [](const Attributes&, DType result, std::span<const Signs> operands) {
            return signs<Op>(result, operands, std::make_index_sequence<Entry::arity>{});
          },
      .kernel_type = [](Types operands, std::size_t position) { return facts<Entry>.kernel_type(operands, position); },
      .works_in_place = true};
  if constexpr (HasFields<Op>) operation.defaults = defaults_of<Op>;
  return operation;
}

inline Operation cast_operation() {
  return {.name = "cast",
          .code = "Cast",
          .role = Role::elementwise,
          .defaults = defaults_of<Cast<float>>,
          .infer =
              [](const Attributes& attributes, Types x) {
                return ValueType{attributes.type("to"), x[0].shape};
              },
          .works_in_place = true};
}

inline Operation checked_cast_operation() {
  const auto infer = [](const Attributes& attributes, Types x) {
    const DType to = attributes.type("to");
    if (!(x[0].type == DType::int64 && to == DType::int32) && !(x[0].type == DType::float64 && to == DType::float32)) {
      fail("checked_cast", "takes int64 to int32 or float64 to float32, not ", x[0].type, " to ", to);
    }
    return ValueType{to, x[0].shape};
  };
  return {.name = CheckedCast<float>::name,
          .code = "CheckedCast",
          .role = Role::elementwise,
          .defaults = defaults_of<CheckedCast<float>>,
          .infer = infer,
          .may_fail = true};
}

inline Operation assume_operation() {
  Operation operation = operation_of(Listed<Assume<Sign::any, false>, 1, Takes::anything>{"Assume"});
  operation.infer = [](const Attributes& attributes, Types x) {
    field_of<Sign>("assume", attributes, "sign");
    return x[0];
  };
  operation.signs = [](const Attributes& attributes, DType result, std::span<const Signs> x) {
    return within(result, {x[0].sign & field_of<Sign>("assume", attributes, "sign"), x[0].sign_bit_clear});
  };
  return operation;
}

/// Its operands keep their types, since the user's function is compiled for those.
inline Operation intrinsic_operation() {
  return {
      .name = "intrinsic",
      .code = "Tasklet",
      .role = Role::elementwise,
      .most_operands = any_count,
      .defaults =
          [] {
            return Attributes{{"function", ""}, {"to", DType::float32}, {"sign", "any"}, {"side_effects", false}};
          },
      .infer =
          [](const Attributes& attributes, Types operands) {
            if (attributes.text("function").empty()) fail("intrinsic", "needs the name of a registered function");
            field_of<Sign>("intrinsic", attributes, "sign");
            return ValueType{attributes.type("to"), common_shape("intrinsic", operands)};
          },
      .signs = [](const Attributes& attributes, DType result,
                  std::span<const Signs>) { return within(result, field_of<Sign>("intrinsic", attributes, "sign")); },
      .works_in_place = true,
      .may_fail = true};
}

}  // namespace elementwise_rules

void add_elementwise_operations(OperationList& list) {
  using namespace elementwise_rules;
  const auto add = [&](auto entry) { list.push_back(operation_of(entry)); };
  list_arithmetic(add);
  list_logic(add);
  list_activations(add);
  list_cmath(add);
  list.insert(list.end(), {cast_operation(), checked_cast_operation(), assume_operation(), intrinsic_operation()});
}

}  // namespace weft::detail
