#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "weft/graph/executor/fusion.hpp"
#include "weft/graph/executor/lifetimes.hpp"
#include "weft/graph/executor/memory_order.hpp"
#include "weft/graph/executor/plan.hpp"
#include "weft/graph/executor/sub_batches.hpp"

namespace weft::detail {
namespace planning {

class Planner {
 public:
  Planner(const Graph& graph, const MadeConstants& made)
      : graph_(graph), made_(made), order_(graph), places_(graph.size()) {}

  Plan plan(std::span<const Array* const> inputs) && {
    for (std::size_t place = 0; place < graph_.inputs().size(); ++place) {
      const ValueId id = graph_.inputs()[place].value;
      const Layout& given = inputs[place]->layout;
      places_[id] =
          add_storage({1 + place}, graph_.type_of(id).type, given.is_contiguous() ? Layout(given.shape) : given);
      plan_.arguments.push_back({{nullptr, inputs[place]->type, given}});
    }
    const std::vector<Fused> groups = fuse(graph_);
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op == "const") {
        places_[id] = place_constant(graph_[id].value);
      } else if (has_role(graph_[id], Role::view)) {
        places_[id] = place_view(graph_[id]);
      } else if (groups[id].kernel != no_value || !groups[id].elementwise.empty()) {
        add_group(id, groups[id]);
      }
    }
    for (const Port& output : graph_.outputs()) place_output(output);
    pending_ = SubBatches(storages_).split(std::move(pending_));
    plan_.arena_bytes = lay_out_arena(pending_, storages_);
    for (Pending& pending : pending_) finish(std::move(pending));
    for (Storage& storage : storages_) {
      if (storage.block == Plan::Operand::fixed) plan_.constants.push_back(std::move(storage.constant));
    }
    return std::move(plan_);
  }

 private:
  Place add_storage(Storage storage, DType type, const Layout& layout) {
    storages_.push_back(std::move(storage));
    return {storages_.size() - 1, type, layout};
  }

  Place place_constant(const AnyConstant& constant) {
    return add_storage({Plan::Operand::fixed, 0, made_.shared(constant)}, constant.dtype(), Layout(constant.shape()));
  }

  Place place_in_arena(DType type, const Layout& layout) {
    const std::size_t bytes = checked_bytes("Executor", layout.shape, size_of(type));
    return add_storage({Storage::arena, bytes, {}, pending_.size(), pending_.size()}, type, layout);
  }

  Place place_view(const GraphNode& node) {
    const auto view = operation_named(node.op).view;
    Place place = places_[node.inputs[0]];
    if (!view(node.attributes, place.layout)) place = add_copy(place, node.name);
    place.layout = *view(node.attributes, place.layout);
    return place;
  }

  Place add_copy(const Place& from, const std::string& name) {
    const Place to = place_in_arena(from.type, Layout(from.layout.shape));
    add_stage({{nullptr, {}, "copy", name}, to, {from}}, {});
    return to;
  }

  void add_stage(Pending pending, const StepDescription& description) {
    if (pending.result.layout.count() == 0) return;
    for (const Place& operand : pending.operands) {
      if (operand.storage != Place::nowhere) storages_[operand.storage].last_read = pending_.size();
    }
    pending.stage.step = backend().make_step(description);
    pending_.push_back(std::move(pending));
  }

