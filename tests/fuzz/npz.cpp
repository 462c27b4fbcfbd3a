#include <weft/io/npz.hpp>

#include "loaded.hpp"

void fuzz(std::string_view input) {
  const auto file = unless_refused([&] { return weft::load_npz(written("input.npz", input)); });
  if (!file) return;
  std::map<std::string, weft::AnyTensor> arrays;
  for (const std::string& name : file->names()) {
    auto array = unless_refused([&] { return file->at(name); });
    if (array) read_every_element(arrays.emplace(name, std::move(*array)).first->second);
  }
  // Not every name that loads can be saved.
  if (arrays.empty() || !unless_refused([&] { return weft::save_npz("saved.npz", arrays), true; })) return;
  const weft::Npz saved = weft::load_npz("saved.npz");
  for (const auto& [name, array] : arrays) require_same(saved.at(name), array);
}

void mutate(std::string& input, Random& random) { mutate_binary(input, random); }
