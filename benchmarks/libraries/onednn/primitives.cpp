#include "libraries/onednn/primitives.hpp"

#include <algorithm>
#include <string>

namespace bench::onednn {
namespace {

dnnl::stream& stream() {
  static dnnl::stream instance(cpu());
  return instance;
}

// Runs through the C interface, because the C++ one allocates an argument list for each call.
class BoundPrimitive {
 public:
  explicit BoundPrimitive(const Step& step) : primitive_(step.descriptor.get()), keep_alive_(step.arguments) {
    for (const auto& [role, memory] : step.arguments) arguments_.push_back({role, memory.get()});
  }

  void run(dnnl_stream_t queue) const {
    const int count = static_cast<int>(arguments_.size());
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), queue, count, arguments_.data()),
                            "could not execute a primitive");
  }

 private:
  dnnl::primitive primitive_;
  Arguments keep_alive_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

}  // namespace

const dnnl::engine& cpu() {
  static const dnnl::engine instance(dnnl::engine::kind::cpu, 0);
  return instance;
}

dnnl::memory::desc describe(const Shape& shape, Tag format) {
  return {{shape.begin(), shape.end()}, dnnl::memory::data_type::f32, format};
}

dnnl::memory::desc describe(const Shape& shape) {
  constexpr Tag row_major[] = {Tag::a, Tag::ab, Tag::abc, Tag::abcd, Tag::abcde};
  return describe(shape, row_major[shape.size() - 1]);
}

Shape image_extents(const Shape& stored, Tag format) {
  return format == Tag::nhwc ? Shape{stored[0], stored[3], stored[1], stored[2]} : stored;
}

dnnl::memory allocate(const dnnl::memory::desc& layout) { return {layout, cpu()}; }

dnnl::memory upload(const Array& array, const dnnl::memory::desc& layout) {
  dnnl::memory memory = allocate(layout);
  std::copy(array.values.begin(), array.values.end(), static_cast<float*>(memory.get_data_handle()));
  return memory;
}

dnnl::memory upload(const Array& array) { return upload(array, describe(array.shape)); }

dnnl::memory reordered(dnnl::memory source, const dnnl::memory::desc& layout) {
  dnnl::memory copy = allocate(layout);
  dnnl::reorder(source, copy).execute(stream(), source, copy);
  stream().wait();
  return copy;
}

Step reorder_step(const dnnl::memory& from, const dnnl::memory& to, const dnnl::primitive_attr& attributes) {
  return {dnnl::reorder::primitive_desc(from, to, attributes), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
}

Job run_steps(const std::vector<Step>& steps, const dnnl::memory& output, const dnnl::memory::desc& checked_layout) {
  Job job;
  std::vector<BoundPrimitive> primitives;
  for (const Step& step : steps) {
    const std::string kernel = step.descriptor.impl_info_str();
    if (kernel.find("ref") != std::string::npos) throw Unsupported("reference code, " + kernel);
    job.detail.append(job.detail.empty() ? "" : ", ") += kernel;
    primitives.emplace_back(step);
  }
  job.repeat = [primitives, queue = stream().get()](std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) {
      for (const BoundPrimitive& primitive : primitives) primitive.run(queue);
    }
    stream().wait();
  };
  job.result = [output, checked_layout] {
    const dnnl::memory plain = reordered(output, checked_layout);
    const auto* first = static_cast<const float*>(plain.get_data_handle());
    return std::vector<double>(first, first + checked_layout.get_size() / sizeof(float));
  };
  return job;
}

Job run_steps(const std::vector<Step>& steps, const dnnl::memory& output) {
  return run_steps(steps, output, output.get_desc());
}

}  // namespace bench::onednn
