#include <limits>

#include "graph/formulas.hpp"

namespace {

using namespace formulas;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double lowest = std::numeric_limits<float>::lowest();

/// Two sequences of five positions, with three heads of four features.
struct Heads : Formula {
  ValueId q = input({2, 3, 5, 4}), k = input({2, 3, 5, 4}), v = input({2, 3, 5, 4});

  ValueId product() { return (*this)("matmul", {q, permute(k, {0, 1, 3, 2})}); }
  ValueId scores() { return with("divide", product(), 3); }
  /// The second row sees no key.
  ValueId visible() {
    return input(DType::boolean, {2, 1, 5, 5}, [](Index at) { return at / 5 != 1 && at % 3 != 0; });
  }
  ValueId additive(double hidden) { return (*this)("where", {visible(), number(0), number(hidden)}); }
  ValueId triangle(double hidden, Index diagonal = 0) {
    return graph.add_constant(tensor(type, {5, 5}, [=](Index at) { return at % 5 <= at / 5 + diagonal ? 0 : hidden; }));
  }
  ValueId attend(ValueId masked, bool guarded = false) {
    ValueId weights = (*this)("softmax", {masked});
    if (guarded) weights = (*this)("where", {(*this)("isnan", {weights}), number(0), weights});
    return (*this)("matmul", {weights, v});
  }
  /// The last node that the pass leaves.
  weft::GraphNode fused(ValueId output) {
    CHECK_FALSE(leaves("softmax", {output}));
    graph.add_output("y", output);
    weft::passes::recognize_fused(graph);
    return graph[graph.outputs()[0].value];
  }
};

}  // namespace

TEST_CASE("recognized attention keeps what every kind of mask does to a row that sees no key") {
  for (const bool guarded : {false, true}) {
    for (const double hidden : {-infinity, lowest, -8.0}) {
      for (int spelling = 0; spelling < 3; ++spelling) {
        CAPTURE(guarded);
        CAPTURE(hidden);
        CAPTURE(spelling);
        Heads f;
        const ValueId scores = f.scores();
        const ValueId masked = spelling == 0 ? f("add", {f.additive(hidden), scores})
                               : spelling == 1
                                   ? f("where", {f.visible(), scores, f.number(hidden)})
                                   : f("where", {f("logical_not", {f.visible()}), f.number(hidden), scores});
        CHECK(f.fused(f.attend(masked, guarded)).op == "attention");
      }
    }
  }
}

TEST_CASE("recognized attention spreads NaN and infinity as the formula does") {
  for (const bool guarded : {false, true}) {
    for (const double odd : {infinity, -infinity, std::nan("")}) {
      for (ValueId Heads::*operand : {&Heads::q, &Heads::k, &Heads::v}) {
        Heads f;
        f.*operand = f.input(f.type, {2, 3, 5, 4}, [=](Index at) { return at % 50 == 9 ? odd : std::sin(at); });
        CHECK(f.fused(f.attend(f("add", {f.scores(), f.additive(-infinity)}), guarded)).op == "attention");
      }
    }
  }
}

TEST_CASE("recognize_fused finds attention as exporters spell it") {
  Heads f;
  SUBCASE("scales on both sides, and keys transposed between reshapes") {
    const ValueId keys = f.reshape(f.permute(f.reshape(f.k, {6, 5, 4}), {0, 2, 1}), {2, 3, 4, 5});
    const ValueId scores = f("matmul", {f.with("multiply", f.q, 0.7), f.with("multiply", keys, 0.6)});
    CHECK(f.recognized({f.attend(scores, true)}) == "attention");
  }
  SUBCASE("a scale before the heads are split") {
    f.q = f.permute(f.reshape(f.with("multiply", f.input({2, 5, 12}), 0.25), {2, 5, 3, 4}), {0, 2, 1, 3});
    CHECK(f.recognized({f.attend(f.product())}) == "reshape permute attention");
  }
  SUBCASE("bmm") {
    const auto flat = [&](ValueId x) { return f.reshape(x, {6, 5, -1}); };
    const ValueId scores = f.reshape(f("matmul", {flat(f.q), f.permute(flat(f.k), {0, 2, 1})}), {2, 3, 5, 5});
    const ValueId weights = f("softmax", {flat(f("add", {scores, f.input({2, 1, 1, 5})}))});
    CHECK(f.recognized({f.reshape(f("matmul", {weights, flat(f.v)}), {2, 3, 5, 4})}) == "attention");
  }
  SUBCASE("keys and values that all heads share") {
    f.k = f.input({2, 1, 7, 4});
    f.v = f.input({7, 9});
    CHECK(f.recognized({f.attend(f.scores())}) == "attention");
  }
  SUBCASE("two masks, under different groupings of the batch") {
    const ValueId biased = f.reshape(f("add", {f.scores(), f.input({3, 5, 5})}), {3, 2, 5, 5});
    CHECK_FALSE(f.leaves("softmax", {f.attend(f.reshape(f("add", {biased, f.input({3, 1, 1, 5})}), {2, 3, 5, 5}))}));
  }
  SUBCASE("a selection and then a sum") {
    const ValueId selected = f("where", {f.visible(), f.scores(), f.number(lowest)});
    CHECK(f.fused(f.attend(f("add", {selected, f.additive(lowest)}))).op == "attention");
  }
  SUBCASE("a softmax in float between products of 16 bits") {
    const auto half = [&](ValueId x) { return f.graph.add_cast(f.with("multiply", x, 0.2), DType::float16); };
    const ValueId scores = f("matmul", {half(f.q), f.permute(half(f.k), {0, 1, 3, 2})});
    const ValueId weights = f.graph.add_cast(f("softmax", {f.graph.add_cast(scores, DType::float32)}), DType::float16);
    CHECK(f.recognized({f("matmul", {weights, half(f.v)})}, 2e-3).ends_with("attention"));
  }
}

