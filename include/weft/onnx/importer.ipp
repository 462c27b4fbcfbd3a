#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "weft/onnx/call.hpp"
#include "weft/onnx/importer.hpp"

namespace weft::detail::onnx {
namespace importing {

/// A value that could not be imported. The nodes that use it are still searched for what is unsupported.
inline constexpr ValueId lost = no_value - 1;

/// A graph whose nodes are being imported: the main one, a branch or the body of a function.
struct Frame {
  const GraphMessage* graph;
  /// The node that gets its outputs. Null for the main graph, and for a subgraph that is only searched.
  const NodeMessage* caller;
  /// A subgraph sees the names of the frames below it, down to this one, and uses that one's attributes.
  std::size_t outermost;
  Index opset;
  bool is_only_searched;
  std::size_t next = 0;
  std::unordered_map<std::string_view, ValueId> values = {};
  std::unordered_map<std::string_view, const AttributeMessage*> attributes = {};
};

/// It follows the file's size, so that a small file cannot ask for much memory.
inline std::size_t most_lowered_nodes(const ModelMessage& model) {
  std::size_t most = 200'000 + model.tensors.size();
  for (const GraphMessage& graph : model.graphs) most += 8 * graph.nodes.size();
  return most;
}

class Importer {
 public:
  Importer(const ModelMessage& model, TensorStore& store) : model_(model), store_(store) {}

  Imported run() && {
    const GraphMessage& main = model_.graphs[0];
    if (main.outputs.empty()) refuse("the graph has no outputs");
    enter({&main, nullptr, 0, model_.opset.value_or(0), false});
    for (const PortMessage& input : main.inputs) add_input(input);
    while (frames_.size() > 1 || frames_[0].next < main.nodes.size()) {
      Frame& frame = frames_.back();
      if (frame.next < frame.graph->nodes.size()) {
        visit(frame.graph->nodes[frame.next++]);
      } else {
        leave();
      }
    }
    for (const PortMessage& output : main.outputs) add_output(output);
    return {std::move(graph_), std::move(findings_)};
  }

 private:
  static DType type_of(const PortMessage& port) {
    if (!port.container.empty()) throw Unsupported("type " + std::string(port.container));
    return element_type(port.element_type);
  }

  void add_input(const PortMessage& input) {
    // One that is also an initializer is a constant.
    const auto [value, is_new] = frames_[0].values.emplace(input.name, lost);
    if (!is_new) return;
    ValueId& id = value->second;
    findings_.attempt([&] { return "input " + in_quotes(input.name); },
                      [&] {
                        const DType type = type_of(input);
                        if (!input.shape) throw Unsupported("an input of unknown rank");
                        id = graph_.add_input(std::string(input.name), {type, shape_from(*input.shape)});
                      });
  }

  void add_output(const PortMessage& output) {
    findings_.attempt([&] { return "output " + in_quotes(output.name); },
                      [&] {
                        const bool is_typed = output.element_type != 0 || !output.container.empty();
                        const DType type = is_typed ? type_of(output) : DType::invalid;
                        const ValueId id = value_named(output.name);
                        if (id == lost) return;
                        if (id == no_value) refuse("a function leaves it out");
                        const ValueType found = graph_.type_of(id);
                        // Exporters often get symbolic shapes wrong, so only a fixed one is held against the model.
                        const Dims shape = shape_from(output.shape.value_or(Integers{}));
                        if (is_typed && (type != found.type ||
                                         (shape.size() > 0 && all_static(shape) && !may_equal(shape, found.shape)))) {
                          refuse("it is declared as ", ValueType{type, shape}, ", but is ", found);
                        }
                        graph_.add_output(std::string(output.name), id);
                      });
  }

  /// `no_value` for an optional input that is left out.
  ValueId value_named(std::string_view name) const {
    if (name.empty()) return no_value;
    for (std::size_t place = frames_.size(); place-- > frames_.back().outermost;) {
      const auto found = frames_[place].values.find(name);
      if (found != frames_[place].values.end()) return found->second;
    }
    refuse(in_quotes(name), " is not an input, an initializer or the output of a node");
  }

  /// A function's constants are made once, however often it is called.
  template <class Make>
  ValueId constant_at(const void* message, std::string_view name, const Make& make_constant) {
    if (!constants_.contains(message))
      constants_.emplace(message, graph_.add_constant(make_constant(), std::string(name)));
    return constants_.at(message);
  }

