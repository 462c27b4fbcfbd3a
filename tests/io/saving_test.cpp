#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <string>

#include "hardship.hpp"
#include "weft/io/npy.hpp"
#include "weft/io/npz.hpp"
#include "weft/io/safetensors.hpp"

// What every format promises of a save.

namespace {

namespace fs = std::filesystem;
using namespace weft::test;
using weft::AnyConstant;

struct Format {
  void (*save)(const std::string& path, const AnyConstant& x);
  AnyConstant (*load)(const std::string& path);
};

AnyConstant from_npz(const std::string& path) { return AnyConstant(weft::load_npz(path).at("x").elements()); }

const Format formats[] = {{[](const std::string& path, const AnyConstant& x) { weft::save_npy(path, x); },
                           [](const std::string& path) { return AnyConstant(weft::load_npy(path).elements()); }},
                          {[](const std::string& path, const AnyConstant& x) {
                             weft::save_npz(path, {{"x", x}});
                           },
                           from_npz},
                          {[](const std::string& path, const AnyConstant& x) {
                             weft::save_npz(path, {{"x", x}}, {true});
                           },
                           from_npz},
                          {[](const std::string& path, const AnyConstant& x) {
                             weft::save_safetensors(path, {{"x", x}});
                           },
                           [](const std::string& path) { return weft::load_safetensors(path).at("x"); }}};

constexpr int count = 5000;

AnyConstant counting_from(int first) {
  auto x = weft::empty<int>({count});
  std::iota(x.begin(), x.end(), first);
  return AnyConstant(x);
}

bool counts_from(const AnyConstant& x, int first) {
  return x.size() == count && std::all_of(x.data<int>(), x.data<int>() + count, [&](int at) { return at == first++; });
}

TEST_CASE("a save that fails or is killed leaves the earlier file, or none, and nothing else") {
  for (const Format& format : formats) {
    const Folder folder;
    const AnyConstant next = counting_from(7);
    format.save(folder / "old", next);
    const std::size_t size = fs::file_size(folder / "old");
    format.save(folder / "old", counting_from(0));
    for (const char* name : {"old", "new"}) {
      check_interrupted_saves(folder, size, [&] { format.save(folder / name, next); });
    }
  }
}

TEST_CASE("a mapped file may be saved over, even with its own values, through a link") {
  for (const Format& format : formats) {
    const Folder folder;
    const std::string path = folder / "file", link = folder / "link";
    weft::save_safetensors(path, {{"x", counting_from(0)}});
    fs::permissions(path, fs::perms{0640});
    fs::create_symlink("file", link);
    const AnyConstant mapped = weft::load_safetensors(path).at("x");
    format.save(link, mapped);
    CHECK(counts_from(format.load(path), 0));
    format.save(link, counting_from(7));
    CHECK(counts_from(format.load(path), 7));
    CHECK(counts_from(mapped, 0));
    CHECK(fs::is_symlink(link));
    CHECK(fs::status(path).permissions() == fs::perms{0640});
  }
}

TEST_CASE("an open npz file keeps its arrays when it is saved over") {
  const Folder folder;
  weft::save_npz(folder / "file", {{"x", counting_from(0)}});
  const weft::Npz open = weft::load_npz(folder / "file");
  weft::save_npz(folder / "file", {{"y", counting_from(7)}}, {true});
  CHECK(counts_from(AnyConstant(open.at("x").elements()), 0));
}

}  // namespace
