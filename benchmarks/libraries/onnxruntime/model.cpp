#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "harness/buffer.hpp"
#include "harness/environment.hpp"
#include "harness/registry.hpp"

namespace bench {
namespace {

Ort::Session open_session(const std::string& path, Ort::SessionOptions options = {}) {
  static Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  environment.DisableTelemetryEvents();
  options.SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  options.SetIntraOpNumThreads(std::stoi(required_variable("OMP_NUM_THREADS")));
  // Its workers spin within a run, but must not take a core from the job that is timed next.
  options.AddConfigEntry("session.force_spinning_stop", "1");
  return {environment, path.c_str(), options};
}

template <class T>
Ort::Value borrow(const Buffer<T>& buffer, const Shape& shape) {
  const std::vector<std::int64_t> extents(shape.begin(), shape.end());
  const auto cpu = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(cpu, buffer.data(), static_cast<std::size_t>(buffer.size()), extents.data(),
                                  extents.size());
}

template <class Inputs>
Job run_session(const std::shared_ptr<Ort::Session>& session, const std::shared_ptr<Ort::IoBinding>& binding,
                const Buffer<>& output, const Inputs& inputs) {
  Job job = make_job(
      output, [session, binding, keep_alive = inputs](auto&) { session->Run(Ort::RunOptions{nullptr}, *binding); });
  job.detail = Ort::GetVersionString();
  return job;
}

Job resnet18(const Problem& p) {
  const Buffer<> image(p.inputs[0]);
  const Buffer<> logits(p.output);
  const auto session = std::make_shared<Ort::Session>(open_session(required_variable("RESNET18_ONNX")));
  const auto binding = std::make_shared<Ort::IoBinding>(*session);
  binding->BindInput("image", borrow(image, p.inputs[0].shape));
  binding->BindOutput("logits", borrow(logits, p.output));
  return run_session(session, binding, logits, image);
}

template <bool Fused>
Job minilm(const Problem& p) {
  const Shape& shape = p.inputs[0].shape;
  Ort::SessionOptions options;
  // Knowing the extents lets it fold the graph's shape arithmetic.
  Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverrideByName(options, "batch_size", shape[0]));
  Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverrideByName(options, "sequence_length", shape[1]));
  const Buffer<std::int64_t> ids(p.inputs[0]);
  const Buffer<std::int64_t> mask(shape);
  const Buffer<std::int64_t> token_types(shape);
  const Buffer<> hidden(p.output);
  std::fill_n(mask.data(), mask.size(), 1);
  const std::string path = required_variable(Fused ? "MINILM_FUSED_ONNX" : "MINILM_ONNX");
  const auto session = std::make_shared<Ort::Session>(open_session(path, std::move(options)));
  const auto binding = std::make_shared<Ort::IoBinding>(*session);
  binding->BindInput("input_ids", borrow(ids, shape));
  binding->BindInput("attention_mask", borrow(mask, shape));
  binding->BindInput("token_type_ids", borrow(token_types, shape));
  binding->BindOutput("last_hidden_state", borrow(hidden, p.output));
  return run_session(session, binding, hidden, std::vector{ids, mask, token_types});
}

const Registration idioms("ONNX Runtime",
                          {
                              {"resnet18", "all optimisations", resnet18},
                              {"minilm", "all optimisations", minilm<false>},
                              {"minilm", "all optimisations, after its transformer optimizer", minilm<true>},
                          });

}  // namespace
}  // namespace bench
