#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <vector>

#include "weft/core/array.hpp"
#include "weft/core/overlap.hpp"
#include "weft/graph/backend.hpp"
#include "weft/graph/executor/made_constants.hpp"
#include "weft/graph/graph.hpp"

namespace weft::detail {

/// All that is decided for one set of input layouts. Running it changes nothing in it.
struct Plan {
  /// An array whose address is known only when the plan runs, unless it is a constant.
  struct Operand {
    static constexpr std::size_t fixed = ~std::size_t{0};
    Array array;
    /// Which of the run's blocks of memory it lies in: the arena, then the inputs, then the outputs.
    std::size_t block = fixed;
    Index byte_offset = 0;
  };

  struct Stage {
    std::unique_ptr<Step> step;
    /// The result, and then what the step reads.
    std::vector<Operand> arrays;
    std::string operators, name;

    /// `room` holds `most_arrays`.
    void run(std::byte* const* blocks, Array* room) const {
      for (std::size_t place = 0; place < arrays.size(); ++place) {
        const Operand& operand = arrays[place];
        auto* array = new (room + place) Array(operand.array);
        if (operand.block != Operand::fixed) array->data = blocks[operand.block] + operand.byte_offset;
      }
      step->run(room[0], {room + 1, arrays.size() - 1});
    }
  };

  struct Output {
    ValueType type;  ///< as the caller sees it
    /// Whether no step can throw once this is being written, so that it may go straight into the caller's memory.
    bool written_safely;
  };

  /// The type and layout that an input or an output has, wherever it lies.
  struct Argument {
    Array array;  ///< at address 0
    AddressRange range = AddressRange(array);

    WEFT_INLINE bool matches(const Array* given) const {
      if (given == nullptr || given->type != array.type || given->rank() != array.rank()) return false;
      for (std::size_t axis = 0; axis < array.rank(); ++axis) {
        const Index extent = array.shape()[axis];
        if (given->shape()[axis] != extent) return false;
        if (given->strides()[axis] != array.strides()[axis] && extent > 1 && range.begin != range.end) return false;
      }
      return true;
    }

    WEFT_INLINE AddressRange range_at(const std::byte* data) const {
      const auto address = static_cast<Index>(reinterpret_cast<std::uintptr_t>(data));
      return {address + range.begin, address + range.end};
    }
  };

  std::vector<Stage> stages;
  std::vector<Output> outputs;
  std::vector<AnyConstant> constants;
  std::size_t arena_bytes = 0;
  std::size_t most_arrays = 0;
  std::vector<Argument> arguments;  ///< the inputs, and then the outputs
};

/// For a static graph of nodes that the back end takes as they are. Inputs have the layouts of `inputs`, and
/// outputs are row-major.
Plan make_plan(const Graph& graph, std::span<const Array* const> inputs, const MadeConstants& made);

}  // namespace weft::detail
