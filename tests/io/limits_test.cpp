#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "hardship.hpp"
#include "weft/io/npy.hpp"
#include "weft/io/npz.hpp"
#include "weft/io/safetensors.hpp"

// Files past the limits of docs/files.md.

namespace {

using namespace weft::test;
using std::uint16_t;
using std::uint32_t;

std::string npy_of(const std::string& descr, const std::string& shape) {
  const std::string text = "{'descr':'" + descr + "','fortran_order':False,'shape':(" + shape + ")}";
  return "\x93NUMPY" + bytes_of<char>({2, 0}) + bytes_of({static_cast<uint32_t>(text.size())}) + text;
}

/// `head` and 258 zeros for each two bits of `pairs` bytes, as deflate writes them. It never ends.
std::string deflated_zeros(const std::string& head, std::size_t pairs) {
  const auto length = static_cast<uint16_t>(head.size() + 1);
  const std::string stored = '\0' + bytes_of<uint16_t>({length, static_cast<uint16_t>(~length)}) + head + '\0';
  // A block whose only codes, of one bit each, are its end, the longest match and the shortest distance.
  const std::string codes = bytes_of<std::uint8_t>({0xEC, 0xC0, 0x81, 0, 0, 0, 0, 0, 0x90, 0xFF, 0x6B, 0x23, 0x54});
  return stored + codes + std::string(pairs, '\x55');
}

/// One member "a.npy", which the directory lists `count` times.
std::string zip_of(const std::string& deflated, uint32_t unpacked, uint32_t count = 1, std::size_t padding = 0) {
  const std::string fields = bytes_of<uint16_t>({45, 0, 8, 0, 33}) +
                             bytes_of<uint32_t>({0, static_cast<uint32_t>(deflated.size()), unpacked, 5});
  const std::string member = "PK\3\4" + fields + "a.npy" + deflated + std::string(padding, ' ');
  const std::string directory = repeated("PK\1\2--" + fields + std::string(14, '\0') + "a.npy", count);
  const std::string end64 = "PK\6\6" + bytes_of<uint32_t>({44, 0, 45 << 16, 0, 0}) +
                            bytes_of<std::uint64_t>({count, count, directory.size(), member.size()});
  const std::string locator =
      "PK\6\7" + bytes_of<uint32_t>({0, static_cast<uint32_t>(member.size() + directory.size()), 0, 1});
  return member + directory + end64 + locator + "PK\5\6" + bytes_of<uint32_t>({0, ~0U, ~0U, ~0U}) +
         bytes_of<uint16_t>({0});
}

TEST_CASE("npy") {
  const auto load = [](const std::string& path) { weft::load_npy(path); };
  check_refused_cheaply(npy_of("<f4", "1000000,1000000"), "needs 4000000000000 bytes", load);
  check_refused_cheaply(npy_of("<f4", repeated("4294967296,", 8)), "too large", load);
  check_refused_cheaply(npy_of("<f4", repeated("1,", 500'000)), "rank is over the limit of 8", load);
  check_refused_cheaply(npy_of("<f4", repeated("(", 1'000'000)), "expected an extent", load);
  check_refused_cheaply(npy_of("<f4", repeated(" ", 1U << 20U)), "the limit is 1048576", load);
}

TEST_CASE("npz") {
  const auto load = [](const std::string& path) { weft::load_npz(path).at("a"); };
  const auto bomb = [](const std::string& descr, const std::string& shape, uint32_t bytes) {
    const std::string head = npy_of(descr, shape);
    return zip_of(deflated_zeros(head, bytes / 1032 + 1), static_cast<uint32_t>(head.size()) + bytes);
  };
  check_refused_cheaply(bomb("|u1", "4000000000,", 4'000'000'000), "the limit is 1073741824", load);
  check_refused_cheaply(bomb("|O", "1000000000,", 1'000'000'000), "object arrays", load);
  check_refused_cheaply(bomb("<f4", "1000000000,", 1'000'000'000), "needs 4000000000 bytes", load);
  const std::string noise = deflated_zeros(npy_of("|u1", "500000000,"), 0) + repeated("\xFF", 1'000'000);
  check_refused_cheaply(zip_of(noise, 1'000'000'000), "damaged", load);
  check_refused_cheaply(zip_of("none", 1, 1'000'000), "1000000 members, and the limit is 250000", load);
  check_refused_cheaply(zip_of("none", 1, 2, 1000), "overlap", load);
}

TEST_CASE("the limit on an unpacked array can be moved, and spares one that packs as data does") {
  const Folder folder;
  auto counts = weft::empty<int>({50'000}), zeros = weft::empty<int>({50'000});
  std::iota(counts.begin(), counts.end(), 0);
  std::fill(zeros.begin(), zeros.end(), 0);
  const std::string path = folder / "file";
  weft::save_npz(path, {{"counts", counts}, {"zeros", zeros}}, {.compressed = true});
  const weft::Npz file = weft::load_npz(path, {.most_inflated_bytes = 100'000});
  CHECK(file.at("counts").size() == 50'000);
  check_refused(path, "the limit is 100000", [&] { file.at("zeros"); });
  CHECK(weft::load_npz(path).at("zeros").size() == 50'000);
}

TEST_CASE("safetensors") {
  const auto check = [](const std::string& header, const std::string& cause) {
    check_refused_cheaply(bytes_of<std::uint64_t>({header.size()}) + header, cause,
                          [](const std::string& path) { weft::load_safetensors(path); });
  };
  std::string tiny = "{", texts = R"({"__metadata__":{)";
  for (int number = 0; number < 1'000'000; ++number) {
    const std::string name = '"' + std::to_string(number);
    tiny.append(name).append(R"(":{"dtype":"U8","shape":[0],"data_offsets":[0,0]},)");
    texts.append(name).append(R"(":"",)");
  }
  check(tiny, "more than 250000 items");
  check(texts, "more than 250000 items");
  check(R"({"x":{"other":)" + repeated("[", 10'000'000), "nests deeper than 64");
  check(R"({"x":{"dtype":"F32","shape":[1000000,1000000],"data_offsets":[0,4000000000000]}})", "truncated");
  check(repeated(" ", 100'000'001), "the limit is 100000000");
}

TEST_CASE("brackets and commas in a string count for nothing") {
  const Folder folder;
  const std::string text = repeated(R"(\"[{,)", 300'000) + '\\';
  weft::save_safetensors(folder / "file", std::vector<weft::NamedTensor>{}, {{"a", text}, {"b", "[[["}});
  CHECK(weft::load_safetensors(folder / "file").metadata().at("a") == text);
}

TEST_CASE("what could not be loaded is not saved") {
  const Folder folder;
  const std::string path = folder.file("old");
  std::vector<weft::NamedTensor> many(250'001, {"", weft::Tensor<float, 1>()});
  for (std::size_t place = 0; place < many.size(); ++place) many[place].name = std::to_string(place);
  check_refused(path, "the limit is 250000", [&] { weft::save_npz(path, many); });
  check_refused(path, "more than 250000 items", [&] { weft::save_safetensors(path, many); });
  CHECK(contents_of(path) == "old");
}

}  // namespace
