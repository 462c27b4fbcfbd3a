#pragma once

#include "weft/core/parallel.hpp"
#include "weft/kernels/conv_strips.hpp"
#include "weft/kernels/conv_weights.hpp"
#include "weft/kernels/gemm.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Convolution as a matrix product whose left rows are never built. `input` is [N, spatial..., C], with any strides.
template <class T>
void conv_direct(const Output<T>& output, const Array& input, const Filters& filters, const Window& window) {
  Scratch scratch;
  const T* packed = filters.packed_for_direct<T>(scratch);
  const bool in_place = !window.reads_padding() && (input.strides().back() == 1 || input.shape().back() == 1);
  const Index images = input.shape()[0];
  const Index cols = filters.filters;
  const double cycles =
      product_cycles<T>(images * window.outputs() * filters.groups, cols, filters.channels * filters.taps);
  const int threads = threads_for(cycles);
  // Threads that take the same lines in every layer of a network find their input in their own caches. Few pixels are
  // shared by columns instead, or streaming all the weights would set each thread's pace.
  const bool by_lines = images == 1 && window.outputs() > lesser(cols, 12 * tile_rows * threads);
  const ConvStrips strips(input, window, sizeof(T), in_place, by_lines ? threads : 1);
  const ConvStrips::Segments segments = strips.segments(scratch, filters.channels);
  Blocking<T> blocking(segments.offsets, segments.count, segments.length, cols);
  if (strips.count() % threads != 0) blocking.share_among(threads, strips.count() * filters.groups, cols);
  const Index col_blocks = ceil_div(cols, blocking.block_cols);
  const Index strip_jobs = filters.groups * col_blocks;

  parallel_for(strips.count() * strip_jobs, cycles, [&](Index begin, Index end) {
    Scratch local;
    T* memory = in_place ? nullptr : local.take<T>(strips.slab_shape().product());
    Slab<T> slab(memory, strips.slab_shape());
    const T** rows = local.take<const T*>(strips.block_rows());
    BlockMultiplier<T> multiplier(local, blocking, output, strips.block_rows());
    for (Index job = begin; job < end; ++job) {
      const ConvStrips::Strip strip = strips[job / strip_jobs];
      const Index group = job % strip_jobs / col_blocks;
      const Index col = job % col_blocks * blocking.block_cols;
      if (!in_place && (job == begin || job % strip_jobs == 0)) strips.load(slab, strip);
      const T* origin = in_place ? input.as<const T>() + strips.offset_in_place(strip) : memory;
      const RightMatrix<T> right = {packed + group * filters.packed_group_size<T>(), {}, cols};
      for (Index pixel = 0; pixel < strip.pixels; pixel += strips.block_rows()) {
        const Index height = lesser(strips.block_rows(), strip.pixels - pixel);
        strips.point_at_pixels(rows, origin + group * filters.channels, pixel, height);
        multiplier.multiply(rows, height, right, col, strip.first_row + pixel, group * cols + col, job + 1 == end);
      }
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
