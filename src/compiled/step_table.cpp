// The graph tier's steps of one instruction set.

#include "tables.hpp"

namespace weft::detail {
inline namespace WEFT_ISA {

std::unique_ptr<Step> make_step(const StepDescription& description);

std::unique_ptr<BoundKernel> bind_integer_product(const GraphNode& node, std::span<const DType> operands) {
  return static_cast<const DotTable*>(chosen_dot_table())->bind(node, operands);
}

}  // namespace WEFT_ISA

extern "C" constinit const Backend WEFT_ENTRY = {instruction_set, make_step};

}  // namespace weft::detail
