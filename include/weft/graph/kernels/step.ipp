#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "weft/graph/backend.hpp"
#include "weft/graph/kernels/binding.hpp"
#include "weft/graph/kernels/program.hpp"
#include "weft/graph/operation.hpp"
#include "weft/kernels/map.hpp"

namespace weft::detail::inline WEFT_ISA {
namespace fused_steps {

/// The bounds of an instruction that clamps the value in `slot` between constants.
inline std::optional<std::pair<double, double>> bounds_of(const StepDescription& description,
                                                          const StepDescription::Instruction& instruction,
                                                          std::size_t slot) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto constant = [&](std::size_t position) {
    const std::size_t operand = instruction.operands[position];
    const bool is_input = operand < description.inputs.size();
    return (is_input ? description.inputs[operand].constant : std::nullopt).value_or(std::nan(""));
  };
  const std::string& op = instruction.node->op;
  if (instruction.operands[0] != slot || !is_floating(instruction.node->result.type)) return std::nullopt;
  if (op == "relu") return {{0, infinity}};
  if (op == "maximum") return {{constant(1), infinity}};
  if (op == "minimum") return {{-infinity, constant(1)}};
  if (op == "clamp") return {{constant(1), constant(2)}};
  return std::nullopt;
}

/// The program as what a kernel can do in registers, if it is only that.
inline std::optional<SimpleEpilogue> as_simple_epilogue(const StepDescription& description, const Program& program) {
  SimpleEpilogue simple;
  std::size_t value = 0;
  for (std::size_t number = 0; number < description.program.size(); ++number) {
    const StepDescription::Instruction& instruction = description.program[number];
    if (simple.clamped) return std::nullopt;
    const auto bounds = bounds_of(description, instruction, value);
    if (!bounds && number + 1 == description.program.size() && instruction.operands.size() == 1 &&
        instruction.operands[0] == value && instruction.node->result.type == description.inputs[0].type) {
      simple.activation = program.last_step().run;
      simple.activation_state = program.last_step().state.get();
    } else if (instruction.node->op == "add") {
      const std::size_t position = instruction.operands[0] == value ? 0 : 1;
      const std::size_t addend = instruction.operands[1 - position];
      if (instruction.operands[position] != value || addend == 0 || addend >= description.inputs.size() ||
          simple.addend_count == std::size(simple.addends)) {
        return std::nullopt;
      }
      simple.addends[simple.addend_count++] = addend;
    } else {
      if (!bounds || !(bounds->first <= bounds->second)) return std::nullopt;
      simple.clamped = true;
      std::tie(simple.low, simple.high) = *bounds;
    }
    value = description.inputs.size() + number;
  }
  return simple;
}

class FusedStep final : public Step {
 public:
  explicit FusedStep(const StepDescription& description)
      : program_(description),
        formula_(program_.formula()),
        kernel_operands_(description.kernel_operands.size()),
        feeds_kernel_(description.feeds_kernel),
        has_side_effects_(description.program.size() == 1 && has_side_effects_when_run(*description.program[0].node)) {
    if (description.kernel == nullptr) return;
    kernel_ = bind_kernel(*description.kernel, description.kernel_operands);
    if (!description.feeds_kernel) simple_ = as_simple_epilogue(description, program_);
  }

  void run(const Array& out, std::span<const Array> operands) const override {
    const Source source = {formula_, operands.subspan(kernel_operands_), feeds_kernel_ ? operands[0].type : out.type};
    if (feeds_kernel_) return kernel_->run_on_source(out, operands[0].shape(), source);
    if (kernel_ != nullptr) {
      return kernel_->run({out, source, 0, simple_ ? &*simple_ : nullptr}, operands.first(kernel_operands_));
    }
    std::optional<SingleThreaded> in_order;
    if (has_side_effects_) in_order.emplace();
    map(out, source);
  }

 private:
  Program program_;
  Formula formula_;
  std::unique_ptr<BoundKernel> kernel_;
  std::size_t kernel_operands_;
  std::optional<SimpleEpilogue> simple_;
  bool feeds_kernel_;
  bool has_side_effects_;
};

}  // namespace fused_steps

std::unique_ptr<Step> make_step(const StepDescription& description) {
  return std::make_unique<fused_steps::FusedStep>(description);
}

}  // namespace weft::detail::inline WEFT_ISA
