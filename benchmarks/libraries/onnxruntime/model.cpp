#include <initializer_list>
#include <utility>

#include "libraries/onnxruntime/session.hpp"

namespace bench::onnxruntime {
namespace {

// Knowing the extents lets it fold the graph's shape arithmetic.
Ort::Session open(const char* variable, std::initializer_list<std::pair<const char*, Index>> extents) {
  const Ort::Env& env = environment();
  Ort::SessionOptions options = all_optimisations();
  for (const auto& [name, extent] : extents) {
    Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverrideByName(options, name, extent));
  }
  return {env, required_variable(variable).c_str(), options};
}

Ort::Session open_resnet18() { return open("RESNET18_ONNX", {{"batch", 1}}); }

Ports image(const Problem& p) {
  Ports ports;
  ports.add("image", Buffer<>(p.inputs[0]), p.inputs[0].shape);
  return ports;
}

Job resnet18(const Problem& p) { return run_session(open_resnet18(), image(p), "output", p.output); }

Job resnet18_first_result(const Problem& p) {
  const Buffer<> logits(p.output);
  Ports ports = image(p);
  ports.add("output", logits, p.output);
  return make_job(logits, [ports = std::move(ports), session = Ort::Session(nullptr)](auto&) mutable {
    session = open_resnet18();
    ports.run(session);
  });
}

template <bool Fused>
Job minilm(const Problem& p) {
  const Shape& shape = p.inputs[0].shape;
  auto session =
      open(Fused ? "MINILM_FUSED_ONNX" : "MINILM_ONNX", {{"batch_size", shape[0]}, {"sequence_length", shape[1]}});
  const Buffer<std::int64_t> mask(shape);
  std::fill_n(mask.data(), mask.size(), 1);
  Ports ports;
  ports.add("input_ids", Buffer<std::int64_t>(p.inputs[0]), shape);
  ports.add("attention_mask", mask, shape);
  ports.add("token_type_ids", Buffer<std::int64_t>(shape), shape);
  return run_session(std::move(session), std::move(ports), "last_hidden_state", p.output);
}

Job mlp(const Problem& p) {
  ModelBuilder m;
  std::string x = m.input(p.inputs[0]);
  for (std::size_t i = 1; i < p.inputs.size(); i += 2) {
    x = m.node("Gemm", {i > 1 ? m.node("Relu", {x}) : x, m.constant(p.inputs[i]), m.constant(p.inputs[i + 1])});
  }
  return m.job(p.output);
}

const Registration idioms("ONNX Runtime",
                          {
                              {"resnet18", "all optimisations", resnet18},
                              {"resnet18_first_result", "all optimisations", resnet18_first_result},
                              {"minilm", "all optimisations", minilm<false>},
                              {"minilm", "all optimisations, after its transformer optimizer", minilm<true>},
                              {"mlp", "all optimisations", mlp},
                          });

}  // namespace
}  // namespace bench::onnxruntime
