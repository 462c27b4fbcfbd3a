#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "weft/graph/executor/draft.hpp"

// A chain of convolutions and pools takes a large batch a few images at a time, so that the values between its stages
// stay in the cache, and the arena does not grow with them.

namespace weft::detail::planning {

/// Whether the kernel computes each entry along the first axis from that of its first operand, given that this axis has
/// the same extent in both.
inline bool keeps_images_apart(const GraphNode& kernel) {
  for (const std::string_view name : {"conv", "conv_transpose", "byte_conv", "max_pool", "avg_pool", "sum_pool"}) {
    if (kernel.op == name) return true;
  }
  return kernel.op == "mean" && kernel.attributes.flag("keepdims");
}

class SubBatches {
 public:
  explicit SubBatches(std::vector<Storage>& storages) : storages_(storages) {}

  /// The same stages, with those of each such chain repeated for its sub-batches.
  std::vector<Pending> split(std::vector<Pending> stages) && {
    for (std::size_t first = 0, end = 0; first < stages.size(); first = end) {
      end = first;
      if (stages[first].kernel_operands > 0) {
        while (end < stages.size() && continues(stages, first, end)) ++end;
      }
      end = std::max(end, first + 1);
      add_chain(std::span(stages).subspan(first, end - first), end);
    }
    for (std::size_t stage = 0; stage < split_.size(); ++stage) {
      storages_[split_[stage].result.storage].last_read = stage;
      for (const Place& operand : split_[stage].operands) {
        if (operand.storage != Place::nowhere) storages_[operand.storage].last_read = stage;
      }
    }
    return std::move(split_);
  }

 private:
  /// Several values of this size stay in a core's share of L3.
  static constexpr std::size_t value_bytes = std::size_t{2} << 20U;
  /// Weights of this size cost little to read again, however small the images are.
  static constexpr std::size_t small_weights = std::size_t{256} << 10U;

  class SharedStep final : public Step {
   public:
    explicit SharedStep(std::shared_ptr<const Step> step) : step_(std::move(step)) {}
    void run(const Array& out, std::span<const Array> operands) const override { step_->run(out, operands); }

   private:
    std::shared_ptr<const Step> step_;
  };

  static std::size_t bytes_of(const Place& place) {
    return static_cast<std::size_t>(place.layout.count()) * size_of(place.type);
  }

  /// Whether the operand has an entry for each image. The others are weights, or are broadcast.
  static bool has_images(const Pending& stage, std::size_t position) {
    const Layout &operand = stage.operands[position].layout, &result = stage.result.layout;
    return (position == 0 || position >= stage.kernel_operands) && operand.rank() == result.rank() &&
           operand.shape[0] == result.shape[0];
  }

  /// Whether stage `next` can join the chain that starts at `first`.
  bool continues(std::span<const Pending> stages, std::size_t first, std::size_t next) const {
    const Pending& stage = stages[next];
    const Layout& result = stage.result.layout;
    if (!stage.keeps_images_apart || result.rank() == 0) return false;
    const Index images = result.shape[0];
    if (images < 2 || images != stages[first].result.layout.shape[0] || result.strides[0] * images != result.count() ||
        (stage.kernel_operands > 0 && !has_images(stage, 0))) {
      return false;
    }
    std::size_t weights = 0, values = bytes_of(stage.result);
    for (std::size_t position = 0; position < stage.operands.size(); ++position) {
      const Place& operand = stage.operands[position];
      if (operand.storage == Place::nowhere) continue;
      (has_images(stage, position) ? values : weights) += bytes_of(operand);
      // A value of the chain must be read as it was written, or a view could mix its images.
      const std::size_t writer = storages_[operand.storage].written;
      const bool is_from_chain = writer >= first && stages[writer].result.storage == operand.storage;
      if (is_from_chain && !(has_images(stage, position) && operand.layout == stages[writer].result.layout))
        return false;
    }
    return weights <= std::max(small_weights, values / static_cast<std::size_t>(images));
  }

  /// The stage after the chain has the number `end`.
  void add_chain(std::span<Pending> chain, std::size_t end) {
    const auto is_inner = [&](const Pending& stage) {
      const Storage& result = storages_[stage.result.storage];
      return result.block == Storage::arena && result.last_read < end;
    };
    std::size_t largest = 0;
    for (const Pending& stage : chain.first(chain.size() - 1)) {
      if (is_inner(stage)) largest = std::max(largest, bytes_of(stage.result));
    }
    if (largest <= value_bytes) {
      for (Pending& stage : chain) split_.push_back(std::move(stage));
      return;
    }
    const Index images = chain[0].result.layout.shape[0];
    const Index at_once = even_block(images, greater(1, Index{value_bytes} / (static_cast<Index>(largest) / images)));
    std::vector<std::shared_ptr<const Step>> steps;
    for (Pending& stage : chain) steps.emplace_back(std::move(stage.stage.step));
    for (Index image = 0; image < images; image += at_once) {
      std::unordered_map<std::size_t, std::size_t> own_storage;
      const auto narrow = [&](Place& place) {
        place.layout.shape[0] = lesser(at_once, images - image);
        if (const auto own = own_storage.find(place.storage); own != own_storage.end()) {
          place.storage = own->second;
        } else {
          place.layout.offset += image * place.layout.strides[0];
        }
      };
      for (std::size_t number = 0; number < chain.size(); ++number) {
        const Pending& whole = chain[number];
        Pending part = {{std::make_unique<SharedStep>(steps[number]), {}, whole.stage.operators, whole.stage.name},
                        whole.result,
                        whole.operands,
                        whole.first_in_step,
                        whole.last_in_step};
        if (is_inner(whole)) own_storage[whole.result.storage] = storages_.size();
        narrow(part.result);
        if (is_inner(whole)) storages_.push_back({Storage::arena, bytes_of(part.result)});
        for (std::size_t position = 0; position < part.operands.size(); ++position) {
          if (has_images(whole, position)) narrow(part.operands[position]);
        }
        split_.push_back(std::move(part));
      }
    }
  }

  std::vector<Storage>& storages_;
  std::vector<Pending> split_;
};

}  // namespace weft::detail::planning
