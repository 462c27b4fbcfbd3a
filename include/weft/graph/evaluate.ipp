#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "weft/graph/backend.hpp"
#include "weft/graph/evaluate.hpp"
#include "weft/graph/executor/copy.hpp"
#include "weft/graph/executor/lowering.hpp"
#include "weft/graph/operation.hpp"

namespace weft {
namespace detail {

void copy_array(const Array& to, const Array& from) {
  static const std::unique_ptr<Step> copier = backend().make_step({});
  if (to.count() > 0) copier->run(to, {&from, 1});
}

AnyConstant constant_from(const Array& array) {
  AnyElements copy = uninitialized_elements(array.type, array.shape());
  copy_array(plain_array(copy), array);
  return AnyConstant(std::move(copy));
}

namespace plain_evaluation {

inline AnyConstant view_of(const GraphNode& node, const Operation& operation, const AnyConstant& operand) {
  const AnyElements& elements = operand.elements();
  const Array viewed = plain_array(elements).with(*operation.view(node.attributes, Layout(elements.shape)));
  if (viewed.count() != operand.size() || !viewed.layout.is_contiguous()) return constant_from(viewed);
  return AnyConstant(AnyElements(elements.buffer, viewed.data, viewed.type, viewed.shape()));
}

/// For a node that the back end takes as it is.
inline AnyConstant run_lowered(const GraphNode& node, std::span<const AnyConstant> inputs) {
  const Operation& operation = operation_named(node.op);
  if (operation.role == Role::view) return view_of(node, operation, inputs[0]);
  AnyElements result = uninitialized_elements(node.result.type, node.result.shape);
  if (result.shape.product() == 0) return AnyConstant(std::move(result));

  StepDescription description;
  std::vector<Array> operands;
  for (const AnyConstant& input : inputs) operands.push_back(plain_array(input.elements()));
  if (operation.role == Role::elementwise) {
    description.program.push_back({&node, {}});
    for (const AnyConstant& input : inputs) {
      description.program[0].operands.push_back(description.inputs.size());
      description.inputs.push_back({input.dtype(), {}});
    }
  } else {
    description.kernel = &node;
    for (const AnyConstant& input : inputs) description.kernel_operands.push_back(input.dtype());
    description.inputs.push_back({result.type, {}});
    operands.push_back({nullptr, result.type, {}});
  }
  backend().make_step(description)->run(plain_array(result), operands);
  return AnyConstant(std::move(result));
}

/// Lets go of each value after its last use.
template <class Run>
std::vector<AnyConstant> walk(const Graph& graph, std::span<const AnyConstant> inputs, const Run& run,
                              const std::function<void(ValueId, const AnyConstant&)>& observe) {
  std::vector<std::uint32_t> uses = count_uses(graph);
  std::vector<AnyConstant> values(graph.size());
  for (std::size_t place = 0; place < inputs.size(); ++place) values[graph.inputs()[place].value] = inputs[place];
  for (ValueId id = 0; id < graph.size(); ++id) {
    const GraphNode& node = graph[id];
    if (node.op == "const") {
      values[id] = node.value;
    } else if (node.op != "input") {
      std::vector<AnyConstant> operands;
      for (const ValueId input : node.inputs) {
        operands.push_back(--uses[input] == 0 ? std::move(values[input]) : values[input]);
      }
      values[id] = run(node, operands);
    }
    if (observe) observe(id, values[id]);
  }
  std::vector<AnyConstant> outputs;
  for (const Port& output : graph.outputs()) outputs.push_back(values[output.value]);
  return outputs;
}

inline AnyConstant retyped(const AnyConstant& constant, DType type) {
  AnyElements elements = constant.elements();
  elements.type = type;
  return AnyConstant(std::move(elements));
}

}  // namespace plain_evaluation
}  // namespace detail

AnyConstant evaluate_node(const GraphNode& node, std::span<const AnyConstant> inputs) {
  if (node.op == "const") return node.value;
  if (inputs.size() != node.inputs.size()) {
    detail::fail("evaluate", node.op, " has ", node.inputs.size(), " inputs, but got ", inputs.size());
  }
  Graph alone;
  GraphNode copy = node;
  for (std::size_t place = 0; place < inputs.size(); ++place) copy.inputs[place] = alone.add_constant(inputs[place]);
  alone.add_output("", alone.add(std::move(copy)));
  while (detail::expand_composites(alone)) {
  }
  detail::use_kernel_types(alone);
  return detail::plain_evaluation::walk(alone, {}, detail::plain_evaluation::run_lowered, {})[0];
}

std::vector<AnyConstant> evaluate(const Graph& graph, std::span<const AnyConstant> inputs,
                                  const std::function<void(ValueId, const AnyConstant&)>& observe) {
  using detail::plain_evaluation::retyped;
  if (inputs.size() != graph.inputs().size()) {
    detail::fail("evaluate", "the graph has ", graph.inputs().size(), " inputs, but got ", inputs.size());
  }
  std::vector<AnyConstant> stored;
  for (const Port& port : graph.inputs()) {
    const AnyConstant& input = inputs[stored.size()];
    check_input("evaluate", graph, port, {input.dtype(), input.shape()});
    stored.push_back(retyped(input, graph.type_of(port.value).type));
  }
  std::vector<AnyConstant> outputs = detail::plain_evaluation::walk(graph, stored, evaluate_node, observe);
  for (std::size_t place = 0; place < outputs.size(); ++place) {
    outputs[place] = retyped(outputs[place], graph.type_of(graph.outputs()[place]).type);
  }
  return outputs;
}

}  // namespace weft
