#include "libraries/onednn/primitives.hpp"

namespace bench::onednn {
namespace {

constexpr auto max = dnnl::algorithm::pooling_max;
constexpr auto average = dnnl::algorithm::pooling_avg_include_padding;

Step pool_step(dnnl::algorithm kind, Window window, const dnnl::memory& x, const dnnl::memory& y) {
  const auto both_axes = [](int value) { return dnnl::memory::dims(2, value); };
  return {dnnl::pooling_forward::primitive_desc(cpu(), inference, kind, x.get_desc(), y.get_desc(),
                                                both_axes(window.stride), both_axes(window.size), both_axes(0),
                                                both_axes(window.padding), both_axes(window.padding)),
          {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}};
}

// As inside a network, where the neighbouring layers share the layout: no reorder is timed.
template <dnnl::algorithm Kind, Tag Stored, Tag Computed = Stored>
Job in_layout(const Problem& p) {
  const Shape input = image_extents(p.inputs[0].shape, Stored);
  const Shape output = image_extents(p.output, Stored);
  const auto x = reordered(upload(p.inputs[0], describe(input, Stored)), describe(input, Computed));
  const auto y = allocate(describe(output, Computed));
  return run_steps({pool_step(Kind, p.window, x, y)}, y, describe(output, Stored));
}

// An NCHW row measures what that layout costs, so here the reorders are timed.
Job nchw_between_reorders(const Problem& p) {
  const auto blocked_x = allocate(describe(p.inputs[0].shape, Tag::nChw16c));
  const auto blocked_y = allocate(describe(p.output, Tag::nChw16c));
  const auto y = allocate(describe(p.output));
  return run_steps({reorder_step(upload(p.inputs[0]), blocked_x), pool_step(max, p.window, blocked_x, blocked_y),
                    reorder_step(blocked_y, y)},
                   y);
}

const Registration idioms("oneDNN", {
                                        {"max_pool_nhwc", "nhwc", in_layout<max, Tag::nhwc>},
                                        {"max_pool_nhwc", "nChw16c", in_layout<max, Tag::nhwc, Tag::nChw16c>},
                                        {"max_pool_nchw", "nchw", in_layout<max, Tag::nchw>},
                                        {"max_pool_nchw", "between two reorders", nchw_between_reorders},
                                        {"avg_pool_nhwc", "nhwc", in_layout<average, Tag::nhwc>},
                                        {"avg_pool_nhwc", "nChw16c", in_layout<average, Tag::nhwc, Tag::nChw16c>},
                                    });

}  // namespace
}  // namespace bench::onednn
