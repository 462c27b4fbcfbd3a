// How the graph tier's time grows with a graph's size, on a stack of 256 KB.
// Its argument is a folder for the graphs' files.

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include <weft/graph.hpp>

namespace {

using weft::Graph;
using weft::Integers;
using weft::ValueId;

ValueId add_input(Graph& graph) {
  return graph.add_input("x" + std::to_string(graph.inputs().size()), {weft::DType::float32, {4, 4}});
}

void add_output(Graph& graph, ValueId value) { graph.add_output("y" + std::to_string(graph.outputs().size()), value); }

/// With a constant of its own, so that no pass can merge two of these.
ValueId add_shifted(Graph& graph, ValueId value) {
  return graph.add("add", {value, graph.add_scalar(weft::DType::float32, static_cast<double>(graph.size()))});
}

ValueId add_transposed(Graph& graph, ValueId value) {
  return graph.add("permute", {value}, {{"order", Integers{1, 0}}});
}

template <class Link>
Graph chain(std::size_t nodes, const Link& link) {
  Graph graph;
  ValueId value = add_input(graph);
  while (graph.size() < nodes) value = link(graph, value);
  add_output(graph, value);
  return graph;
}

Graph elementwise_chain(std::size_t nodes) {
  return chain(nodes, [](Graph& graph, ValueId x) { return graph.add("tanh", {graph.add("add", {x, x})}); });
}

Graph layer_chain(std::size_t nodes) {
  return chain(nodes, [](Graph& graph, ValueId x) {
    return graph.add("softmax", {add_shifted(graph, graph.add("matmul", {x, add_transposed(graph, x)}))});
  });
}

Graph view_chain(std::size_t nodes) {
  return chain(nodes, [](Graph& graph, ValueId x) {
    const ValueId flipped =
        graph.add("slice", {x}, {{"starts", Integers{-1}}, {"stops", Integers{-5}}, {"steps", Integers{-1}}});
    return graph.add("reshape", {add_transposed(graph, flipped)}, {{"shape", Integers{4, 4}}});
  });
}

Graph fan(std::size_t nodes) {
  Graph graph;
  const ValueId x = add_input(graph);
  std::vector<ValueId> parts;
  while (graph.size() < nodes) parts.push_back(add_shifted(graph, x));
  add_output(graph, graph.add("concat", parts));
  return graph;
}

Graph many_ports(std::size_t nodes) {
  Graph graph;
  while (graph.size() < nodes) add_output(graph, graph.add("negate", {add_input(graph)}));
  return graph;
}

template <class Work>
double milliseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

template <class Work>
double least_milliseconds(int samples, const Work& work) {
  double least = milliseconds(work);
  while (--samples > 0) least = std::min(least, milliseconds(work));
  return least;
}

void time_graph(const char* name, const Graph& original, const std::filesystem::path& file) {
  weft::save_json(file, original);
  // The inputs and destinations are named in the reverse of the graph's order.
  const auto x = weft::ones<float>({4, 4});
  std::vector<weft::NamedInput> inputs;
  for (std::size_t place = original.inputs().size(); place-- > 0;)
    inputs.emplace_back(original.inputs()[place].name, x);

  Graph graph;
  std::optional<weft::Executor> run;
  std::optional<weft::Outputs> outputs;
  const double load = milliseconds([&] { graph = weft::load_json(file); });
  const double optimise = milliseconds([&] { weft::passes::optimize(graph); });
  const double prepare = milliseconds([&] { run.emplace(graph); });
  const double first = milliseconds([&] { outputs = (*run)(inputs); });

  std::vector<weft::NamedDestination> destinations;
  for (std::size_t place = outputs->size(); place-- > 0;) {
    destinations.emplace_back(original.outputs()[place].name, (*outputs)[place]);
  }
  const double warm = least_milliseconds(3, [&] { (*run)(inputs, destinations); });
  std::printf("| %s | %zu | %.0f | %.0f | %.0f | %.0f | %.3f |\n", name, original.size(), load, optimise, prepare,
              first, warm);
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  constexpr rlim_t stack_bytes = 256 * 1024;
  constexpr rlimit stack = {stack_bytes, stack_bytes};
  if (argc != 2 || setrlimit(RLIMIT_STACK, &stack) != 0) {
    std::fprintf(stderr, "usage: %s FOLDER, on a system that can limit its stack\n", argv[0]);
    return 2;
  }
  std::puts("| Graph | Nodes | `load_json` ms | `optimize` ms | `Executor` ms | First run ms | Later runs ms |");
  std::puts("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
  for (const auto& [name, make] : {std::pair{"elementwise chain", &elementwise_chain},
                                   {"chain of layers", &layer_chain},
                                   {"chain of views", &view_chain},
                                   {"fan into one concat", &fan},
                                   {"half inputs, half outputs", &many_ports}}) {
    for (const std::size_t nodes : {10'000, 100'000}) {
      time_graph(name, make(nodes), std::filesystem::path(argv[1]) / "graph.json");
    }
  }
}
