// Each case as a graph, run into the caller's memory with argument lists that are made beforehand.

#include "weft/graph/executor.hpp"

#include <string>

#include "random/weft/views.hpp"

namespace bench::random {
namespace {

using weft::ValueId;

// A value of a graph, with the operators that the formulas use.
struct Value {
  weft::Graph* graph;
  ValueId id;

  Value unary(const char* op) const { return {graph, graph->add(op, {id})}; }
  Value binary(const char* op, Value other) const { return {graph, graph->add(op, {id, other.id})}; }
  Value number(double value) const { return {graph, graph->add_scalar(graph->type_of(id).type, value)}; }

  Value operator+(Value other) const { return binary("add", other); }
  Value operator-(Value other) const { return binary("subtract", other); }
  Value operator*(Value other) const { return binary("multiply", other); }
  Value operator/(Value other) const { return binary("divide", other); }
  Value operator>(Value other) const { return binary("greater", other); }
  Value operator+(double other) const { return *this + number(other); }
  Value operator*(double other) const { return *this * number(other); }
  friend Value exp(Value x) { return x.unary("exp"); }
  friend Value log(Value x) { return x.unary("log"); }
  friend Value sin(Value x) { return x.unary("sin"); }
  friend Value tanh(Value x) { return x.unary("tanh"); }
  friend Value sqrt(Value x) { return x.unary("sqrt"); }

  template <class T>
  static Value cast(Value x) {
    return {x.graph, x.graph->add_cast(x.id, weft::dtype_v<T>)};
  }
  static Value relu(Value x) { return x.unary("relu"); }
  static Value where(Value mask, Value a, Value b) { return {a.graph, a.graph->add("where", {mask.id, a.id, b.id})}; }
};

ValueId add_formula(weft::Graph& graph, const Work& work, std::vector<ValueId> x) {
  x.resize(3, x[0]);
  ValueId result = weft::no_value;
  for_each_formula<Arithmetic, Maths, Casts, Comparisons, Copies>([&]<class F, class T>() {
    if (!is<T>(work, F::name)) return;
    result = F::template of<Value, T>(Value{&graph, x[0]}, Value{&graph, x[1]}, Value{&graph, x[2]}).id;
  });
  return result;
}

ValueId add_window(weft::Graph& graph, const Work& work, ValueId image) {
  const Window& window = work.window;
  weft::Attributes attributes = {{"stride", weft::Integers{window.stride}},
                                 {"padding", weft::Integers{window.padding}},
                                 {"channels_last", work.operation.ends_with("nhwc")}};
  if (work.inputs.size() == 1) {
    attributes.set("window", weft::Integers{window.size});
    return graph.add(work.operation.substr(0, work.operation.rfind('_')), {image}, attributes);
  }
  attributes.set("groups", window.groups);
  return graph.add("conv", {image, graph.add_constant(weft::constant(input_view<float, 4>(work, 1)))}, attributes);
}

ValueId add_operation(weft::Graph& graph, const Work& work, const std::vector<ValueId>& x) {
  const std::string& op = work.operation;
  const weft::Integers axes(work.axes.begin(), work.axes.end());
  const weft::Attributes reducing = {{"axes", axes}, {"keepdims", true}};
  if (work.kind == Kind::formula) return add_formula(graph, work, x);
  if (work.kind == Kind::window) return add_window(graph, work, x[0]);
  if (op == "argmax") return graph.add(op, x, {{"axis", axes[0]}, {"keepdims", true}});
  if (op == "dot") return graph.add("sum", {graph.add("multiply", x)}, reducing);
  if (work.kind == Kind::reduction) return graph.add(op, {graph.add_cast(x[0], work.result_type)}, reducing);
  if (op == "softmax") return graph.add(op, x, {{"axes", axes}});
  if (op == "cumsum") return graph.add(op, x, {{"axis", axes[0]}});
  return graph.add(op, x);
}

weft::Dims dims_of(const Shape& numbers) {
  weft::Dims dims;
  for (const Index number : numbers) dims.push_back(number);
  return dims;
}

// Appends a view to a list of a run's arguments.
template <class Named, std::size_t Rank = 1>
void append(std::vector<Named>& list, std::string name, DType type, std::byte* data, const weft::Layout& layout) {
  if (layout.rank() == Rank) {
    weft::visit_dtype(type, [&]<class T>(T /*tag*/) {
      list.emplace_back(std::move(name), weft::View<T, Rank>(reinterpret_cast<T*>(data), layout));
    });
  } else if constexpr (Rank < 4) {
    append<Named, Rank + 1>(list, std::move(name), type, data, layout);
  }
}

const Offer executor([](Work& work, Candidates& candidates) {
  weft::Graph graph;
  std::vector<ValueId> values;
  std::vector<weft::NamedInput> inputs;
  for (std::size_t place = 0; place < (work.kind == Kind::window ? 1 : work.inputs.size()); ++place) {
    const weft::Layout layout(dims_of(work.operands[place].shape), dims_of(work.operands[place].strides));
    const std::string name = {"abc"[place]};
    values.push_back(graph.add_input(name, {work.type, layout.shape}));
    append(inputs, name, work.type, work.inputs[place], layout);
  }
  graph.add_output("y", add_operation(graph, work, values));
  std::vector<weft::NamedDestination> outputs;
  append(outputs, "y", work.result_type, work.out, weft::Layout(dims_of(work.output)));
  const auto run_repeatedly = [run = weft::Executor(graph), inputs, outputs](std::int64_t times) {
    for (; times > 0; --times) run(inputs, outputs);
  };
  candidates.push_back({"weft graph", "Executor", {run_repeatedly, {}}});
});

}  // namespace
}  // namespace bench::random
