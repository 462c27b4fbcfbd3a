// An input is a graph's JSON and, after a zero byte, the file "constants".

#include "loaded_graph.hpp"

void fuzz(std::string_view input) {
  const std::string_view text = input.substr(0, input.find('\0'));
  written("constants", text.size() < input.size() ? input.substr(text.size() + 1) : "");
  auto graph = unless_refused([&] { return weft::load_json(written("input.json", text)); });
  if (graph) use_graph(std::move(*graph));
}

void mutate(std::string& input, Random& random) {
  std::string text = input.substr(0, input.find('\0'));
  const std::size_t length = text.size();
  mutate_text(text, random);
  input.replace(0, length, text);
}
