// For ThreadSanitizer.

#include <vector>
#include <weft/quant.hpp>

#include "platforms/network.hpp"
#include "platforms/threads.hpp"

namespace {

using namespace expect;
using support::logits_of;
using support::small_network;
using support::true_on_all_threads;

/// Images of three sizes, and what a model of its own gives for each on one thread.
struct Cases {
  std::vector<weft::Tensor<float, 4>> images;
  std::vector<Values> logits;

  explicit Cases(const weft::Graph& graph, Index batch = 1) {
    for (const Index size : {4, 10, 16}) {
      images.push_back(small_integers({batch, 16, size, size}, 3));
      logits.push_back(logits_of(weft::Executor(graph), images.back()));
    }
  }

  bool pass(const weft::Executor& run, int first) const {
    bool right = true;
    for (std::size_t turn = 0; turn < 4; ++turn) {
      const std::size_t which = (static_cast<std::size_t>(first) + turn) % images.size();
      auto destination = weft::empty<float>({images[which].shape()[0], 5});
      run({{"image", images[which]}}, {{"logits", destination}});
      right = right && values_of(destination) == logits[which] && logits_of(run, images[which]) == logits[which];
    }
    return right;
  }
};

weft::Graph quantized_network() {
  return weft::quantize(small_network(), std::vector{small_integers({1, 16, 8, 8}, 3)});
}

// This case comes first, so that its threads also race to make the tables of operators and passes.
TEST_CASE("threads build and run graphs of their own") {
  std::vector<Values> logits(support::thread_total);
  CHECK(true_on_all_threads([&](int number) {
    logits[number] = logits_of(weft::Executor(small_network()), small_integers({1, 16, 4, 4}, 3));
    return true;
  }));
  CHECK(logits == std::vector(logits.size(), Cases(small_network()).logits[0]));
}

TEST_CASE("threads run one executor while it packs its weights, and makes and drops plans") {
  for (const auto make_graph : {small_network, quantized_network}) {
    const Cases cases(make_graph());
    const weft::Executor run(make_graph(), {.cached_plans = 2});
    CHECK(true_on_all_threads([&](int number) { return cases.pass(run, number / 2); }));
  }
}

TEST_CASE("threads make executors of one graph, and copy and profile them") {
  const Cases cases(small_network());
  const weft::Graph graph = small_network();
  const weft::Executor shared(graph);
  CHECK(true_on_all_threads([&](int number) {
    const weft::Executor run = number % 2 == 0 ? weft::Executor(graph) : shared;
    return !shared.profile({{"image", cases.images[0]}}).empty() && cases.pass(run, number);
  }));
}

TEST_CASE("threads run one executor on a user's pool") {
  const Cases cases(small_network(), 32);
  const weft::Executor run(small_network());
  const support::UserPool pool;
  CHECK(true_on_all_threads([&](int number) { return cases.pass(run, number); }));
  CHECK(pool.jobs() > 0);
}

}  // namespace
