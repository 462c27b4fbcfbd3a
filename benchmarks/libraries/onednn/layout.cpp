#include "libraries/onednn/primitives.hpp"

namespace bench::onednn {
namespace {

template <Tag Format>
Job reorder_to(const Problem& p) {
  const auto y = allocate(describe(p.inputs[0].shape, Format));
  return run_steps({reorder_step(upload(p.inputs[0]), y)}, y);
}

Job add_transposed(const Problem& p) {
  const auto a = upload(p.inputs[0]);
  const auto b = upload(p.inputs[1], describe(p.output, Tag::ba));
  const auto y = allocate(a.get_desc());
  const dnnl::binary::primitive_desc add(cpu(), dnnl::algorithm::binary_add, y.get_desc(), a.get_desc(), y.get_desc());
  return run_steps({reorder_step(b, y), {add, {{DNNL_ARG_SRC_0, y}, {DNNL_ARG_SRC_1, a}, {DNNL_ARG_DST, y}}}}, y);
}

Job every_second_column(const Problem& p) {
  const auto whole = upload(p.inputs[0]);
  const auto y = allocate(describe(p.output));
  const dnnl::memory::desc strided(y.get_desc().get_dims(), dnnl::memory::data_type::f32,
                                   dnnl::memory::dims{p.inputs[0].shape[1], 2});
  Job job = run_steps({reorder_step({strided, cpu(), whole.get_data_handle()}, y)}, y);
  job.repeat = [repeat = job.repeat, keep_alive = whole](std::int64_t count) { repeat(count); };
  return job;
}

const Registration idioms("oneDNN", {
                                        {"transpose", "reorder", reorder_to<Tag::ba>},
                                        {"nchw_to_nhwc", "reorder", reorder_to<Tag::nhwc>},
                                        {"add_transposed", "reorder, then binary", add_transposed},
                                        {"every_second_column", "reorder", every_second_column},
                                    });

}  // namespace
}  // namespace bench::onednn
