// Built with -O0 and without NDEBUG.

#include "libraries/weft/tensors.hpp"

namespace bench {
namespace {

Job multiply_add(const Problem& p) {
  const auto a = tensor<1>(p.inputs[0]);
  const auto b = tensor<1>(p.inputs[1]);
  const auto c = tensor<1>(p.inputs[2]);
  return make_job(zeros<1>(p.output), [=](auto& y) { y = a * b + c; });
}

const Registration idioms("weft", {{"multiply_add_debug", "a * b + c", multiply_add}});

}  // namespace
}  // namespace bench
