#pragma once

#include <algorithm>
#include <chrono>
#include <limits>
#include <string>
#include <utility>

#include "weft/core/scratch.hpp"
#include "weft/graph/executor.hpp"
#include "weft/graph/executor/aliasing.hpp"
#include "weft/graph/executor/copy.hpp"
#include "weft/graph/executor/plan_cache.hpp"
#include "weft/graph/executor/ports.hpp"

namespace weft {
namespace detail::execution {

/// What all runs of an executor share.
struct Prepared {
  Prepared(const Graph& original, const ExecutorOptions& options)
      : graph(prepare_model(original)),
        inputs(graph, graph.inputs(), "input"),
        outputs(graph, graph.outputs(), "output"),
        plans(graph, options.cached_plans) {}

  const Graph graph;
  const Ports inputs, outputs;
  PlanCache plans;
};

/// One run: its checked inputs, its plan and its memory, which comes from the thread's scratch arena.
class Run {
 public:
  Run(Prepared& model, std::span<const NamedInput> given)
      : model_(model), graph_(model.graph), inputs_(model.inputs.in_order(scratch_, given)) {
    // A plan is kept only for inputs that have passed the checks.
    plan_ = model.plans.kept_for(inputs_);
    if (plan_ == nullptr) check_and_plan(model.plans);
    blocks_ = scratch_.take<std::byte*>(1 + std::ssize(inputs_) + std::ssize(plan_->outputs));
    room_ = scratch_.take<Array>(static_cast<Index>(plan_->most_arrays));
    for (std::size_t place = 0; place < inputs_.size(); ++place) blocks_[1 + place] = inputs_[place]->data;
  }

  const Plan& plan() const { return *plan_; }

  Outputs into_new_tensors() {
    std::vector<Outputs::Entry> entries;
    entries.reserve(plan_->outputs.size());
    for (const Plan::Output& output : plan_->outputs) {
      AnyElements elements = uninitialized_elements(output.type.type, output.type.shape);
      output_block(entries.size()) = elements.data;
      entries.push_back({graph_.outputs()[entries.size()].name, AnyTensor(std::move(elements))});
    }
    run_stages();
    return Outputs(std::move(entries));
  }

  void into(std::span<const NamedDestination> given) {
    const std::span<const Array*> destinations = model_.outputs.in_order(scratch_, given);
    if (write_directly(destinations)) return run_stages();
    into_any(destinations);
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
  WEFT_NOINLINE void check_and_plan(PlanCache& plans) {
    for (std::size_t place = 0; place < inputs_.size(); ++place) {
      const Array*& input = inputs_[place];
      const Port& port = graph_.inputs()[place];
      if (input == nullptr)
        fail("Executor", "input '", port.name, "' is missing; the model has ", model_.inputs.listed());
      check_input("Executor", graph_, port, {input->type, input->shape()});
      if (input->layout.is_contiguous() || !plans.elements_matter(place)) continue;
      const Array* dense = new (scratch_.take<Array>(1)) Array(temporary(scratch_, input->type, input->shape()));
      copy_array(*dense, *std::exchange(input, dense));
    }
    plan_ = plans.plan_for(inputs_);
  }

  WEFT_NOINLINE void into_any(std::span<const Array*> destinations) {
    for (std::size_t place = 0; place < destinations.size(); ++place) {
      const Array* destination = destinations[place];
      if (destination != nullptr) check_destination(place, *destination);
      const bool is_direct =
          destination != nullptr && plan_->outputs[place].written_safely && destination->layout.is_contiguous();
      output_block(place) = is_direct ? destination->data : nullptr;
    }
    check_aliasing(graph_, inputs_, destinations, [&](std::size_t place) { output_block(place) = nullptr; });
    for (std::size_t place = 0; place < destinations.size(); ++place) {
      if (output_block(place) == nullptr) output_block(place) = temporary_output(place);
    }
    run_stages();
    for (std::size_t place = 0; place < destinations.size(); ++place) {
      const Array* destination = destinations[place];
      if (destination == nullptr || destination->data == output_block(place)) continue;
      copy_array(*destination, {output_block(place), destination->type, Layout(destination->shape())});
    }
  }

  /// The usual case: each of a few outputs has a row-major destination, whose addresses meet no other argument's.
  WEFT_INLINE bool write_directly(std::span<const Array*> destinations) {
    if (destinations.size() > 4) return false;  // the pairs would take longer than sorting
    for (std::size_t place = 0; place < destinations.size(); ++place) {
      const Array* destination = destinations[place];
      const Plan::Output& output = plan_->outputs[place];
      const std::size_t own = inputs_.size() + place;
      if (!output.written_safely || !plan_->arguments[own].matches(destination)) return false;
      const AddressRange range = plan_->arguments[own].range_at(output_block(place) = destination->data);
      for (std::size_t other = 0; other < own; ++other) {
        if (range.meets(plan_->arguments[other].range_at(blocks_[1 + other]))) return false;
      }
    }
    return true;
  }

  std::byte*& output_block(std::size_t place) { return blocks_[1 + inputs_.size() + place]; }

  std::byte* temporary_output(std::size_t place) {
    return temporary(scratch_, plan_->outputs[place].type.type, plan_->outputs[place].type.shape).data;
  }

  void check_destination(std::size_t place, const Array& destination) const {
    const ValueType& wanted = plan_->outputs[place].type;
    if (destination.type == wanted.type && destination.shape() == wanted.shape) return;
    fail("Executor", "output '", graph_.outputs()[place].name, "' is ", wanted, ", but its destination is ",
         ValueType{destination.type, destination.shape()});
  }

  void run_stages() {
    blocks_[0] = scratch_.take<std::byte>(static_cast<Index>(plan_->arena_bytes));
    for (const Plan::Stage& stage : plan_->stages) {
      explain_failure([&] { stage.run(blocks_, room_); },
                      [&](std::string_view cause) {
                        const std::string name = stage.name.empty() ? "" : " \"" + stage.name + "\"";
                        fail("Executor", "in the step ", stage.operators, name, ": ", cause);
                      });
    }
  }

  Scratch scratch_;
  const Prepared& model_;
  const Graph& graph_;
  std::span<const Array*> inputs_;
  std::shared_ptr<const Plan> plan_;
  std::byte** blocks_ = nullptr;
  Array* room_ = nullptr;
};

}  // namespace detail::execution

class Executor::Model : public detail::execution::Prepared {
 public:
  using Prepared::Prepared;

  detail::execution::Run start(std::span<const NamedInput> given) { return {*this, given}; }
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
  for (Entry& entry : entries_) {
    if (entry.name == name) return entry.value;
  }
  const auto quoted = [&](std::size_t place) { return "'" + entries_[place].name + "'"; };
  detail::fail("Executor", "there is no output '", name, "'; the model has ", detail::brief_list(size(), quoted));
}

AnyTensor& Outputs::operator[](std::size_t place) & {
  if (place >= size()) detail::fail("Executor", "there is no output ", place, "; the model has ", size());
  return entries_[place].value;
}

}  // namespace weft
