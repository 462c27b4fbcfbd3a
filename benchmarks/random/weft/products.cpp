#include "random/weft/views.hpp"

namespace bench::random {
namespace {

struct Matmul : WithAxes<0, 0> {
  static constexpr std::size_t least_rank = 2;
  BENCH_EXPRESSION("matmul", weft::matmul(a, b))
};

const Offer products([](Work& work, Candidates& candidates) {
  offer_expression<Matmul, float>(work, candidates);
  offer_expression<Matmul, double>(work, candidates);
});

}  // namespace
}  // namespace bench::random
