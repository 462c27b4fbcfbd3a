#include <weft/io/npy.hpp>

#include "loaded.hpp"

void fuzz(std::string_view input) {
  const auto array = unless_refused([&] { return weft::load_npy(written("input.npy", input)); });
  if (!array) return;
  read_every_element(*array);
  weft::save_npy("saved.npy", *array);
  require_same(weft::load_npy("saved.npy"), *array);
}

void mutate(std::string& input, Random& random) {
  mutate_header(input, 8, input.size() > 6 && input[6] == 1 ? 2 : 4, random);
}
