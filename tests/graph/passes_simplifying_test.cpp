#include <doctest/doctest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "graph/pass_checks.hpp"

namespace {

using namespace pass_checks;

Pass with_shapes(const char* args) { return named({"set_input_shapes"}, {{"args", args}}); }

TEST_CASE("set_input_shapes fixes extents by name or position, and they reach the outputs") {
  Model model;
  model.output(model.add("matmul", {model.input({dyn, 3}), model.constant({3, 5})}));
  model.add_input("input:0", {DType::uint8, {dyn}});
  CHECK(result_of(model).result.shape == Dims{dyn, 5});
  for (const char* args : {"x0:4x3,input:0:10", "arg1:10,arg0:4x3"}) {
    Graph graph = model;
    CHECK(with_shapes(args)(graph));
    CHECK(result_of(graph).result.shape == Dims{4, 5});
    CHECK(graph.type_of(graph.inputs()[1]) == ValueType{DType::uint8, {10}});
    CHECK_FALSE(with_shapes(args)(graph));
  }
  for (const char* args : {"x0", "x0:4x", "x0:4*3", "x0:4x3,", "x0:99999999999999999999x3"}) {
    model.check_refusal(with_shapes(args), "is not of the form");
  }
  model.check_refusal(with_shapes("z:4x3"), "there is no input 'z'; the graph has 'x0', 'input:0'");
  model.check_refusal(with_shapes("arg2:4x3"), "there is no input 'arg2'");
  model.check_refusal(with_shapes("x0:0x3"), "an extent below 1");
  model.check_refusal(with_shapes("x0:4x5"), "input 'x0' is float32[?, 3], which cannot have shape [4, 5]");
  model.check_refusal(with_shapes("x0:4x3x1"), "cannot have shape");
  model.check_refusal(with_shapes("x0:4x3,arg0:5x3"), "cannot have shape");
}

TEST_CASE("a shape that contradicts a later node is refused with that node's name") {
  Model model;
  model.output(model.add({.op = "add", .inputs = {model.input({dyn}), model.constant({3})}, .name = "bias"}));
  model.check_refusal(with_shapes("x0:4"), "node 2 (add \"bias\")");
}

TEST_CASE("normalize_constants turns static fills and ranges into constants") {
  Model model;
  const ValueId x = model.input({dyn});
  model.output(model.add("fill", {model.number(2)}, {{"shape", Dims{3}}}));
  model.output(model.add("arange", {}, {{"stop", 3.0}}));
  const std::vector<ValueId> inputs = {model.number(1), model.add("shape_of", {x})};
  model.output(model.add({.op = "fill", .inputs = inputs, .late = {"shape"}, .result = model.type_of(x)}));
  const Graph graph = model.after(named({"normalize_constants"}));
  CHECK(operators_of(graph) == "shape_of fill");
  CHECK(weft::reals_of(result_of(graph).value) == weft::Reals{2, 2, 2});
}

ValueId extent_of(Model& model, ValueId shape, Index axis) {
  return model.add("gather", {shape, model.add_integers(Integers{axis})}, {{"axes", Dims{0}}});
}

ValueId reshape_late(Model& model, ValueId x, ValueId shape, const Dims& declared) {
  return model.add({.op = "reshape", .inputs = {x, shape}, .late = {"shape"}, .result = {DType::float32, declared}});
}

TEST_CASE("infer_shapes follows known extents through shape arithmetic") {
  Model model;
  const ValueId x = model.input({dyn, 3, 4});
  const ValueId shape = model.add("shape_of", {x});
  const ValueId area = model.add("multiply", {extent_of(model, shape, 1), extent_of(model, shape, -1)});
  SUBCASE("into an attribute") {
    model.output(reshape_late(model, x, model.add("concat", {model.add_integers(Integers{-1}), area}), {dyn, dyn}));
    const Graph graph = model.after(passes::infer_shapes);
    CHECK(operators_of(graph) == "reshape");
    CHECK(result_of(graph).attributes.integers("shape") == Integers{-1, 12});
  }
  SUBCASE("into the result of a shape that stays late") {
    model.output(reshape_late(model, x, model.add("concat", {extent_of(model, shape, 0), area}), {dyn, dyn}));
    CHECK(result_of(model.after(passes::infer_shapes)).result.shape == Dims{dyn, 12});
    CHECK(operators_of(model.after(named({"set_input_shapes", "infer_shapes"}, {{"args", "x0:2x3x4"}}))) == "reshape");
  }
  SUBCASE("and refuses a contradiction") {
    model.output(reshape_late(model, x, model.add("concat", {extent_of(model, shape, 0), area}), {dyn, 11}));
    model.check_refusal(passes::infer_shapes, "is declared as float32[?, 11]");
  }
}

TEST_CASE("make_broadcastable prepends extents of 1") {
  Model model;
  const ValueId x = model.input({2, 3, 4});
  const ValueId row = model.input({4});
  model.output(model.add("add", {x, row}));
  model.output(model.add("where", {model.input({dyn, 1, 1}, DType::boolean), row, model.number(0)}));
  const Graph graph = model.after(passes::make_broadcastable);
  CHECK(graph.type_of(result_of(graph).inputs[1]).shape == Dims{1, 1, 4});
  CHECK(operators_of(graph) == "unsqueeze add unsqueeze where");
}

TEST_CASE("fold_constants folds where that saves memory") {
  const Pass fold = named({"fold_constants"});
  Model model;
  const ValueId x = model.input({30, 20});
  const ValueId weights = model.constant({20, 30});
  const auto total = [&](ValueId of) { return model.add("sum", {of}, {{"axes", Dims{0, 1}}}); };
  SUBCASE("a chain with one user each") {
    model.output(total(model.add("square", {model.reshape(model.permute(weights, {1, 0}), {6, 100})})));
    CHECK(model.after(fold).size() == 2);
  }
  SUBCASE("a reduction of a shared constant only when asked") {
    model.output(total(weights));
    model.output(model.add("add", {model.permute(x, {1, 0}), weights}));
    CHECK(model.is_left_by(fold));
    CHECK(operators_of(model.after(named({"fold_constants"}, {{"aggressive_reduce_constant", "true"}}))) ==
          "permute add");
  }
  SUBCASE("a shared splat") {
    const ValueId ones = model.add_constant(constant_of(weft::Reals(600, 1), {30, 20}));
    model.output(total(ones));
    model.output(model.add("add", {x, ones}));
    CHECK(operators_of(model.after(fold)) == "add");
  }
  SUBCASE("no result larger than its operands") {
    model.output(model.add("add", {model.constant({5, 1}), model.constant({5})}));
    model.output(model.add_cast(weights, DType::float64));
    CHECK(model.is_left_by(fold));
  }
  SUBCASE("with keep_views, only the views that other folding needs") {
    model.output(model.add("add", {x, model.permute(weights, {1, 0})}));
    model.output(model.add("negate", {model.permute(model.constant({20, 30}), {1, 0})}));
    CHECK(operators_of(model.after(named({"fold_constants"}, {{"keep_views", ""}}))) == "permute add");
  }
  SUBCASE("through unbound") {
    model.output(model.add("unbound", {weights}));
    CHECK(operators_of(model.after(fold)).empty());
  }
}

TEST_CASE("side effects are never folded, merged, repeated or dropped") {
  Model model;
  const ValueId weights = model.constant({2, 3});
  const weft::Attributes logs = {{"function", "log_it"}, {"side_effects", true}};
  for (int count = 0; count < 2; ++count) model.add("intrinsic", {weights, model.number(1)}, logs);
  const ValueId logged = model.add("intrinsic", {model.permute(model.input({3, 2}), {1, 0})}, logs);
  model.output(model.permute(logged, {1, 0}));
  Graph graph = model;
  named({"make_broadcastable", "default"})(graph);
  CHECK(operators_of(graph) == "intrinsic intrinsic permute intrinsic permute");
}

TEST_CASE("an intrinsic that this program has not registered is left, and the rest folds") {
  Model model;
  const ValueId negated = model.add("negate", {model.constant({2, 3})});
  model.output(model.add("negate", {model.add("intrinsic", {negated}, {{"function", "elsewhere"}})}));
  Graph graph = model;
  named({"default"})(graph);
  CHECK(operators_of(graph) == "intrinsic negate");
}

TEST_CASE("reduce_transposes cancels a pair around elementwise nodes") {
  const Dims to_last = {0, 2, 3, 1};
  const Dims to_first = {0, 3, 1, 2};
  Model model;
  const ValueId pixels = model.permute(model.input({dyn, 3, 4, 5}), to_last);
  const ValueId bias = model.reshape(model.input({3}), {1, 1, 1, 3});
  const ValueId active = model.add("relu", {model.add("add", {pixels, bias})});
  SUBCASE("with a bias") {
    model.output(model.permute(active, to_first));
    CHECK(operators_of(model.after(passes::reduce_transposes)) == "reshape add relu");
    model.output(active);
    CHECK(model.is_left_by(passes::reduce_transposes));
  }
  SUBCASE("with constants, scalars and several exits") {
    const ValueId scaled = model.add("multiply", {active, model.constant({4, 5, 3})});
    model.output(model.permute(model.add("add", {scaled, model.input({})}), to_first));
    model.output(model.permute(active, to_first));
    CHECK(count_of(model.after(passes::reduce_transposes), "permute") == 0);
  }
  SUBCASE("but not past an input, unbound, or another order") {
    const ValueId others[] = {model.add("add", {active, model.input({2, 4, 5, 3})}), model.add("unbound", {active})};
    for (const ValueId other : others) {
      Model variant = model;
      variant.output(variant.permute(other, to_first));
      CHECK(variant.is_left_by(passes::reduce_transposes));
    }
    model.output(model.permute(active, to_last));
    CHECK(model.is_left_by(passes::reduce_transposes));
  }
}

TEST_CASE("reduce_transposes composes neighbours and drops identities") {
  Model model;
  const ValueId x = model.input({2, 3, 4});
  model.output(model.permute(model.permute(x, {1, 0, 2}), {0, -1, 1}));
  model.output(model.permute(model.permute(model.permute(x, {0, 1, 2}), {1, 2, 0}), {2, 0, 1}));
  const Graph graph = model.after(passes::reduce_transposes);
  CHECK(operators_of(graph) == "permute");
  CHECK(result_of(graph).attributes.integers("order") == Integers{1, 2, 0});
}

TEST_CASE("simplify_signs applies each rule where it is exact") {
  Model model;
  const ValueId real = model.input({dyn, 3});
  const ValueId whole = model.input({dyn, 3}, DType::int64);
  const ValueId natural = model.add("relu", {whole});
  const auto integer = [&](double value) { return model.add_scalar(DType::int64, value); };
  const auto simplified = [&](ValueId value) {
    Model variant = model;
    variant.output(value);
    return variant.is_left_by(passes::simplify_signs) ? "left" : operators_of(variant.after(passes::simplify_signs));
  };
  CHECK(simplified(model.add("abs", {model.add("relu", {model.add("exp", {real})})})) == "exp");
  CHECK(simplified(model.add("abs", {model.add("relu", {real})})) == "left");  // it may be -0.0
  CHECK(simplified(model.add("relu", {model.add("unbound", {natural})})) == "left");
  CHECK(simplified(model.add("abs", {model.add("minimum", {whole, integer(0)})})) == "minimum negate");
  CHECK(simplified(model.add("maximum", {integer(-1), natural})) == "relu");
  CHECK(simplified(model.add("less", {natural, integer(0)})) == "relu shape_of fill");
  CHECK(simplified(model.add("floor_div", {natural, integer(3)})) == "relu trunc_div");
  CHECK(simplified(model.add("floor_div", {whole, integer(8)})) == "right_shift");
  CHECK(simplified(model.add("trunc_div", {whole, integer(8)})) == "left");
  CHECK(simplified(model.add("mod", {whole, integer(0x1p60)})) == "bitwise_and");
  CHECK(simplified(model.add("add", {whole, integer(0)})).empty());
  CHECK(simplified(model.add("add", {real, model.number(0)})) == "left");
  CHECK(simplified(model.add("multiply", {real, model.number(0)})) == "left");
  const ValueId always = model.add_scalar(DType::boolean, 1);
  CHECK(simplified(model.add("where", {always, real, model.number(1)})).empty());
  CHECK(simplified(model.add("where", {always, model.input({3}), model.input({2, 3})})) == "broadcast");
  CHECK(simplified(model.add("where", {always, real, model.input({dyn, 3})})) == "left");  // either may be stretched
}

TEST_CASE("remove_duplicates merges what is equal bit for bit") {
  Model model;
  const ValueId x = model.input({500});
  weft::Reals values(500, 0.0);
  for (const double last : {0.0, -0.0, 0.0, -0.0, 1.0}) {
    values.back() = last;
    model.output(model.add("tanh", {model.add("multiply", {x, model.add_constant(constant_of(values, {500}))})}));
  }
  for (const double alpha : {1.0, 2.0, 1.0}) model.output(model.add("elu", {x}, {{"alpha", alpha}}));
  const Graph graph = model.after(passes::remove_duplicates);
  CHECK(count_of(graph, "const") == 3);
  CHECK(count_of(graph, "tanh") == 3);
  CHECK(count_of(graph, "elu") == 2);
}

TEST_CASE("remove_dead keeps the inputs") {
  Model model;
  model.add("add", {model.input({2}), model.constant({2})});
  model.output(model.add("relu", {model.input({2})}));
  const Graph graph = model.after(passes::remove_dead);
  CHECK(graph.size() == 3);
  CHECK(graph.inputs().size() == 2);
}

TEST_CASE("a pipeline checks its names and options, and a refusal undoes all of it") {
  Model model;
  const ValueId wide = model.input({2}, DType::float64);
  model.output(model.add("add", {model.add("relu", {model.add("exp", {wide})}), wide}));
  model.check_refusal(named({"fold"}), "there is no pass 'fold'; there are attach_target, ");
  model.check_refusal(named({"remove_dead"}, {{"level", "none"}}), "none of these passes has the option 'level'");
  model.check_refusal(named({"narrow_f64"}, {{"aggressive_rewrite", "no"}}), "must be true or false, not 'no'");
  model.check_refusal(named({"simplify_signs", "narrow_f64"}), "narrow_f64");
  const Graph graph = model.after(passes::optimize);
  CHECK(operators_of(graph) == "exp add");
  CHECK(result_of(graph).result.type == DType::float64);
  for (const passes::PassInfo& pass : passes::all_passes()) {
    Graph empty;
    CHECK(named({std::string(pass.name)})(empty) == (pass.name == "attach_target"));
  }
}

// A walk that recursed would overflow the stack here, and one round for each pair would take hours.
TEST_CASE("a long chain of nested transposes is reduced") {
  constexpr int depth = 25000;
  Model model;
  ValueId x = model.input({2, 3, 4});
  for (int level = 0; level < 2 * depth; ++level) {
    x = model.add("negate", {model.permute(x, level < depth ? Dims{1, 2, 0} : Dims{2, 0, 1})});
  }
  model.output(x);
  CHECK(passes::optimize(model));
  CHECK(count_of(model, "permute") == 0);
  CHECK(count_of(model, "negate") == 2 * depth);
}

}  // namespace
