#include "random/weft/views.hpp"

namespace bench::random {
namespace {

struct Sum : WithAxes<1, 3> {
  BENCH_EXPRESSION("sum", weft::sum(a, axes, weft::keepdims))
};
struct Mean : WithAxes<1, 3> {
  BENCH_EXPRESSION("mean", weft::mean(a, axes, weft::keepdims))
};
struct Max : WithAxes<1, 3> {
  BENCH_EXPRESSION("max", weft::max(a, axes, weft::keepdims))
};
struct Var : WithAxes<1, 3> {
  BENCH_EXPRESSION("var", weft::var(a, axes, weft::keepdims))
};
struct Dot : WithAxes<1, 3> {
  BENCH_EXPRESSION("dot", weft::sum(a* b, axes, weft::keepdims))
};
struct Argmax : WithAxes<1, 1> {
  BENCH_EXPRESSION("argmax", weft::argmax(a, axes[0], weft::keepdims))
};

const Offer reductions([](Work& work, Candidates& candidates) {
  offer_expression<Sum, float>(work, candidates);
  offer_expression<Sum, double>(work, candidates);
  offer_expression<Sum, std::int32_t, std::int64_t>(work, candidates);
  offer_expression<Mean, float>(work, candidates);
  offer_expression<Max, float>(work, candidates);
  offer_expression<Max, std::int32_t>(work, candidates);
  offer_expression<Var, float>(work, candidates);
  offer_expression<Dot, float>(work, candidates);
  offer_expression<Argmax, float, std::int64_t>(work, candidates);
});

}  // namespace
}  // namespace bench::random
