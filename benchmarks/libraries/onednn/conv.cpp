#include "libraries/onednn/primitives.hpp"

namespace bench::onednn {
namespace {

// A convolution of images that are stored in `stored` and computed in `computed`, with the weights
// packed beforehand.
struct Convolution {
  dnnl::memory x;               // as stored
  dnnl::memory::desc y_layout;  // as stored
  Step step;

  Convolution(const Problem& p, Tag stored, Tag computed) {
    const Shape input = image_extents(p.inputs[0].shape, stored);
    const Shape output = image_extents(p.output, stored);
    Shape filters = p.inputs[1].shape;
    if (p.window.groups > 1) {
      filters[0] /= p.window.groups;
      filters.insert(filters.begin(), p.window.groups);
    }
    const dnnl::memory::dims strides(2, p.window.stride);
    const dnnl::memory::dims padding(2, p.window.padding);
    const dnnl::convolution_forward::primitive_desc conv(cpu(), inference, dnnl::algorithm::convolution_auto,
                                                         describe(input, computed), describe(filters, Tag::any),
                                                         describe(output, computed), strides, padding, padding);

    x = upload(p.inputs[0], describe(input, stored));
    y_layout = describe(output, stored);
    const auto weights = reordered(upload(p.inputs[1], describe(filters)), conv.weights_desc());
    step = {conv,
            {{DNNL_ARG_SRC, reordered(x, conv.src_desc())},
             {DNNL_ARG_WEIGHTS, weights},
             {DNNL_ARG_DST, allocate(conv.dst_desc())}}};
  }
};

// As inside a network, where the neighbouring layers share the layout: no reorder is timed.
template <Tag Stored, Tag Computed>
Job in_layout(const Problem& p) {
  const Convolution conv(p, Stored, Computed);
  return run_steps({conv.step}, conv.step.arguments.at(DNNL_ARG_DST), conv.y_layout);
}

// An NCHW row measures what that layout costs, so here the reorders are timed.
Job nchw_between_reorders(const Problem& p) {
  const Convolution conv(p, Tag::nchw, Tag::any);
  const auto y = allocate(conv.y_layout);
  return run_steps({reorder_step(conv.x, conv.step.arguments.at(DNNL_ARG_SRC)), conv.step,
                    reorder_step(conv.step.arguments.at(DNNL_ARG_DST), y)},
                   y);
}

Job blocked(const Problem& p) {
  if (p.inputs[0].shape[3] % 16 != 0) throw Unsupported("too few channels for blocks of 16");
  return in_layout<Tag::nhwc, Tag::nChw16c>(p);
}

const Registration idioms("oneDNN", {
                                        {"conv_nhwc", "nhwc", in_layout<Tag::nhwc, Tag::nhwc>},
                                        {"conv_nhwc", "its own choice of layout", in_layout<Tag::nhwc, Tag::any>},
                                        {"conv_nhwc", "nChw16c", blocked},
                                        {"depthwise_nhwc", "nhwc", in_layout<Tag::nhwc, Tag::nhwc>},
                                        {"depthwise_nhwc", "nChw16c", blocked},
                                        {"conv_nchw", "nchw", in_layout<Tag::nchw, Tag::nchw>},
                                        {"conv_nchw", "between two reorders", nchw_between_reorders},
                                    });

}  // namespace
}  // namespace bench::onednn
