#include <weft/io/safetensors_file.hpp>

#include "loaded.hpp"

void fuzz(std::string_view input) {
  const auto file = unless_refused([&] { return weft::load_safetensors(written("input.safetensors", input)); });
  if (!file) return;
  for (const auto& [name, tensor] : *file) read_every_element(tensor);
  if (!file->unsupported().empty()) return;
  weft::save_safetensors("saved.safetensors", *file, file->metadata());
  const weft::Safetensors saved = weft::load_safetensors("saved.safetensors");
  require(saved.size() == file->size() && saved.metadata() == file->metadata(), "a saved file loads as it was");
  for (const auto& [name, tensor] : *file) require_same(saved.at(name), tensor);
}

void mutate(std::string& input, Random& random) { mutate_header(input, 0, 8, random); }