  AnyConstant constant_in(const AttributeMessage& attribute) {
    using Kind = AttributeMessage::Kind;
    if (attribute.tensor) return store_.read(model_.tensors[*attribute.tensor]);
    if (attribute.kind == Kind::integer) return constant_of({attribute.integer}, {DType::int64, {}});
    if (attribute.kind == Kind::integers)
      return constant_of(attribute.integers, {DType::int64, {attribute.integers.size()}});
    if (attribute.kind != Kind::real && attribute.kind != Kind::reals)
      refuse("attribute ", in_quotes(attribute.name), " holds no numbers");
    const Reals reals = attribute.kind == Kind::real ? Reals{attribute.real} : attribute.reals;
    const std::vector<float> floats(reals.begin(), reals.end());
    return AnyConstant(
        copied_elements(floats.data(), DType::float32, attribute.kind == Kind::real ? Dims{} : Dims{floats.size()}));
  }

  void enter(Frame frame) {
    for (const std::size_t place : frame.graph->initializers) {
      const TensorMessage& tensor = model_.tensors[place];
      ValueId& id = frame.values[tensor.name] = lost;
      if (findings_.has_fault()) continue;
      findings_.attempt([&] { return "initializer " + in_quotes(tensor.name); },
                        [&] { id = constant_at(&tensor, tensor.name, [&] { return store_.read(tensor); }); });
    }
    frames_.push_back(std::move(frame));
  }

  void leave() {
    const Frame& frame = frames_.back();
    const NodeMessage* caller = frame.caller;
    std::vector<ValueId> results;
    if (caller != nullptr && !frame.is_only_searched) {
      findings_.attempt([&] { return describe(*caller); },
                        [&] {
                          const std::vector<PortMessage>& outputs = frame.graph->outputs;
                          if (caller->outputs.size() > outputs.size())
                            refuse("it has more outputs than its body gives");
                          for (std::size_t place = 0; place < caller->outputs.size(); ++place)
                            results.push_back(value_named(outputs[place].name));
                        });
    }
    frames_.pop_back();
    for (std::size_t place = 0; place < results.size(); ++place)
      frames_.back().values[caller->outputs[place]] = results[place];
  }

  std::vector<BoundAttribute> bound_attributes(const NodeMessage& node) const {
    const auto& of_function = frames_[frames_.back().outermost].attributes;
    std::vector<BoundAttribute> bound;
    for (const AttributeMessage& attribute : node.attributes) {
      if (attribute.reference.empty()) {
        bound.push_back({attribute.name, &attribute});
        continue;
      }
      const auto found = of_function.find(attribute.reference);
      if (found == of_function.end()) refuse("no function has the attribute ", in_quotes(attribute.reference));
      if (found->second->graph) throw Unsupported("a graph as an attribute of a function");
      if (found->second->kind != AttributeMessage::Kind::none) bound.push_back({attribute.name, found->second});
    }
    return bound;
  }

  void visit(const NodeMessage& node) {
    Frame& frame = frames_.back();
    const std::size_t depth = frames_.size();
    for (const std::string_view name : node.outputs) frame.values[name] = lost;
    findings_.attempt(
        [&] { return describe(node); },
        [&] {
          std::vector<ValueId> inputs(node.inputs.size(), lost);
          const bool is_only_searched = frame.is_only_searched || findings_.has_fault();
          for (std::size_t place = 0; place < inputs.size() && !is_only_searched; ++place)
            inputs[place] = value_named(node.inputs[place]);
          std::vector<BoundAttribute> attributes = bound_attributes(node);
          if (const FunctionMessage* function = model_.function_of(node))
            return call(node, *function, inputs, attributes);
          const Lowering* lowering = supported(node, attributes);
          if (lowering == nullptr || is_only_searched || std::count(inputs.begin(), inputs.end(), lost) > 0) return;
          if (lowering->lower == nullptr) return take_branch(node, inputs, attributes);
          lower(node, *lowering, inputs, std::move(attributes));
        });
    if (frames_.size() > depth) return;
    for (const AttributeMessage& attribute : node.attributes) {
      if (attribute.graph) enter({&model_.graphs[*attribute.graph], nullptr, frame.outermost, frame.opset, true});
    }
  }

