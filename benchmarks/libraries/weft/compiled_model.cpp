// The example models in a program with no -march flag that links weft::compiled: as expressions, and traced.

#include <cstdint>
#include <optional>
#include <weft/graph.hpp>
#include <weft/onnx.hpp>

#include "libraries/weft/models.hpp"

namespace bench {
namespace {

Job resnet18_graph(const Problem& p) {
  const auto image = tensor<4>(p.inputs[0]);
  const weft::Executor run(weft::trace(load_resnet18(), weft::input<float, 4>("image", image.shape())));
  return make_job(zeros<2>(p.output), [=](auto& logits) { run({{"image", image}}, {{"output", logits}}); });
}

Job minilm_graph(const Problem& p) {
  const auto ids = tensor<2, std::int64_t>(p.inputs[0]);
  const auto mask = weft::ones<std::int64_t>(ids.shape());
  const auto encode = [model = load_minilm()](const auto&... inputs) { return model.encode(inputs...); };
  const weft::Executor run(weft::trace(encode, weft::input<std::int64_t, 2>("ids", ids.shape()),
                                       weft::input<std::int64_t, 2>("mask", mask.shape())));
  return make_job(zeros<3>(p.output), [=](auto& hidden) { run({{"ids", ids}, {"mask", mask}}, {{"output", hidden}}); });
}

Job mlp_graph(const Problem& p) {
  const auto x = tensor<2>(p.inputs[0]);
  const weft::Executor run(weft::trace(load_mlp(p), weft::input<float, 2>("x", x.shape())));
  return make_job(zeros<2>(p.output), [=](auto& y) { run({{"x", x}}, {{"output", y}}); });
}

Job resnet18_first_result(const Problem& p) {
  const auto image = tensor<4>(p.inputs[0]);
  return make_job(zeros<2>(p.output), [=, run = std::optional<weft::Executor>()](auto& logits) mutable {
    run.emplace(weft::load_onnx(required_variable("RESNET18_ONNX")));
    (*run)({{"image", image}}, {{"output", logits}});
  });
}

const Registration startup("weft", {{"resnet18_first_result", "load_onnx and an Executor", resnet18_first_result}});

const Registration expressions("weft compiled", {
                                                    {"resnet18", "examples/resnet18.hpp", resnet18_expressions},
                                                    {"minilm", "examples/minilm.hpp", minilm_expressions},
                                                    {"mlp", "Constant weights", mlp_expression},
                                                });

const Registration graphs("weft graph", {
                                            {"resnet18", "traced", resnet18_graph},
                                            {"minilm", "traced", minilm_graph},
                                            {"mlp", "traced", mlp_graph},
                                        });

}  // namespace
}  // namespace bench
