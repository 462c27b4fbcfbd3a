#pragma once

#include <cstddef>
#include <limits>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/matmul.hpp"
#include "weft/kernels/precompiled.hpp"
#include "weft/kernels/softmax.hpp"
#include "weft/simd/convert.hpp"

// Scaled dot-product attention on the register tile. A block of queries meets one block of keys at a time, and its sums
// are rescaled whenever a larger score turns up, so the scores never leave L1.

namespace weft::detail::inline WEFT_ISA {

/// The corners in which a graph that spells attention out differs from PyTorch's fused operator.
struct AttentionCorners {
  /// A query that sees no key gives NaN, as softmax does.
  bool blind_as_nan = false;
  /// A query whose softmax is NaN weighs every value by 0.
  bool nan_as_zero = false;
  /// The score wherever a bool mask is false.
  double masked_score = -std::numeric_limits<double>::infinity();
};

/// Rows are contiguous in q and in the mask.
template <class T>
struct AttentionPlan {
  const Array &out, &q, &k, &v;
  const Array* mask;  ///< null, or of bools or T
  Dims batch;
  Index queries, keys;
  Index depth;  ///< of a query or key
  Index width;  ///< of a value
  T scale;
  bool causal;
  AttentionCorners corners;
};

/// One thread's share.
template <class T>
class Attender {
 public:
  static constexpr Index key_block = 1024 / sizeof(T);

  /// The scores of a block fill half of L1. A causal block computes those up to its last query's, so it stays low.
  static Index query_block(const AttentionPlan<T>& plan) {
    const bool tall = 2 * plan.keys <= key_block && !plan.causal;
    return even_block(plan.queries, tall ? most_rows : most_rows / 2, tile_rows);
  }

  Attender(Scratch& scratch, const AttentionPlan<T>& plan)
      : plan_(plan),
        block_rows_(query_block(plan)),
        score_step_(padded_cols<T>(lesser(plan.keys, key_block))),
        sum_step_(padded_cols<T>(plan.width)),
        scores_(scratch.take<T>(block_rows_ * score_step_)),
        sums_(scratch.take<T>(block_rows_ * sum_step_)) {
    // A query or two read each key and value too seldom for packing to pay.
    const bool few = plan.queries <= 2;
    if (!few || plan.k.strides().back() != 1) packed_keys_ = scratch.take<T>(plan.depth * padded_cols<T>(plan.keys));
    if (!few || plan.v.strides().back() != 1 || plan.width != sum_step_) {
      packed_values_ = scratch.take<T>(plan.keys * sum_step_);
    }
  }

  /// Attends the block of queries that starts at `first`, in one entry of the batch.
  WEFT_NOINLINE void run(Index entry, Index first) {
    if (entry != entry_) open(entry);
    first_ = first;
    rows_ = lesser(block_rows_, plan_.queries - first);
    for (T& peak : peaks_) peak = std::numeric_limits<T>::lowest();  // finite, so that a masked row weighs 0, not NaN
    for (Index row = 0; row < rows_; ++row) {
      totals_[row] = P{};
      query_rows_[row] = queries_.at(first + row, 0);
      score_rows_[row] = scores_ + row * score_step_;
    }
    const Index keys = plan_.causal ? lesser(plan_.keys, first + rows_) : plan_.keys;
    for (Index key = 0; key < keys; key += key_block) {
      const Index count = lesser(key_block, keys - key);
      score(key, count);
      weigh(key, count);
      add_values(key, count);
    }
    finish();
  }

 private:
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;
  static constexpr Index most_rows = 8 * tile_rows;
  static_assert(most_rows % n == 0);

  void open(Index entry) {
    entry_ = entry;
    const auto keys = matrix_at<T>(plan_.k, plan_.batch, entry).transposed();
    const auto values = matrix_at<T>(plan_.v, plan_.batch, entry);
    if (packed_keys_ != nullptr && keys.data != keys_.data) pack_panels(packed_keys_, keys, plan_.depth, plan_.keys);
    if (packed_values_ != nullptr && values.data != values_.data) {
      pack_panels(packed_values_, values, plan_.keys, plan_.width);
    }
    keys_ = keys;
    values_ = values;
    queries_ = matrix_at<T>(plan_.q, plan_.batch, entry);
  }

