// Sessions of ONNX Runtime, from a file or from a few nodes, that run on the harness's buffers.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "harness/buffer.hpp"
#include "harness/environment.hpp"
#include "harness/registry.hpp"

namespace bench::onnxruntime {

using Integers = std::vector<std::int64_t>;

inline const Ort::Env& environment() {
  static Ort::Env instance(ORT_LOGGING_LEVEL_ERROR);
  instance.DisableTelemetryEvents();
  return instance;
}

inline Ort::SessionOptions all_optimisations() {
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  options.SetIntraOpNumThreads(std::stoi(required_variable("OMP_NUM_THREADS")));
  // Its workers spin within a run, but must not take a core from the job that is timed next.
  options.AddConfigEntry("session.force_spinning_stop", "1");
  return options;
}

// The inputs and the one output of a session.
class Ports {
 public:
  template <class T>
  void add(const std::string& name, const Buffer<T>& buffer, const Shape& shape) {
    const Integers extents(shape.begin(), shape.end());
    const auto cpu = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    const auto size = static_cast<std::size_t>(buffer.size());
    values_.push_back(Ort::Value::CreateTensor(cpu, buffer.data(), size, extents.data(), extents.size()));
    const auto owner = std::make_shared<std::pair<std::string, Buffer<T>>>(name, buffer);
    names_.push_back(owner->first.c_str());
    owners_.push_back(owner);
  }

  // The port that was added last is the output.
  void run(Ort::Session& session) {
    const std::size_t inputs = names_.size() - 1;
    session.Run(Ort::RunOptions{nullptr}, names_.data(), values_.data(), inputs, &names_.back(), &values_.back(), 1);
  }

 private:
  std::vector<std::shared_ptr<void>> owners_;
  std::vector<const char*> names_;
  std::vector<Ort::Value> values_;
};

template <class T = float>
Job run_session(Ort::Session session, Ports ports, const std::string& output, const Shape& shape) {
  const Buffer<T> y(shape);
  ports.add(output, y, shape);
  return make_job(y, [session = std::move(session), ports = std::move(ports)](auto&) mutable { ports.run(session); });
}

struct Attribute {
  const char* name;
  std::variant<int, Integers, std::string> value;
};

// Each call adds to the graph and returns the name of the new value.
class ModelBuilder {
 public:
  static constexpr const char* contributed = "com.microsoft";
  static constexpr const char* blocked = "com.microsoft.nchwc";

  template <class T = float>
  std::string input(const Array& array) {
    inputs_.push_back(describe<T>(new_name(), array.shape));
    ports_.add(last_, Buffer<T>(array), array.shape);
    return last_;
  }

  template <class T = float>
  std::string constant(const Array& array) {
    const Integers extents(array.shape.begin(), array.shape.end());
    auto value = Ort::Value::CreateTensor<T>(Ort::AllocatorWithDefaultOptions(), extents.data(), extents.size());
    std::copy(array.values.begin(), array.values.end(), value.template GetTensorMutableData<T>());
    graph_.AddInitializer(new_name(), value, false);
    return last_;
  }

  std::string node(const char* type, const std::vector<std::string>& inputs,
                   const std::vector<Attribute>& attributes = {}, const char* domain = "") {
    std::vector<Ort::OpAttr> converted;
    converted.reserve(attributes.size());
    for (const Attribute& attribute : attributes) converted.push_back(convert(attribute));
    const std::string name = new_name();
    Ort::Node added(type, domain, name, inputs, {name}, converted);
    graph_.AddNode(added);
    return last_;
  }

  // The last node gives the output. The builder is spent afterwards.
  template <class T = float>
  Job job(const Shape& output) {
    std::vector<Ort::ValueInfo> outputs;
    outputs.push_back(describe<T>(last_, output));
    graph_.SetInputs(inputs_);
    graph_.SetOutputs(outputs);
    const auto model = std::make_shared<Ort::Model>(
        std::vector<Ort::Model::DomainOpsetPair>{{"", 17}, {contributed, 1}, {blocked, 1}});
    model->AddGraph(graph_);
    Job result = run_session<T>({env_, *model, all_optimisations()}, std::move(ports_), last_, output);
    result.repeat = [model, repeat = result.repeat](std::int64_t count) { repeat(count); };  // it owns the constants
    return result;
  }

 private:
  const std::string& new_name() { return last_ = std::to_string(count_++); }

  template <class T>
  static Ort::ValueInfo describe(const std::string& name, const Shape& shape) {
    const Ort::TensorTypeAndShapeInfo tensor(Ort::TypeToTensorType<T>::type, Integers(shape.begin(), shape.end()));
    return Ort::ValueInfo(name, Ort::TypeInfo::CreateTensorInfo(tensor.GetConst()).GetConst());
  }

  static Ort::OpAttr convert(const Attribute& attribute) {
    if (const auto* list = std::get_if<Integers>(&attribute.value)) {
      return {attribute.name, list->data(), static_cast<int>(list->size()), ORT_OP_ATTR_INTS};
    }
    if (const auto* text = std::get_if<std::string>(&attribute.value)) {
      return {attribute.name, text->c_str(), static_cast<int>(text->size()), ORT_OP_ATTR_STRING};
    }
    const std::int64_t number = std::get<int>(attribute.value);
    return {attribute.name, &number, 1, ORT_OP_ATTR_INT};
  }

  const Ort::Env& env_ = environment();
  Ort::Graph graph_;
  std::vector<Ort::ValueInfo> inputs_;
  Ports ports_;
  std::string last_;
  int count_ = 0;
};

}  // namespace bench::onnxruntime