  /// Null if the operator or one of its attributes is not, all of which it notes.
  const Lowering* supported(const NodeMessage& node, const std::vector<BoundAttribute>& attributes) {
    const Lowering* lowering = node.domain.empty() ? find_lowering(node.op) : nullptr;
    if (node.domain == "com.microsoft") lowering = find_microsoft_lowering(node.op);
    const Index opset = frames_.back().opset;
    bool is_supported = true;
    const auto note = [&](const std::string& what) {
      findings_.add_unsupported(what, [&] { return describe(node); });
      is_supported = false;
    };
    if (lowering == nullptr) {
      note("operator " + operator_name(node));
      return nullptr;
    }
    if (opset < 1) refuse("the model names no opset for it, and may be truncated");
    if (opset > newest_opset)
      note("opset " + std::to_string(opset) + " (the newest is " + std::to_string(newest_opset) + ")");
    if (opset < lowering->since) note(std::string(node.op) + " before opset " + std::to_string(lowering->since));
    for (const BoundAttribute& attribute : attributes) {
      if (const std::optional<std::string> part = unsupported_part(*lowering, attribute)) note(*part);
    }
    return is_supported ? lowering : nullptr;
  }

  void lower(const NodeMessage& node, const Lowering& lowering, const std::vector<ValueId>& inputs,
             std::vector<BoundAttribute> attributes) {
    std::vector<Value> values;
    values.reserve(inputs.size());
    for (const ValueId input : inputs) values.push_back(folder_[input]);
    const Call::ConstantReader read_constant = [&](const AttributeMessage& attribute) {
      return folder_[constant_at(&attribute, node.name, [&] { return constant_in(attribute); })];
    };
    Frame& frame = frames_.back();
    values =
        Call(folder_, lowering, node, frame.opset, std::move(values), std::move(attributes), read_constant).lower();
    for (std::size_t place = 0; place < values.size(); ++place) frame.values[node.outputs[place]] = values[place].id();
  }

  void call(const NodeMessage& node, const FunctionMessage& function, const std::vector<ValueId>& inputs,
            const std::vector<BoundAttribute>& attributes) {
    const GraphMessage& body = model_.graphs[function.body];
    if (inputs.size() > body.inputs.size()) refuse("it has more inputs than its function takes");
    Frame frame{&body, &node, frames_.size(), function.opset.value_or(frames_[0].opset),
                frames_.back().is_only_searched};
    for (std::size_t place = 0; place < body.inputs.size(); ++place) {
      frame.values[body.inputs[place].name] = place < inputs.size() ? inputs[place] : no_value;
    }
    for (const AttributeMessage& declared : function.attributes) frame.attributes[declared.name] = &declared;
    std::unordered_set<std::string_view> seen;
    for (const BoundAttribute& given : attributes) {
      const auto declared = frame.attributes.find(given.name);
      if (declared == frame.attributes.end()) refuse("its function has no attribute ", in_quotes(given.name));
      if (!seen.insert(given.name).second) refuse("attribute ", in_quotes(given.name), " is given twice");
      declared->second = given.value;
    }
    enter(std::move(frame));
  }

  void take_branch(const NodeMessage& node, const std::vector<ValueId>& inputs,
                   const std::vector<BoundAttribute>& branches) {
    if (inputs.size() != 1 || inputs[0] == no_value) refuse("it needs one condition");
    if (branches.size() != 2 || branches[0].name == branches[1].name || !branches[0].value->graph ||
        !branches[1].value->graph) {
      refuse("it needs a then_branch and an else_branch");
    }
    const std::optional<double> condition = fixed_number(folder_[inputs[0]]);
    if (!condition) throw Unsupported("If with a condition that is known only at run time");
    const BoundAttribute& taken = branches[(branches[0].name == "then_branch") == (*condition != 0) ? 0 : 1];
    const GraphMessage& branch = model_.graphs[*taken.value->graph];
    if (!branch.inputs.empty()) refuse("a branch has inputs");
    enter({&branch, &node, frames_.back().outermost, frames_.back().opset, false});
  }

  const ModelMessage& model_;
  TensorStore& store_;
  Graph graph_;
  Folder folder_{graph_, most_lowered_nodes(model_)};
  Findings findings_;
  std::deque<Frame> frames_;
  std::unordered_map<const void*, ValueId> constants_;
};

}  // namespace importing

Imported import_model(const ModelMessage& model, TensorStore& store) { return importing::Importer(model, store).run(); }

}  // namespace weft::detail::onnx