  void score(Index key, Index count) {
    if (plan_.depth == 0) return fill<T>(array_of(scores_, {rows_ * score_step_}), 0);
    if (packed_keys_ != nullptr) {
      // A causal block may end within a panel, whose rows keep their length.
      for_each_part<T>(padded_cols<T>(count), [&](Index col, Index part) WEFT_INLINE_LAMBDA {
        const Index width = panel_width<T>(key + col, plan_.keys);
        multiply_tiles(
            plain_job(query_rows_, plan_.depth, packed_keys_ + (key + col) * plan_.depth, width, width * plan_.depth),
            Finish<T>::storing(scores_, score_step_), 0, col, rows_, part);
      });
      return;
    }
    for (Index row = 0; row < rows_; ++row) {
      gemv_by_columns(scores_ + row * score_step_, query_rows_[row], keys_.from(0, key), plan_.depth, count);
    }
  }

  /// Scales and masks the scores, and raises each row's peak. `masked(scores, offset in the mask, count)` does one
  /// vector.
  WEFT_INLINE void find_peaks(Index key, Index count, Index mask_step, auto masked) {
    const P scale = simd::splat(plan_.scale);
    const P hidden = simd::splat(MaxFold::identity<T>);
    for (Index row = 0; row < rows_; ++row) {
      T* scores = scores_ + row * score_step_;
      const Index seen = plan_.causal ? greater(0, lesser(count, first_ + row + 1 - key)) : count;
      const Index in_mask = (first_ + row) * mask_step + key;
      P peak = simd::splat(peaks_[row]);
      simd::for_each_vector<n>(seen, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
        const P score = simd::keep_first(masked(simd::load(scores + at) * scale, in_mask + at, lanes), lanes, hidden);
        simd::store(scores + at, score);
        peak = simd::at_least(peak, score);
      });
      for (Index at = round_up(seen, n); at < count; at += n) simd::store(scores + at, hidden);
      peaks_[row] = simd::fold_lanes(peak, QuickMaxFold{});
    }
  }

  void find_peaks(Index key, Index count) {
    if (plan_.mask == nullptr) {
      return find_peaks(key, count, 0,
                        [](P scores, Index /*at*/, auto /*lanes*/) WEFT_INLINE_LAMBDA { return scores; });
    }
    const Array& mask = *plan_.mask;
    const std::byte* data = mask.data + offset_at(mask, plan_.batch, 2, entry_) * mask.element_size();
    const Index step = mask.layout.broadcast_stride(0, 2);
    if (mask.type == DType::boolean) {
      const P masked_score = simd::splat(static_cast<T>(plan_.corners.masked_score));
      return find_peaks(key, count, step, [=](P scores, Index at, auto lanes) WEFT_INLINE_LAMBDA {
        const auto bytes = simd::load<std::uint8_t, n>(reinterpret_cast<const std::uint8_t*>(data) + at, lanes);
        const auto truth = simd::convert_integers<simd::SignedOfSize<sizeof(T)>>(bytes);
        return simd::select(truth != decltype(truth){}, scores, masked_score);
      });
    }
    find_peaks(key, count, step, [=](P scores, Index at, auto lanes) WEFT_INLINE_LAMBDA {
      return scores + simd::load<T>(reinterpret_cast<const T*>(data) + at, lanes);
    });
  }

  /// Turns the scores into weights, relative to the peaks so far.
  void weigh(Index key, Index count) {
    T fading[most_rows];
    __builtin_memcpy(fading, peaks_, sizeof(fading));
    find_peaks(key, count);
    if (key > 0) {
      for (Index row = 0; row < rows_; row += n) {
        simd::store(fading + row, simd::exp_below_peak(simd::load(fading + row) - simd::load(peaks_ + row)));
      }
      for (Index row = 0; row < rows_; ++row) {
        totals_[row] = totals_[row] * simd::splat(fading[row]);
        scale_sums(row, fading[row]);
      }
    }
    for (Index row = 0; row < rows_; ++row) {
      T* scores = scores_ + row * score_step_;
      const P peak = simd::splat(peaks_[row]);
      P total{};
      Index at = 0;
      // Side by side, or the processor cannot look far enough ahead to overlap the long chain of each.
      for (; at + 4 * n <= count; at += 4 * n) {
        P weights[4];
        WEFT_UNROLL
        for (Index v = 0; v < 4; ++v) weights[v] = simd::exp_below_peak(simd::load(scores + at + v * n) - peak);
        WEFT_UNROLL
        for (Index v = 0; v < 4; ++v) simd::store(scores + at + v * n, weights[v]);
        total = total + ((weights[0] + weights[1]) + (weights[2] + weights[3]));
      }
      for (; at < count; at += n) {
        const P weight = simd::exp_below_peak(simd::load(scores + at) - peak);
        simd::store(scores + at, weight);
        total = total + weight;
      }
      totals_[row] = totals_[row] + total;
    }
  }

  WEFT_INLINE void scale_sums(Index row, T factor) {
    T* sums = sums_ + row * sum_step_;
    for (Index at = 0; at < sum_step_; at += n) simd::store(sums + at, simd::load(sums + at) * simd::splat(factor));
  }

