#pragma once

#include <algorithm>
#include <chrono>
#include <limits>
#include <string>
#include <utility>

#include "weft/core/overlap.hpp"
#include "weft/core/scratch.hpp"
#include "weft/graph/executor.hpp"
#include "weft/graph/executor/copy.hpp"
#include "weft/graph/executor/plan_cache.hpp"

namespace weft {
namespace detail::execution {

/// Such as `'ids' int64[?, ?], 'mask' int64[?, ?]`.
inline std::string listed(const Graph& graph, const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) text += (text.empty() ? "'" : ", '") + port.name + "' " + to_string(graph.type_of(port));
  return text.empty() ? "none" : text;
}

/// The arrays in the order of the ports. One that is not given has no type.
template <class Named>
std::span<Array> by_port(Scratch& scratch, const Graph& graph, const std::vector<Port>& ports, const char* kind,
                         std::span<const Named> given) {
  const std::span<Array> arrays(scratch.take<Array>(std::ssize(ports)), ports.size());
  std::uninitialized_default_construct(arrays.begin(), arrays.end());
  for (std::size_t number = 0; number < given.size(); ++number) {
    const std::string_view name = given[number].name;
    std::size_t place = number;
    if (place >= ports.size() || ports[place].name != name) {
      for (place = 0; place < ports.size() && ports[place].name != name;) ++place;
    }
    if (place == ports.size()) {
      fail("Executor", "there is no ", kind, " '", name, "'; the model has ", listed(graph, ports));
    }
    if (arrays[place].type != DType::invalid) fail("Executor", kind, " '", name, "' is given twice");
    arrays[place] = given[number].array;
  }
  return arrays;
}

/// One run: its checked inputs, its plan and its memory, which comes from the thread's scratch arena.
class Run {
 public:
  Run(const Graph& graph, PlanCache& plans, std::span<const NamedInput> given)
      : graph_(graph), inputs_(by_port(scratch_, graph, graph.inputs(), "input", given)) {
    for (std::size_t place = 0; place < inputs_.size(); ++place) {
      Array& input = inputs_[place];
      const Port& port = graph.inputs()[place];
      if (input.type == DType::invalid) {
        fail("Executor", "input '", port.name, "' is missing; the model has ", listed(graph, graph.inputs()));
      }
      check_input("Executor", graph, port, {input.type, input.shape()});
      if (input.layout.is_contiguous()) continue;
      const Array strided = std::exchange(input, temporary(scratch_, input.type, input.shape()));
      copy_array(input, strided);
    }
    plan_ = plans.plan_for(inputs_);
    blocks_ = scratch_.take<std::byte*>(1 + std::ssize(inputs_) + std::ssize(plan_->outputs));
    room_ = scratch_.take<Array>(static_cast<Index>(plan_->most_arrays));
    for (std::size_t place = 0; place < inputs_.size(); ++place) blocks_[1 + place] = inputs_[place].data;
  }

  const Plan& plan() const { return *plan_; }

  Outputs into_new_tensors() {
    std::vector<Outputs::Entry> entries;
    for (const Plan::Output& output : plan_->outputs) {
      AnyElements elements = uninitialized_elements(output.type.type, output.type.shape);
      output_block(entries.size()) = elements.data;
      entries.push_back({graph_.outputs()[entries.size()].name, AnyTensor(std::move(elements))});
    }
    run_stages();
    return Outputs(std::move(entries));
  }

  void into(std::span<const NamedDestination> given) {
    const std::span<Array> destinations = by_port(scratch_, graph_, graph_.outputs(), "output", given);
    for (std::size_t place = 0; place < destinations.size(); ++place) {
      const bool is_wanted = destinations[place].type != DType::invalid;
      if (is_wanted) check_destination(place, destinations);
      output_block(place) = is_wanted && may_write_directly(place, destinations[place]) ? destinations[place].data
                                                                                        : temporary_output(place);
    }
    run_stages();
    for (std::size_t place = 0; place < destinations.size(); ++place) {
      const Array& destination = destinations[place];
      if (destination.type == DType::invalid || destination.data == output_block(place)) continue;
      copy_array(destination, {output_block(place), destination.type, Layout(destination.shape())});
    }
  }

