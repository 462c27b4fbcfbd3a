// What every oneDNN row needs: memory, reorders, and primitives bound to their arguments.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>
#include <vector>

#include "harness/registry.hpp"

namespace bench::onednn {

using Tag = dnnl::memory::format_tag;
using Arguments = std::unordered_map<int, dnnl::memory>;

constexpr auto inference = dnnl::prop_kind::forward_inference;

const dnnl::engine& cpu();

// Float memory in the given format; without one it is row-major.
dnnl::memory::desc describe(const Shape& shape, Tag format);
dnnl::memory::desc describe(const Shape& shape);

// oneDNN lists an image's extents as N, C, H, W whatever its format.
Shape image_extents(const Shape& stored, Tag format);

// Memory that oneDNN allocates, which is aligned to at least 64 bytes.
dnnl::memory allocate(const dnnl::memory::desc& layout);
dnnl::memory upload(const Array& array, const dnnl::memory::desc& layout);
dnnl::memory upload(const Array& array);

// A copy in another layout, made now and so never timed.
dnnl::memory reordered(dnnl::memory source, const dnnl::memory::desc& layout);

struct Step {
  dnnl::primitive_desc_base descriptor;
  Arguments arguments;
};

Step reorder_step(const dnnl::memory& from, const dnnl::memory& to, const dnnl::primitive_attr& attributes = {});

// Times the steps in order. The result is `output`, reordered to `checked_layout` outside the
// timing. Throws Unsupported if a step would run oneDNN's reference code.
Job run_steps(const std::vector<Step>& steps, const dnnl::memory& output, const dnnl::memory::desc& checked_layout);
Job run_steps(const std::vector<Step>& steps, const dnnl::memory& output);

}  // namespace bench::onednn