  void add_values(Index key, Index count) {
    for (Index col = 0; col < plan_.width; col += panel_cols<T>) {
      const Index cols = panel_width<T>(col, plan_.width);
      const Grid<const T> panel =
          packed_values_ == nullptr ? values_.from(0, col) : Grid<const T>{packed_values_ + col * plan_.keys, cols, 1};
      TileJob<T> job = plain_job(score_rows_, count, panel.at(key, 0), panel.row_step);
      job.earlier = key > 0 ? sums_ + col : nullptr;
      job.earlier_step = sum_step_;
      multiply_tiles(job, Finish<T>::storing(sums_, sum_step_), 0, col, rows_, cols);
    }
  }

  /// Zeros, but NaN in a column whose values are not all finite.
  WEFT_NOINLINE void weigh_by_zero(Index row) {
    for (Index col = 0; col < plan_.width; ++col) {
      T sum = 0;
      for (Index key = 0; key < plan_.keys; ++key) sum += 0 * *values_.at(key, col);
      sums_[row * sum_step_ + col] = sum;
    }
  }

  void finish() {
    for (Index row = 0; row < rows_; ++row) {
      const T total = simd::sum_lanes(totals_[row]);
      if (plan_.corners.nan_as_zero && !(total > 0)) {
        if (total != 0) weigh_by_zero(row);
      } else if (total != 0 || plan_.corners.blind_as_nan) {
        scale_sums(row, 1 / total);
      } else {
        for (Index at = 0; at < sum_step_; at += n) simd::store(sums_ + row * sum_step_ + at, P{});
      }
    }
    const Grid<const T> out = matrix_at<T>(plan_.out, plan_.batch, entry_).from(first_, 0);
    copy_block<T>({const_cast<T*>(out.data), out.row_step, out.col_step}, {sums_, sum_step_, 1}, rows_, plan_.width);
  }

  P totals_[most_rows];  ///< of each row's weights
  T peaks_[most_rows];
  const T* query_rows_[most_rows];
  const T* score_rows_[most_rows];
  const AttentionPlan<T>& plan_;
  Index block_rows_;
  Index score_step_;
  Index sum_step_;
  T* scores_;
  T* sums_;  ///< of the weighted values
  T* packed_keys_ = nullptr;
  T* packed_values_ = nullptr;
  Grid<const T> queries_{}, keys_{}, values_{};  ///< the keys are columns
  Index entry_ = -1;
  Index first_ = 0;
  Index rows_ = 0;
};

/// The mask with one contiguous element for each key.
template <class T>
Array mask_over_keys(Scratch& scratch, const Array& mask, Index keys) {
  const Array wide = mask.with(mask.layout.broadcast(broadcast_shape(mask.shape(), {keys})));
  return mask.type == DType::boolean ? with_contiguous_rows<bool>(scratch, wide)
                                     : with_contiguous_rows<T>(scratch, wide);
}

/// For operands whose shapes are known to fit. `mask` may be null.
template <class T>
WEFT_NOINLINE void attention(const Array& out, const Array& q, const Array& k, const Array& v, const Array* mask,
                             T scale, bool causal, const AttentionCorners& corners = {}) {
  if (out.count() == 0) return;
  const Index keys = k.shape().back(1);
  if (keys == 0) return fill<T>(out, 0);
  Scratch scratch;
  const Array rows = with_contiguous_rows<T>(scratch, q);
  const Array wide_mask = mask != nullptr ? mask_over_keys<T>(scratch, *mask, keys) : Array{};
  const AttentionPlan<T> plan = {.out = out,
                                 .q = rows,
                                 .k = k,
                                 .v = v,
                                 .mask = mask != nullptr ? &wide_mask : nullptr,
                                 .batch = out.shape().part(0, out.rank() - 2),
                                 .queries = q.shape().back(1),
                                 .keys = keys,
                                 .depth = q.shape().back(),
                                 .width = v.shape().back(),
                                 .scale = scale,
                                 .causal = causal,
                                 .corners = corners};
  const Index entries = plan.batch.product();
  const Index block_rows = Attender<T>::query_block(plan);
  const Index blocks = ceil_div(plan.queries, block_rows);
  const double cycles = product_cycles<T>(entries * plan.queries, keys, plan.depth + plan.width + 16);
  parallel_for(entries * blocks, cycles, [&](Index begin, Index end) {
    Scratch local;
    Attender<T> attender(local, plan);
    for (Index job = begin; job < end; ++job) {
      // Later causal blocks cost more, so early and late ones take turns and threads get equal shares.
      const Index turn = job % blocks;
      const Index block = !causal ? turn : (turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2);
      attender.run(job / blocks, block * block_rows);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
