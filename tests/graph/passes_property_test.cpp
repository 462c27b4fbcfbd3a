#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "support/random_graph.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/print.hpp"

namespace {

using namespace support;
namespace passes = weft::passes;

struct Trial {
  std::string pass;
  std::vector<passes::Option> options = {};
  bool rounds = false;
};

bool run(Graph& graph, const Trial& trial) { return passes::run(graph, {&trial.pass, 1}, trial.options)[0].changed; }

/// The shapes of the sample inputs, as `set_input_shapes` takes them.
std::string shapes_of(const RandomGraph& sample) {
  std::string args;
  for (std::size_t place = 0; place < sample.inputs.size(); ++place) {
    args.append(place > 0 ? ",arg" : "arg").append(std::to_string(place)).append(":");
    for (const Index extent : sample.inputs[place].shape()) {
      args.append(args.ends_with(':') ? "" : "x").append(std::to_string(extent));
    }
  }
  return args;
}

/// The listing gives an input the type that callers pass, so this adds the type in which it is stored.
std::string text_of(const Graph& graph) {
  std::string text = to_string(graph);
  for (const weft::Port& port : graph.inputs()) text += port.is_unsigned ? port.name + " is stored signed\n" : "";
  return text;
}

/// Compares graphs with one evaluation of the original.
class Judge {
 public:
  explicit Judge(const RandomGraph& sample) : inputs_(sample.inputs) {
    expected_ = weft::evaluate(sample.graph, inputs_, [&](ValueId /*id*/, const AnyConstant& value) {
      for (const double element : weft::reals_of(value)) largest_ = std::max(largest_, std::abs(element));
    });
  }

  /// Whether the pass changed the graph.
  bool check(Graph& graph, const Trial& trial, bool may_round) const {
    const std::string before = text_of(graph);
    const bool changed = run(graph, trial);
    const std::string after = text_of(graph);
    INFO(trial.pass, " of\n", before, "gives\n", after);
    REQUIRE(changed == (before != after));
    if (!changed) return false;
    const std::vector<AnyConstant> results = weft::evaluate(graph, inputs_);
    REQUIRE(results.size() == expected_.size());
    for (std::size_t output = 0; output < results.size(); ++output) {
      CAPTURE(output);
      REQUIRE(same_values(results[output], expected_[output], may_round ? 1e-5 * largest_ : 0));
    }
    const bool changed_again = run(graph, trial);
    INFO("and then\n", to_string(graph));
    REQUIRE_FALSE(changed_again);
    return true;
  }

 private:
  std::vector<AnyConstant> inputs_, expected_;
  double largest_ = 1;
};

std::vector<Trial> trials_for(const RandomGraph& sample, bool smooth) {
  std::vector<Trial> trials = {{"set_input_shapes", {{"args", shapes_of(sample)}}},
                               {"normalize_constants"},
                               {"infer_shapes"},
                               {"make_broadcastable"},
                               {"fold_constants"},
                               {"fold_constants", {{"aggressive_reduce_constant", ""}}},
                               {"fold_constants", {{"keep_views", ""}}},
                               {"simplify_signs"},
                               {"reduce_transposes"},
                               {"remove_duplicates"},
                               {"remove_dead"},
                               {"to_signless"},
                               {"default", {}, smooth}};
  if (!smooth) return trials;
  for (const char* pass : {"recognize_batch_norm", "fold_batch_norm", "fold_scale_and_shift", "decompose"}) {
    trials.push_back({pass, {}, true});
  }
  trials.push_back({"narrow_f64", {{"aggressive_rewrite", ""}}, true});
  return trials;
}

TEST_CASE("each pass keeps the results of random graphs, and has nothing to do a second time") {
  std::map<std::string, int> changes;
  for_each_seed(150, [&](Random& random) {
    const bool smooth = random.one_in(2);
    const RandomGraph sample = random_graph(random, {.smooth = smooth});
    const Judge judge(sample);
    for (const Trial& trial : trials_for(sample, smooth)) {
      Graph graph = sample.graph;
      changes[trial.pass] += judge.check(graph, trial, trial.rounds) ? 1 : 0;
    }
  });
  for (const auto& entry : changes) {
    CAPTURE(entry.first);
    CHECK(entry.second >= 5);
  }
}

TEST_CASE("passes keep the results in any order") {
  for_each_seed(100, [&](Random& random) {
    const bool smooth = random.one_in(2);
    const RandomGraph sample = random_graph(random, {.smooth = smooth, .steps = 16});
    const Judge judge(sample);
    const std::vector<Trial> trials = trials_for(sample, smooth);
    Graph graph = sample.graph;
    bool rounded = false;
    for (int count = 0; count < 10; ++count) {
      const Trial& trial = trials[random.bits() % trials.size()];
      rounded = rounded || trial.rounds;
      judge.check(graph, trial, rounded);
    }
  });
}

TEST_CASE("transposes among elementwise nodes are reduced however they are wired") {
  for_each_seed(300, [&](Random& random) {
    RandomGraph sample;
    Graph& graph = sample.graph;
    const Dims cube = {2, 2, 2};
    sample.inputs = {random_constant(random, cube)};
    std::vector<ValueId> values = {graph.add_input("x", {DType::float32, cube})};
    const auto recent = [&] {
      return values[values.size() - 1 - (random.one_in(4) ? random.bits() % values.size() : 0)];
    };
    const Dims orders[] = {{1, 2, 0}, {2, 0, 1}, {0, 2, 1}};
    for (Index count = random.between(3, 16); count > 0; --count) {
      const ValueId x = recent();
      if (random.one_in(2)) {
        values.push_back(graph.add("permute", {x}, {{"order", orders[random.between(0, 2)]}}));
      } else {
        const Dims part = cube.part(0, static_cast<std::size_t>(random.between(0, 3)));
        const ValueId other = random.one_in(2) ? recent() : graph.add_constant(random_constant(random, part));
        values.push_back(graph.add("subtract", {graph.add("tanh", {x}), other}));
      }
    }
    graph.add_output("y", values.back());
    if (random.one_in(3)) graph.add_output("z", recent());
    passes::remove_dead(graph);
    const auto transposes = [&] {
      return std::count_if(graph.nodes().begin(), graph.nodes().end(),
                           [](const auto& node) { return node.op == "permute"; });
    };
    const auto before = transposes();
    Judge(sample).check(graph, {"reduce_transposes"}, false);
    CHECK(transposes() <= before);
  });
}

}  // namespace
