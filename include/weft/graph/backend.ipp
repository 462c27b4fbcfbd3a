#pragma once

#include <memory>

#include "weft/graph/backend.hpp"

// For the file that defines WEFT_IMPLEMENTATION. weft::compiled has its own, which chooses at run time.

namespace weft::detail {

inline namespace WEFT_ISA {
std::unique_ptr<Step> make_step(const StepDescription& description);
}

const Backend& backend() {
  static constexpr Backend own = {instruction_set, make_step};
  return own;
}

}  // namespace weft::detail
