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

  /// For row-major inputs in the graph's order.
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
      entry.key.push_back({input.shape(), {input.data, input.data + bytes_that_matter(place, input)}});
    }
    const std::lock_guard<std::mutex> lock(mutex_);
    if (auto plan = find(inputs)) return plan;
    if (entries_.size() == capacity_) entries_.pop_back();
    return (*entries_.insert(entries_.begin(), std::make_unique<Entry>(std::move(entry))))->plan;
  }

 private:
  struct InputKey {
    Dims shape;
    std::vector<std::byte> elements;
  };
  struct Entry {
    std::vector<InputKey> key;
    std::shared_ptr<const Plan> plan;
  };

  Index bytes_that_matter(std::size_t place, const Array& input) const {
    return elements_matter_[place] ? input.count() * input.element_size() : 0;
  }

  std::shared_ptr<const Plan> find(std::span<const Array* const> inputs) {
    const auto matches = [](const InputKey& key, const Array* input) {
      return key.shape == input->shape() && std::equal(key.elements.begin(), key.elements.end(), input->data);
    };
    const auto entry = std::find_if(entries_.begin(), entries_.end(), [&](const std::unique_ptr<Entry>& candidate) {
      return std::equal(candidate->key.begin(), candidate->key.end(), inputs.begin(), matches);
    });
    if (entry == entries_.end()) return nullptr;
    std::rotate(entries_.begin(), entry, entry + 1);
    return entries_.front()->plan;
  }

  const Graph& graph_;
  const std::size_t capacity_;
  std::vector<bool> elements_matter_;
  std::mutex mutex_;
  /// The one that was used last comes first.
  std::vector<std::unique_ptr<Entry>> entries_;
};

}  // namespace weft::detail
