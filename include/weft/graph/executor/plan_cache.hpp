#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "weft/graph/executor/prepare.hpp"
#include "weft/graph/rebuilder.hpp"

namespace weft::detail {

/// The plans of one prepared graph, for any number of threads. Finding one allocates nothing.
class PlanCache {
 public:
  PlanCache(const Graph& graph, std::size_t capacity) : graph_(graph), capacity_(capacity) {
    const std::vector<bool> decides = nodes_that_decide_attributes(graph);
    for (const Port& input : graph.inputs()) elements_matter_.push_back(decides[input.value]);
  }

  /// Whether the input's elements decide a shape or another attribute. Then it must be row-major.
  bool elements_matter(std::size_t place) const { return elements_matter_[place]; }

  /// Null if there is none. The inputs are in the graph's order, and may be null or of any type and layout.
  std::shared_ptr<const Plan> kept_for(std::span<const Array* const> inputs) {
    const std::lock_guard<std::mutex> lock(mutex_);
    return find(inputs);
  }

  /// For inputs that have been checked.
  std::shared_ptr<const Plan> plan_for(std::span<const Array* const> inputs) {
    std::shared_ptr<const Plan> earlier;
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      if (auto plan = find(inputs)) return plan;
      if (!entries_.empty()) earlier = entries_.front()->plan;
    }
    // Planning outside the lock lets other threads go on with the plans that they have.
    Entry entry = {{}, std::make_shared<const Plan>(plan_for_inputs(graph_, inputs, earlier.get()))};
    for (std::size_t place = 0; place < inputs.size(); ++place) {
      const Array& input = *inputs[place];
      if (elements_matter_[place])
        entry.elements.push_back({place, {input.data, input.data + input.count() * input.element_size()}});
    }
    const std::lock_guard<std::mutex> lock(mutex_);
    if (auto plan = find(inputs)) return plan;
    if (entries_.size() == capacity_) entries_.pop_back();
    return (*entries_.insert(entries_.begin(), std::make_unique<Entry>(std::move(entry))))->plan;
  }

 private:
  struct Entry {
    /// The inputs whose elements matter, by place.
    std::vector<std::pair<std::size_t, std::vector<std::byte>>> elements;
    std::shared_ptr<const Plan> plan;

    WEFT_INLINE bool serves(std::span<const Array* const> inputs) const {
      const Plan::Argument* argument = plan->arguments.data();
      for (const Array* input : inputs) {
        if (!argument++->matches(input)) return false;
      }
      for (const auto& [place, bytes] : elements) {
        if (!std::equal(bytes.begin(), bytes.end(), inputs[place]->data)) return false;
      }
      return true;
    }
  };

  WEFT_INLINE std::shared_ptr<const Plan> find(std::span<const Array* const> inputs) {
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (!(*entry)->serves(inputs)) continue;
      if (entry != entries_.begin()) std::rotate(entries_.begin(), entry, entry + 1);
      return entries_.front()->plan;
    }
    return nullptr;
  }

  const Graph& graph_;
  const std::size_t capacity_;
  std::vector<bool> elements_matter_;
  std::mutex mutex_;
  /// The one that was used last comes first.
  std::vector<std::unique_ptr<Entry>> entries_;
};

}  // namespace weft::detail
