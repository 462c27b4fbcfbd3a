#pragma once

#include <cstddef>
#include <vector>

#include "weft/graph/executor/plan.hpp"

// A plan while it is being made, before its values have their offsets.

namespace weft::detail::planning {

/// Memory that holds one value and its views.
struct Storage {
  std::size_t block;  ///< as in Plan::Operand
  std::size_t bytes = 0;
  AnyConstant constant = {};
  std::size_t written = 0, last_read = 0;  ///< by which stage
  std::size_t offset = 0;                  ///< in the arena
  bool is_held = false;                    ///< whether it has its range of the arena at this point of the walk

  static constexpr std::size_t arena = 0;
};

struct Place {
  static constexpr std::size_t nowhere = ~std::size_t{0};
  std::size_t storage = nowhere;
  DType type = DType::invalid;
  Layout layout = {};
};

struct Pending {
  Plan::Stage stage;
  Place result;
  std::vector<Place> operands;
  /// The operands in [first, last) are read only at the element that is being written.
  std::size_t first_in_step = 0, last_in_step = 0;
  std::size_t kernel_operands = 0;  ///< they come first
  /// Whether it may run on parts of a batch, as far as its operators go.
  bool keeps_images_apart = false;
};

}  // namespace weft::detail::planning