TEST_CASE("recognize_fused reads constant masks") {
  Heads f;
  const auto fused = [&](ValueId mask) { return f.fused(f.attend(f("add", {f.scores(), mask}))); };
  SUBCASE("causal") { CHECK(fused(f.triangle(lowest)).attributes.flag("causal")); }
  SUBCASE("zeros") { CHECK(fused(f.triangle(0)).inputs.size() == 3); }
  SUBCASE("another diagonal") { CHECK(fused(f.triangle(-infinity, 1)).inputs.size() == 4); }
  SUBCASE("one that a large score could overcome") { CHECK(fused(f.triangle(-1e4)).inputs.size() == 4); }
}

TEST_CASE("recognize_fused leaves what only resembles attention") {
  Heads f;
  const ValueId scores = f.scores();
  const auto stays = [&](ValueId weights) { return f.leaves("softmax", {f("matmul", {weights, f.v})}); };
  SUBCASE("softmax over the queries") { CHECK(stays(f("softmax", {scores}, {{"axes", Dims{2}}}))); }
  SUBCASE("capped scores") { CHECK(stays(f("softmax", {f("tanh", {scores})}))); }
  SUBCASE("a scaled mask") { CHECK(stays(f("softmax", {f.with("multiply", f("add", {scores, f.input({5})}), 2)}))); }
  SUBCASE("another guard") {
    const ValueId weights = f("softmax", {scores});
    CHECK(stays(f("where", {f("isnan", {weights}), f.number(1), weights})));
  }
  SUBCASE("a mild selection beside another mask") {
    CHECK(stays(f("softmax", {f("add", {f("where", {f.visible(), scores, f.number(-8)}), f.input({5})})})));
  }
  SUBCASE("shared scores") { CHECK(f.leaves("softmax", {f.attend(scores), scores})); }
  SUBCASE("shared weights") {
    const ValueId weights = f("softmax", {scores});
    CHECK(f.leaves("softmax", {f("matmul", {weights, f.v}), weights}));
  }
}

TEST_CASE("recognized attention follows any broadcasting and regrouping of the batch") {
  const std::vector<Dims> batches = {{12}, {1, 12}, {4, 3}, {3, 4}, {2, 2, 3}, {2, 1, 6}, {12, 1}};
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Formula f;
    f.random.seed(seed);
    Dims batch = batches[f.random() % batches.size()];
    const auto matrices = [&](Index rows, Index cols) {
      Dims shape = batch;
      shape.push_back(rows);
      shape.push_back(cols);
      return shape;
    };
    // Some extents become 1, and some leading axes go.
    const auto thinned = [&](Dims shape, std::size_t kept) {
      for (std::size_t axis = 0; axis + kept < shape.size(); ++axis)
        shape[axis] = f.random() % 3 == 0 ? 1 : shape[axis];
      return shape.part(f.random() % 2 == 0 ? 0 : f.random() % (shape.size() - kept + 1), shape.size());
    };
    const auto regrouped = [&](ValueId x) {
      if (f.random() % 2 == 0) return x;
      batch = batches[f.random() % batches.size()];
      return f.reshape(x, matrices(2, 3));
    };
    const bool thin_queries = f.random() % 2 == 0;
    const ValueId q = f.input(thin_queries ? thinned(matrices(2, 4), 2) : matrices(2, 4));
    const ValueId k = f.input(thin_queries ? matrices(4, 3) : thinned(matrices(4, 3), 2));
    ValueId scores = regrouped(f.with("multiply", f("matmul", {q, k}), 0.1));
    for (auto masks = f.random() % 3; masks > 0; --masks) {
      scores = regrouped(f("add", {scores, f.input(thinned(matrices(2, 3), 0))}));
    }
    const ValueId weights = regrouped(f("softmax", {scores}));
    CHECK_FALSE(f.leaves("softmax", {f("matmul", {weights, f.input(thinned(matrices(3, 5), 2))})}));
  }
}