  void add_group(ValueId last, const Fused& group) {
    StepDescription description;
    Pending pending;
    description.feeds_kernel = group.feeds_kernel;
    pending.keeps_images_apart =
        group.kernel == no_value || (!group.feeds_kernel && keeps_images_apart(graph_[group.kernel]));
    const auto note = [&](const GraphNode& node) {
      pending.stage.operators += (pending.stage.operators.empty() ? "" : " + ") + node.op;
      if (pending.stage.name.empty()) pending.stage.name = node.name;
      if (operation_named(node.op).may_fail) safe_from_ = pending_.size() + 1;
      if (operation_named(node.op).may_fail || has_side_effects_when_run(node)) pending.keeps_images_apart = false;
    };

    // The program's slots: its inputs, and then its nodes.
    std::vector<ValueId> slots;
    bool kernel_works_in_place = false;
    if (group.feeds_kernel) {
      description.kernel = &graph_[group.kernel];
      const ValueType& computed = graph_.type_of(group.elementwise.back());
      description.kernel_operands = {computed.type};
      pending.operands.push_back({Place::nowhere, computed.type, Layout(computed.shape)});
    } else if (group.kernel != no_value) {
      const GraphNode& kernel = *(description.kernel = &graph_[group.kernel]);
      note(kernel);
      for (const ValueId operand : kernel.inputs) {
        description.kernel_operands.push_back(graph_.type_of(operand).type);
        pending.operands.push_back(places_[operand]);
      }
      slots.push_back(group.kernel);
      places_[group.kernel].type = kernel.result.type;
      kernel_works_in_place = operation_named(kernel.op).works_in_place;
    }
    pending.kernel_operands = pending.operands.size();
    pending.first_in_step = kernel_works_in_place ? 0 : pending.operands.size();
    const auto slot_of = [&](ValueId id) {
      return static_cast<std::size_t>(std::find(slots.begin(), slots.end(), id) - slots.begin());
    };
    for (const ValueId id : group.elementwise) {
      for (const ValueId input : graph_[id].inputs) {
        const bool is_inside = std::binary_search(group.elementwise.begin(), group.elementwise.end(), input);
        if (!is_inside && slot_of(input) == slots.size()) slots.push_back(input);
      }
    }
    for (const ValueId input : slots) {
      description.inputs.push_back({graph_.type_of(input).type, single_real(graph_[input])});
      pending.operands.push_back(places_[input]);
    }
    pending.last_in_step = kernel_works_in_place ? 1 : pending.operands.size();
    for (const ValueId id : group.elementwise) {
      note(graph_[id]);
      description.program.push_back({&graph_[id], {}});
      for (const ValueId input : graph_[id].inputs) description.program.back().operands.push_back(slot_of(input));
      slots.push_back(id);
    }
    if (group.feeds_kernel) {
      note(*description.kernel);
      pending.last_in_step = pending.first_in_step;
    }

    std::vector<Layout> layouts;
    for (const Place& operand : pending.operands) layouts.push_back(operand.layout);
    pending.result = place_in_arena(graph_.type_of(last).type, order_.layout_of(last, description.kernel, layouts));
    places_[last] = pending.result;
    add_stage(std::move(pending), description);
  }

  static std::optional<double> single_real(const GraphNode& node) {
    if (node.op != "const" || node.value.size() != 1 || !is_floating(node.value.dtype())) return std::nullopt;
    return reals_of(node.value)[0];
  }

  /// The step that computes an output writes it in its place if it is all of that step's result, row-major.
  void place_output(const Port& output) {
    Place place = places_[output.value];
    const Storage& own = storages_[place.storage];
    if (own.block != Storage::arena || !place.layout.is_contiguous() ||
        own.bytes != static_cast<std::size_t>(place.layout.count()) * size_of(place.type)) {
      place = add_copy(place, output.name);
    }
    Storage& storage = storages_[place.storage];
    storage.block = 1 + graph_.inputs().size() + plan_.outputs.size();
    plan_.outputs.push_back({graph_.type_of(output), storage.written >= safe_from_});
    plan_.arguments.push_back({{nullptr, plan_.outputs.back().type.type, Layout(place.layout.shape)}});
  }

  Plan::Operand operand_at(const Place& place) const {
    Plan::Operand operand = {{nullptr, place.type, Layout::unchecked(place.layout.shape, place.layout.strides)}};
    if (place.storage == Place::nowhere) return operand;
    const Storage& storage = storages_[place.storage];
    const Index skipped = place.layout.count() == 0 ? 0 : place.layout.offset * operand.array.element_size();
    operand.block = storage.block;
    operand.byte_offset = static_cast<Index>(storage.offset) + skipped;
    if (storage.block == Plan::Operand::fixed) {
      operand.array.data = storage.constant.elements().data + skipped;
      operand.array.cache = storage.constant.elements().buffer.cache();
    }
    return operand;
  }

  void finish(Pending pending) {
    std::vector<Plan::Operand>& arrays = pending.stage.arrays;
    arrays.push_back(operand_at(pending.result));
    for (const Place& operand : pending.operands) arrays.push_back(operand_at(operand));
    plan_.most_arrays = std::max(plan_.most_arrays, arrays.size());
    plan_.stages.push_back(std::move(pending.stage));
  }

  const Graph& graph_;
  const MadeConstants& made_;
  const MemoryOrder order_;
  std::vector<Place> places_;
  std::vector<Storage> storages_;
  std::vector<Pending> pending_;
  /// No stage from this one on can throw.
  std::size_t safe_from_ = 0;
  Plan plan_;
};

}  // namespace planning

Plan make_plan(const Graph& graph, std::span<const Array* const> inputs, const MadeConstants& made) {
  return planning::Planner(graph, made).plan(inputs);
}

}  // namespace weft::detail
