#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "weft/core/scratch.hpp"
#include "weft/graph/backend.hpp"
#include "weft/graph/kernels/binding.hpp"
#include "weft/graph/kernels/element_loop.hpp"

namespace weft::detail::inline WEFT_ISA {

/// A chain of elementwise nodes as one formula. It runs one vector step after another on a piece small enough that the
/// values between them stay in L1, so memory is read and written once, as in a compiled loop.
class Program {
 public:
  explicit Program(const StepDescription& description) {
    std::vector<DType> types;
    for (const StepDescription::Input& input : description.inputs) {
      types.push_back(input.type);
      slots_.push_back({static_cast<Index>(size_of(input.type)), slots_.size(), true});
    }
    const std::vector<StepDescription::Instruction> program = with_products_in_sums(description);
    std::vector<std::size_t> last_use(types.size() + program.size());
    for (std::size_t number = 0; number < program.size(); ++number) {
      for (const std::size_t slot : program[number].operands) last_use[slot] = number;
    }

    std::vector<std::size_t> free_buffers;
    for (std::size_t number = 0; number < program.size(); ++number) {
      const StepDescription::Instruction& given = program[number];
      const DType type = types.emplace_back(given.node->result.type);
      slots_.emplace_back();
      if (given.operands.empty()) continue;
      std::vector<DType> operand_types;
      Instruction instruction;
      for (const std::size_t slot : given.operands) {
        operand_types.push_back(types[slot]);
        instruction.operands.push_back(slots_[slot]);
      }
      const bool has_product = given.operands.size() > description.program[number].operands.size();
      instruction.step = has_product ? bind_sum_with_product(type) : bind_elementwise(*given.node, operand_types);
      if (free_buffers.empty()) free_buffers.push_back(buffers_++);
      slots_.back() = instruction.result = {static_cast<Index>(size_of(type)), free_buffers.back(), false};
      free_buffers.pop_back();
      for (const std::size_t slot : given.operands) {
        if (slots_[slot].is_input || last_use[slot] != number) continue;
        free_buffers.push_back(slots_[slot].number);
        last_use[slot] = program.size();
      }
      piece_ = lesser(piece_, buffer_bytes / instruction.result.element_size);
      cycles_ += instruction.step.cycles;
      most_operands_ = std::max(most_operands_, instruction.operands.size());
      instructions_.push_back(std::move(instruction));
    }
    passes_inputs_on_ = instructions_.size() == 1 &&
                        std::is_sorted(program.back().operands.begin(), program.back().operands.end()) &&
                        program.back().operands.size() == description.inputs.size();
  }

  /// With no instruction it is the copy of its one input.
  Formula formula() const {
    constexpr const Copiers* any_size = &copiers_for<1 | 2 | 4 | 8>;
    if (instructions_.empty()) return {nullptr, nullptr, any_size, identity_formula<float>.cycles};
    if (passes_inputs_on_) return {instructions_[0].step.run, instructions_[0].step.state.get(), any_size, cycles_};
    return {run, this, any_size, cycles_};
  }

  const BoundElementwise& last_step() const { return instructions_.back().step; }

 private:
  /// It makes a call cost a few percent of a light step, and lets several buffers share L1.
  static constexpr Index buffer_bytes = 4096;

  /// An input, or a buffer that holds an instruction's result.
  struct Slot {
    Index element_size;
    std::size_t number;
    bool is_input;
  };
  struct Instruction {
    BoundElementwise step;
    std::vector<Slot> operands;
    Slot result;
  };

  /// It rounds twice, as the two steps would.
  struct SumWithProduct : Elementwise {
    WEFT_INLINE auto operator()(auto a, auto b, auto c) const { return a * b + c; }
  };

  static BoundElementwise bind_sum_with_product(DType type) {
    const auto bind = []<class T>(T /*tag*/) {
      using Body = ElementLoop<SumWithProduct, T, T, T>;
      return BoundElementwise{Body::run, nullptr, Body::cycles};
    };
    return type == DType::float32 ? bind(float{}) : type == DType::float64 ? bind(double{}) : bind(std::int32_t{});
  }

  /// The most common pair of steps becomes one: a sum takes over the operands of the product before it, if nothing
  /// else reads that.
  static std::vector<StepDescription::Instruction> with_products_in_sums(const StepDescription& description) {
    std::vector<StepDescription::Instruction> program = description.program;
    std::vector<int> uses(description.inputs.size() + program.size());
    for (const StepDescription::Instruction& instruction : program) {
      for (const std::size_t slot : instruction.operands) ++uses[slot];
    }
    for (std::size_t number = 1; number < program.size(); ++number) {
      StepDescription::Instruction &product = program[number - 1], &sum = program[number];
      const std::size_t slot = description.inputs.size() + number - 1;
      const DType type = sum.node->result.type;
      if (product.node->op != "multiply" || sum.node->op != "add" || uses[slot] != 1 ||
          (sum.operands[0] != slot && sum.operands[1] != slot) ||
          (type != DType::float32 && type != DType::float64 && type != DType::int32)) {
        continue;
      }
      product.operands.push_back(sum.operands[sum.operands[0] == slot ? 1 : 0]);
      sum.operands = std::exchange(product.operands, {});
    }
    return program;
  }

  static void run(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes, Index rows,
                  Index cols) {
    const Program& program = *static_cast<const Program*>(state);
    Scratch scratch;
    auto* buffers = scratch.take<std::byte>(static_cast<Index>(program.buffers_) * buffer_bytes);
    auto* streams = scratch.take<Stream>(static_cast<Index>(program.most_operands_));
    const Index piece = program.piece_;
    const Index piece_cols = cols > piece ? even_block(cols, piece, 64) : cols;
    const Index piece_rows = rows == 1 || rows * cols <= piece ? rows : piece / piece_cols;
    for (Index row = 0; row < rows; row += piece_rows) {
      for (Index col = 0; col < cols; col += piece_cols) {
        const Index height = lesser(piece_rows, rows - row);
        const Index width = lesser(piece_cols, cols - col);
        const auto buffer = [&](const Slot& slot) { return buffers + static_cast<Index>(slot.number) * buffer_bytes; };
        for (const Instruction& instruction : program.instructions_) {
          Stream* next = streams;
          bool is_dense = true;
          for (const Slot& slot : instruction.operands) {
            Stream& stream = *next++ =
                slot.is_input ? inputs[slot.number] : Stream{buffer(slot), width * slot.element_size, false};
            if (slot.is_input) stream.data += row * stream.row_bytes + (stream.repeated ? 0 : col * slot.element_size);
            is_dense &= stream.row_bytes == (stream.repeated ? 0 : width * slot.element_size);
          }
          const Index size = instruction.result.element_size;
          const bool is_last = &instruction == &program.instructions_.back();
          std::byte* to = is_last ? out + row * out_row_bytes + col * size : buffer(instruction.result);
          const Index to_row_bytes = is_last ? out_row_bytes : width * size;
          const bool joined = is_dense && to_row_bytes == width * size;
          instruction.step.run(instruction.step.state.get(), streams, to, to_row_bytes, joined ? 1 : height,
                               joined ? height * width : width);
        }
      }
    }
  }

  std::vector<Slot> slots_;
  std::vector<Instruction> instructions_;
  std::size_t buffers_ = 0;
  std::size_t most_operands_ = 0;
  double cycles_ = 0;
  Index piece_ = buffer_bytes / 4;  ///< in elements
  /// Whether the one instruction's operands are the inputs in their order.
  bool passes_inputs_on_ = false;
};

}  // namespace weft::detail::inline WEFT_ISA
