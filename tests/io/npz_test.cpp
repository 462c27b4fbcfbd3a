#include "weft/io/npz.hpp"

#include <doctest/doctest.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "files.hpp"

namespace {

using namespace weft::test;
using weft::AnyTensor;

// numpy.savez and numpy.savez_compressed wrote these.
const std::string samples = std::filesystem::path(__FILE__).parent_path() / "samples/";

TEST_CASE("NumPy's archives load by name") {
  for (const char* sample : {"stored.npz", "deflated.npz"}) {
    const std::string path = samples + sample;
    const weft::Npz file = weft::load_npz(path);
    CHECK(file.names() == std::vector<std::string>{"a", "b", "fortran", "scalar", "words", "zeros"});
    CHECK(has_values<std::int64_t>(file.at("b"), {7, 8}));
    CHECK(has_values<float>(file.at("a"), {1, 2, 3}));
    CHECK(has_values<std::int16_t>(file.at("fortran"), {1, 2, 3, 4, 5, 6}));
    CHECK(file.at("scalar").as<double, 0>().item() == 2.5);
    CHECK(file.at("zeros").size() == 200);
    CHECK(!file.contains("a.npy"));
    check_refused(path, R"(array "words": string arrays)", [&] { file.at("words"); });
    check_refused(path, R"(no array is named "c")", [&] { file.at("c"); });
  }
}

TEST_CASE("saved arrays load again, under any name that NumPy allows") {
  const Folder folder;
  const std::string path = folder / "arrays";
  const weft::Tensor<float, 2> x = {{1, 2}, {3, 4}};
  const weft::Tensor<bool, 1> none;
  auto many = weft::empty<int>({100'000});
  std::iota(many.begin(), many.end(), 0);
  const std::string long_name(1000, 'n');
  for (const bool compressed : {false, true}) {
    weft::save_npz(path, {{"/fc/Gemm:0", x}, {"", none}, {long_name, many}, {"/caf\xC3\xA9\\", x}}, {compressed});
    const weft::Npz file = weft::load_npz(path);
    CHECK(file.names() == std::vector<std::string>{"/fc/Gemm:0", "", long_name, "/caf\xC3\xA9\\"});
    CHECK(has_values<float>(file.at("/fc/Gemm:0"), {1, 2, 3, 4}));
    CHECK(file.at("").dtype() == weft::DType::boolean);
    CHECK(std::memcmp(file.at(long_name).data<int>(), many.data(), 400'000) == 0);
    CHECK((contents_of(path).size() < 400'000) == compressed);
  }
  weft::save_npz(path, std::map<std::string, AnyTensor>{});
  CHECK(weft::load_npz(path).size() == 0);
}

TEST_CASE("a refused save leaves the old file") {
  const Folder folder;
  const std::string path = folder.file("old");
  const weft::Tensor<float, 1> x = {1};
  const weft::Tensor<weft::bfloat16, 1> brain;
  check_refused(path, "occurs twice", [&] { weft::save_npz(path, {{"x", x}, {"x", x}}); });
  check_refused(path, "not UTF-8", [&] { weft::save_npz(path, {{"\xFF", x}}); });
  check_refused(path, "over 65531 bytes", [&] { weft::save_npz(path, {{std::string(65532, 'n'), x}}); });
  check_refused(path, R"(array "y": npy has no bfloat16)", [&] { weft::save_npz(path, {{"x", x}, {"y", brain}}); });
  CHECK(contents_of(path) == "old");
  CHECK(folder.file_count() == 1);
}

TEST_CASE("a damaged archive is refused with its cause") {
  const Folder folder;
  const auto check = [&](const std::string& bytes, const std::string& cause) {
    const std::string path = folder.file(bytes);
    check_refused(path, cause, [&] { weft::load_npz(path).at("a"); });
  };
  const auto with_field = [](std::string bytes, std::size_t offset, const std::string& value) {
    return bytes.replace(bytes.find("PK\1\2") + offset, value.size(), value);
  };
  const std::string stored = contents_of(samples + "stored.npz");
  const std::string deflated = contents_of(samples + "deflated.npz");
  check("plain text, long enough to be a zip archive", "not a zip archive");
  check("\x93NUMPY", "an npy file");
  check(stored.substr(0, stored.size() / 2), "truncated");
  check(with_field(stored, 16, "crc!"), "CRC");
  check(with_field(stored, 8, "\1"), "encrypted");
  check(with_field(stored, 10, "\x0C"), "compression method 12");
  check(with_field(stored, 46, "b"), R"("b" occurs twice)");
  check(with_field(stored, 20, bytes_of<std::uint32_t>({1200, 1200})), "overlap");
  check(with_field(deflated, 24, bytes_of<std::uint32_t>({4'000'000'000})), "cannot unpack to 4000000000");
  check(with_field(deflated, 24, bytes_of<std::uint32_t>({50'000})), "damaged");
}

TEST_CASE("no change to one byte gives other values") {
  const Folder folder;
  const std::string good = contents_of(samples + "deflated.npz");
  for (std::size_t at = 0; at < good.size(); ++at) {
    std::string bytes = good;
    bytes[at] = static_cast<char>(~bytes[at]);
    try {
      const AnyTensor b = weft::load_npz(folder.file(bytes)).at("b");
      CHECK(has_values<std::int64_t>(b, {7, 8}));
    } catch (const weft::Error&) {  // as good
    }
  }
}

}  // namespace
