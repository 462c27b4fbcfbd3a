// Built with -O0 and without NDEBUG. The operands are Eigen's own arrays, since making a Map would be timed.

#include "libraries/eigen/maps.hpp"

namespace bench::eigen {
namespace {

Job multiply_add(const Problem& p) {
  const Eigen::ArrayXf a = flat(Buffer<>(p.inputs[0]));
  const Eigen::ArrayXf b = flat(Buffer<>(p.inputs[1]));
  const Eigen::ArrayXf c = flat(Buffer<>(p.inputs[2]));
  return make_job(Eigen::ArrayXf(a.size()), [=](auto& y) { y = a * b + c; });
}

const Registration idioms("Eigen", {{"multiply_add_debug", "Array", multiply_add}});

}  // namespace
}  // namespace bench::eigen