  std::vector<StepProfile> profile(int runs) {
    std::vector<StepProfile> steps;
    for (const Plan::Stage& stage : plan_->stages) {
      const Array& result = stage.arrays[0].array;
      steps.push_back({stage.operators, stage.name, {result.type, result.shape()}, std::numeric_limits<double>::max()});
    }
    for (std::size_t place = 0; place < plan_->outputs.size(); ++place) output_block(place) = temporary_output(place);
    run_stages();
    for (int run = 0; run < std::max(runs, 1); ++run) {
      for (std::size_t stage = 0; stage < steps.size(); ++stage) {
        const auto start = std::chrono::steady_clock::now();
        plan_->stages[stage].run(blocks_, room_);
        const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
        steps[stage].microseconds = std::min(steps[stage].microseconds, taken.count());
      }
    }
    return steps;
  }

 private:
  std::byte*& output_block(std::size_t place) { return blocks_[1 + inputs_.size() + place]; }

  std::byte* temporary_output(std::size_t place) {
    return temporary(scratch_, plan_->outputs[place].type.type, plan_->outputs[place].type.shape).data;
  }

  void check_destination(std::size_t place, std::span<const Array> destinations) const {
    const Array& destination = destinations[place];
    const std::string& name = graph_.outputs()[place].name;
    if (const ValueType given = {destination.type, destination.shape()}; given != plan_->outputs[place].type) {
      fail("Executor", "output '", name, "' is ", plan_->outputs[place].type, ", but its destination is ", given);
    }
    bool repeats = !destination.layout.is_contiguous() && repeats_elements(destination.layout);
    for (const Array& other : destinations.first(place)) {
      repeats |= other.type != DType::invalid && other.data == destination.data && other.count() * destination.count() > 0;
    }
    if (repeats) fail("Executor", "the destination of output '", name, "' overlaps itself or another");
  }

  bool may_write_directly(std::size_t place, const Array& destination) const {
    return plan_->outputs[place].written_safely && destination.layout.is_contiguous() &&
           std::none_of(inputs_.begin(), inputs_.end(),
                        [&](const Array& input) { return may_overlap(destination, input); });
  }

  void run_stages() {
    blocks_[0] = scratch_.take<std::byte>(static_cast<Index>(plan_->arena_bytes));
    for (const Plan::Stage& stage : plan_->stages) stage.run(blocks_, room_);
  }

  Scratch scratch_;
  const Graph& graph_;
  std::span<Array> inputs_;
  std::shared_ptr<const Plan> plan_;
  std::byte** blocks_ = nullptr;
  Array* room_ = nullptr;
};

}  // namespace detail::execution

class Executor::Model {
 public:
  Model(const Graph& original, const ExecutorOptions& options)
      : graph(detail::prepare_model(original)), plans(graph, options.cached_plans) {}

  detail::execution::Run start(std::span<const NamedInput> inputs) { return {graph, plans, inputs}; }

  const Graph graph;
  detail::PlanCache plans;
};

Executor::Executor(const Graph& graph, const ExecutorOptions& options) {
  if (options.cached_plans == 0) detail::fail("Executor", "cached_plans must be at least 1");
  model_ = std::make_shared<Model>(graph, options);
}

Outputs Executor::operator()(std::span<const NamedInput> inputs) const {
  return model_->start(inputs).into_new_tensors();
}

void Executor::operator()(std::span<const NamedInput> inputs, std::span<const NamedDestination> outputs) const {
  model_->start(inputs).into(outputs);
}

std::vector<StepProfile> Executor::profile(std::span<const NamedInput> inputs, int runs) const {
  return model_->start(inputs).profile(runs);
}

std::size_t Executor::arena_bytes(std::span<const NamedInput> inputs) const {
  return model_->start(inputs).plan().arena_bytes;
}

const Graph& Executor::graph() const { return model_->graph; }

const char* Executor::instruction_set() { return detail::backend().instruction_set; }

AnyTensor& Outputs::operator[](std::string_view name) & {
  std::string names;
  for (Entry& entry : entries_) {
    if (entry.name == name) return entry.value;
  }
  for (const Entry& entry : entries_) names += (names.empty() ? "'" : ", '") + entry.name + "'";
  detail::fail("Executor", "there is no output '", name, "'; the model has ", names);
}

AnyTensor& Outputs::operator[](std::size_t place) & {
  if (place >= size()) detail::fail("Executor", "there is no output ", place, "; the model has ", size());
  return entries_[place].value;
}

}  // namespace weft
