#include <onnxruntime_cxx_api.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "harness/buffer.hpp"
#include "harness/environment.hpp"
#include "harness/registry.hpp"

namespace bench {
namespace {

Ort::Session open_session(const std::string& path) {
  static Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  environment.DisableTelemetryEvents();
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  options.SetIntraOpNumThreads(std::stoi(required_variable("OMP_NUM_THREADS")));
  // Its workers spin within a run, but must not take a core from the job that is timed next.
  options.AddConfigEntry("session.force_spinning_stop", "1");
  return {environment, path.c_str(), options};
}

Ort::Value borrow(const Buffer<>& buffer, const Shape& shape) {
  const std::vector<std::int64_t> extents(shape.begin(), shape.end());
  const auto cpu = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(cpu, buffer.data(), static_cast<std::size_t>(buffer.size()), extents.data(),
                                  extents.size());
}

Job resnet18(const Problem& p) {
  const Buffer<> image(p.inputs[0]);
  const Buffer<> logits(p.output);
  const auto session = std::make_shared<Ort::Session>(open_session(required_variable("RESNET18_ONNX")));
  const auto binding = std::make_shared<Ort::IoBinding>(*session);
  binding->BindInput("image", borrow(image, p.inputs[0].shape));
  binding->BindOutput("logits", borrow(logits, p.output));
  Job job = make_job(
      logits, [session, binding, keep_alive = image](auto&) { session->Run(Ort::RunOptions{nullptr}, *binding); });
  job.detail = Ort::GetVersionString();
  return job;
}

const Registration idioms("ONNX Runtime", {{"resnet18", "all optimisations", resnet18}});

}  // namespace
}  // namespace bench
