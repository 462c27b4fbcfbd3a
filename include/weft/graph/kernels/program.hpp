#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "weft/core/scratch.hpp"
#include "weft/graph/backend.hpp"
#include "weft/graph/kernels/binding.hpp"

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
    std::vector<std::size_t> last_use(types.size() + description.program.size());
    for (std::size_t number = 0; number < description.program.size(); ++number) {
      for (const std::size_t slot : description.program[number].operands) last_use[slot] = number;
    }

    std::vector<std::size_t> free_buffers;
    for (const StepDescription::Instruction& given : description.program) {
      std::vector<DType> operand_types;
      Instruction instruction;
      for (const std::size_t slot : given.operands) {
        operand_types.push_back(types[slot]);
        instruction.operands.push_back(slots_[slot]);
      }
      instruction.step = bind_elementwise(*given.node, operand_types);
      if (free_buffers.empty()) free_buffers.push_back(buffers_++);
      instruction.result = {static_cast<Index>(size_of(given.node->result.type)), free_buffers.back(), false};
      free_buffers.pop_back();
      for (const std::size_t slot : given.operands) {
        if (slots_[slot].is_input || last_use[slot] != instructions_.size()) continue;
        free_buffers.push_back(slots_[slot].number);
        last_use[slot] = description.program.size();
      }
      types.push_back(given.node->result.type);
      slots_.push_back(instruction.result);
      cycles_ += instruction.step.cycles;
      most_operands_ = std::max(most_operands_, instruction.operands.size());
      instructions_.push_back(std::move(instruction));
    }
    passes_inputs_on_ =
        instructions_.size() == 1 &&
        std::is_sorted(description.program[0].operands.begin(), description.program[0].operands.end()) &&
        description.program[0].operands.size() == description.inputs.size();
  }

  /// With no instruction it is the copy of its one input.
  Formula formula() const {
    constexpr const Copiers* any_size = &copiers_for<1 | 2 | 4 | 8>;
    if (instructions_.empty()) return {nullptr, nullptr, any_size, identity_formula<float>.cycles};
    if (passes_inputs_on_) return {instructions_[0].step.run, instructions_[0].step.state.get(), any_size, cycles_};
    return {run, this, any_size, cycles_};
  }

 private:
  /// The elements in a piece. It makes a call cost a few percent of a light step, and a buffer at most 4 KiB.
  static constexpr Index piece = 512;
  static constexpr Index buffer_bytes = piece * sizeof(double);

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

  static void run(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes, Index rows,
                  Index cols) {
    const Program& program = *static_cast<const Program*>(state);
    Scratch scratch;
    auto* buffers = scratch.take<std::byte>(static_cast<Index>(program.buffers_) * buffer_bytes);
    auto* streams = scratch.take<Stream>(static_cast<Index>(program.most_operands_));
    const Index piece_cols = even_block(cols, piece, cols > piece ? 64 : 1);
    const Index piece_rows = piece / greater(piece_cols, 1);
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
  /// Whether the one instruction's operands are the inputs in their order.
  bool passes_inputs_on_ = false;
};

}  // namespace weft::detail::inline WEFT_ISA
