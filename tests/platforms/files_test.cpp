#include <cstdint>
#include <filesystem>
#include <iterator>
#include <weft/io/npy.hpp>
#include <weft/io/safetensors.hpp>

#include "support/expect.hpp"

namespace {

using namespace expect;

std::filesystem::path empty_folder() {
  std::filesystem::path folder = u8"\u6570\u636e";  // in no Western code page
  std::filesystem::remove_all(folder);
  std::filesystem::create_directory(folder);
  return folder;
}

auto file_count(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_CASE("a saved file replaces the last, and keeps every byte") {
  const auto path = empty_folder() / "bytes.npy";
  const auto bytes = counting_up<std::uint8_t>({256});  // with those that end a line or a file of text
  weft::save_npy(path, counting_up({1000}));
  weft::save_npy(path, bytes);
  CHECK(std::filesystem::file_size(path) == 128 + 256);
  CHECK(values_of(weft::load_npy(path).as<std::uint8_t, 1>()) == values_of(bytes));
  CHECK(file_count(path.parent_path()) == 1);
}

TEST_CASE("a mapping keeps its values when its file is saved over") {
  const auto path = empty_folder() / "weights.safetensors";
  const auto load = [&] { return weft::load_safetensors(path).at("w").as<float, 1>(); };
  weft::save_safetensors(path, {{"w", counting_up({3})}});
  const auto mapped = load();
#ifdef _WIN32
  CHECK_FAILS("cannot replace", weft::save_safetensors(path, {{"w", counting_up({2})}}));
  CHECK(values_of(load()) == row({0, 1, 2}));
#else
  weft::save_safetensors(path, {{"w", counting_up({2})}});
  CHECK(values_of(load()) == row({0, 1}));
#endif
  CHECK(values_of(mapped) == row({0, 1, 2}));
  CHECK(file_count(path.parent_path()) == 1);
}

#ifdef __cpp_exceptions
TEST_CASE("an error names the file and the cause") {
  const auto folder = empty_folder();
  CHECK_FAILS("missing.npy: cannot open", weft::load_npy(folder / "missing.npy"));
  CHECK_FAILS("not a regular file", weft::save_npy(folder, counting_up({1})));
  CHECK_FAILS("cannot create", weft::save_npy(folder / "missing" / "x.npy", counting_up({1})));
}
#endif

}  // namespace
