#include "random/weft/views.hpp"

namespace bench::random {
namespace {

struct Softmax : WithAxes<1, 1> {
  BENCH_EXPRESSION("softmax", weft::softmax(a, axes[0]))
};
struct LayerNorm : WithAxes<1, 1> {
  BENCH_EXPRESSION("layer_norm", weft::layer_norm(a, {a.shape().back()}))
};
struct Cumsum : WithAxes<1, 1> {
  BENCH_EXPRESSION("cumsum", weft::cumsum(a, axes[0]))
};

const Offer along_axis([](Work& work, Candidates& candidates) {
  offer_expression<Softmax, float>(work, candidates);
  offer_expression<Softmax, double>(work, candidates);
  offer_expression<LayerNorm, float>(work, candidates);
  offer_expression<Cumsum, float>(work, candidates);
});

}  // namespace
}  // namespace bench::random
