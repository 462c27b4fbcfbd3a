#include "weft/io/safetensors.hpp"

#include <doctest/doctest.h>

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "files.hpp"

namespace {

using namespace weft::test;
using weft::Dims;
using weft::DType;

/// A file whose header's length is `remainder` modulo 8.
std::string file_of(std::string header, const std::string& data = "", std::size_t remainder = 0) {
  while (header.size() % 8 != remainder) header += ' ';
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

std::string entry(const std::string& name, const std::string& type, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + type + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

/// What the safetensors package 0.8 saves for float32 w = [[1.5, -2]], int64 n = 7 and metadata {"k": "v"}.
std::string from_reference() {
  return file_of(R"({"__metadata__":{"k":"v"},"n":{"dtype":"I64","shape":[],"data_offsets":[0,8]},)"
                 R"("w":{"dtype":"F32","shape":[1,2],"data_offsets":[8,16]}})",
                 bytes_of<std::int64_t>({7}) + bytes_of({1.5F, -2.0F}));
}

weft::Safetensors load(const std::string& contents) { return weft::load_safetensors(Folder().file(contents)); }

void check_damaged(const std::string& contents, const std::string& cause) {
  const Folder folder;
  const std::string path = folder.file(contents);
  check_refused(path, cause, [&] { weft::load_safetensors(path); });
}

void check_entries(const std::string& entries, std::size_t data_size, const std::string& cause) {
  check_damaged(file_of("{" + entries + "}", std::string(data_size, '\0')), cause);
}

TEST_CASE("a file of the reference implementation's loads in place") {
  const Folder folder;
  const std::string path = folder.file(from_reference());
  const weft::Safetensors file = weft::load_safetensors(path);
  CHECK(file.size() == 2);
  CHECK(file.metadata() == std::map<std::string, std::string>{{"k", "v"}});
  CHECK(file.at("n").as<std::int64_t, 0>().item() == 7);
  CHECK(file.at("w").shape() == Dims{1, 2});
  CHECK(has_values(file.at("w"), {1.5F, -2.0F}));
  CHECK(file.at("w").bytes().data() == file.at("n").bytes().data() + 8);
  CHECK(file.contains("w"));
  CHECK_FALSE(file.contains("__metadata__"));
  check_refused(path, "\"bias\"", [&] { file.at("bias"); });

  std::string names;
  for (const auto& [name, tensor] : file) names += name + std::to_string(tensor.rank());
  CHECK(names == "n0w2");
}

TEST_CASE("saving writes the reference implementation's header and data") {
  const Folder folder;
  const weft::Tensor<float, 2> w = {{1.5, -2}};
  weft::save_safetensors(folder / "saved", {{"w", w}, {"n", load(from_reference()).at("n")}}, {{"k", "v"}});
  const std::string saved = contents_of(folder / "saved");
  const std::string expected = from_reference();
  const auto header = [](const std::string& file) { return nlohmann::json::parse(file.substr(8, file.size() - 24)); };
  CHECK(header(saved) == header(expected));
  CHECK(saved.ends_with(expected.substr(expected.size() - 16)));
  CHECK(saved.size() % 8 == 0);
}

TEST_CASE("every type keeps its name") {
  const std::pair<const char*, DType> types[] = {
      {"BOOL", DType::boolean}, {"I8", DType::int8},     {"I16", DType::int16},     {"I32", DType::int32},
      {"I64", DType::int64},    {"U8", DType::uint8},    {"U16", DType::uint16},    {"U32", DType::uint32},
      {"U64", DType::uint64},   {"F16", DType::float16}, {"BF16", DType::bfloat16}, {"F32", DType::float32},
      {"F64", DType::float64}};
  const Folder folder;
  for (const auto& [name, type] : types) {
    const std::string data(weft::size_of(type), '\1');
    const auto file =
        load(file_of("{" + entry("x", name, "[1]", "[0," + std::to_string(data.size()) + "]") + "}", data));
    CHECK(file.at("x").dtype() == type);
    weft::save_safetensors(folder / "saved", file);
    CHECK(weft::load_safetensors(folder / "saved").at("x").dtype() == type);
  }
}

TEST_CASE("entries come from braces, maps and vectors") {
  const Folder folder;
  const std::string path = folder / "saved";
  const weft::Tensor<int, 2> x = {{1, 2}, {3, 4}};
  const auto saved = [&](const char* name) { return weft::load_safetensors(path).at(name); };

  weft::save_safetensors(path, {{"\"é\"\n", weft::transpose(x)}, {"lazy", x + 1}, {"none", weft::AnyTensor()}});
  CHECK(has_values(saved("\"é\"\n"), {1, 3, 2, 4}));
  CHECK(has_values(saved("lazy"), {2, 3, 4, 5}));
  CHECK(saved("none").shape() == Dims{0});

  weft::save_safetensors(path, std::map<std::string, weft::AnyTensor>{{"map", x}});
  CHECK(has_values(saved("map"), {1, 2, 3, 4}));
  weft::save_safetensors(path, std::vector<std::pair<std::string, weft::Tensor<int, 2>>>{{"pair", x}});
  CHECK(has_values(saved("pair"), {1, 2, 3, 4}));

  std::vector<weft::NamedTensor> entries;
  entries.emplace_back("heap", weft::Tensor<int, 1>{5, 6});
  entries.emplace_back("small", weft::Shaped<int, 2>{7, 8});
  weft::save_safetensors(path, entries);
  CHECK(has_values(saved("heap"), {5, 6}));
  CHECK(has_values(saved("small"), {7, 8}));

  weft::save_safetensors(path, {});
  CHECK(weft::load_safetensors(path).size() == 0);
}

TEST_CASE("names that the format forbids are refused") {
  const Folder folder;
  const std::string path = folder.file("old");
  const weft::AnyTensor x;
  check_refused(path, "twice", [&] { weft::save_safetensors(path, {{"x", x}, {"x", x}}); });
  check_refused(path, "reserved", [&] { weft::save_safetensors(path, {{"__metadata__", x}}); });
  check_refused(path, "UTF-8", [&] { weft::save_safetensors(path, {{"\xff", x}}); });
  check_refused(path, "UTF-8", [&] { weft::save_safetensors(path, {{"x", x}}, {{"k", "\xc3"}}); });
  CHECK(contents_of(path) == "old");
}

TEST_CASE("a Constant outlives its file, even one that is saved over") {
  const Folder folder;
  const std::string path = folder.file(from_reference());
  const auto w = weft::load_safetensors(path).at("w").as<float, 2>();
  weft::save_safetensors(path, {{"copy", w}});
  CHECK(has_values(weft::load_safetensors(path).at("copy"), {1.5F, -2.0F}));
  weft::save_safetensors(path, {});
  CHECK(w(0, 1) == -2);
  CHECK(w.buffer().cache() != nullptr);
}

TEST_CASE("data at any alignment") {
  for (std::size_t remainder = 0; remainder < 8; ++remainder) {
    const auto x =
        load(file_of("{" + entry("x", "F32", "[2]", "[0,8]") + "}", bytes_of({1.5F, -2.0F}), remainder)).at("x");
    CHECK(reinterpret_cast<std::uintptr_t>(x.data<float>()) % alignof(float) == 0);
    CHECK(has_values(x, {1.5F, -2.0F}));
  }
}

TEST_CASE("any bool byte but 0 is true") {
  const auto x =
      load(file_of("{" + entry("x", "BOOL", "[4]", "[0,4]") + "}", bytes_of<std::uint8_t>({0, 1, 2, 255}))).at("x");
  CHECK(std::string(reinterpret_cast<const char*>(x.bytes().data()), 4) == bytes_of<char>({0, 1, 1, 1}));
}

TEST_CASE("unsupported entries leave the others readable") {
  const Folder folder;
  const std::string path = folder.file(file_of("{" + entry("f8", "F8_E4M3", "[2]", "[0,2]") + "," +
                                                   entry("deep", "U8", "[1,1,1,1,1,1,1,1,2]", "[2,4]") + "," +
                                                   entry("x", "I32", "[1]", "[4,8]") + "}",
                                               bytes_of({0, 42})));
  const weft::Safetensors file = weft::load_safetensors(path);
  CHECK(has_values(file.at("x"), {42}));
  CHECK(file.size() == 1);
  CHECK(file.unsupported().size() == 2);
  CHECK(file.contains("f8"));
  check_refused(path, "\"f8\" has type F8_E4M3", [&] { file.at("f8"); });
  check_refused(path, "\"deep\" has rank 9", [&] { file.at("deep"); });
  check_refused(path, "would be lost", [&] { weft::save_safetensors(path, file); });
}

TEST_CASE("entries in any order, empty ones, unknown fields and null metadata") {
  const auto file = load(file_of(
      R"({"__metadata__":null,"b":{"note":{"shape":[-1,"x"]},"data_offsets":[4,8],"shape":[1],"dtype":"I32"},)" +
          entry("a", "I32", "[]", "[0,4]") + "," + entry("empty", "F64", "[3,0]", "[4,4]") + "}",
      bytes_of({1, 2})));
  CHECK(has_values(file.at("a"), {1}));
  CHECK(has_values(file.at("b"), {2}));
  CHECK(file.at("empty").shape() == Dims{3, 0});
}

TEST_CASE("a file cut at any length is refused") {
  const std::string whole = from_reference();
  check_damaged("", "empty");
  for (std::size_t length = 1; length < whole.size(); ++length) check_damaged(whole.substr(0, length), "truncated");
  for (std::size_t length = 0; length < whole.rfind('}') - 8; ++length) {
    check_damaged(file_of(whole.substr(8, length)), "not valid JSON");
  }
}

TEST_CASE("offsets must match the shapes and cover the data") {
  const std::string first = entry("a", "U8", "[4]", "[0,4]");
  check_entries(entry("w", "F32", "[64,64]", "[0,16]"), 16, "\"w\": F32 of shape [64, 64] needs 16384 bytes");
  check_entries(entry("w", "F32", "[4294967296,4294967296]", "[0,0]"), 0, "too large");
  check_entries(entry("w", "U8", "[1000000000000]", "[0,1000000000000]"), 4, "truncated: entry \"w\"");
  check_entries(first + "," + entry("b", "F8_E5M2", "[4]", "[4,0]"), 4, "end before they begin");
  check_entries(first + "," + entry("b", "U8", "[4]", "[2,6]"), 6, "\"b\" overlaps");
  check_entries(first + "," + entry("b", "U8", "[4]", "[5,9]"), 9, "\"b\" follows a hole");
  check_entries(first, 5, "the data ends at 5");
}

TEST_CASE("damaged headers") {
  const std::string empty = entry("w", "U8", "[0]", "[0,0]");
  check_damaged("version https://git-lfs.github.com/spec/v1\n", "not a safetensors file");
  check_damaged(bytes_of<std::uint64_t>({100'000'001}), "the limit is 100000000");
  check_damaged(file_of("[]"), "the header is not a JSON object");
  check_damaged(file_of("{}x"), "not valid JSON");
  check_damaged(file_of({'{', '}', '\0', 'x'}), "not valid JSON");
  check_entries(entry("\xff", "U8", "[0]", "[0,0]"), 0, "not valid JSON");
  check_entries(empty + "," + empty, 0, "\"w\" occurs twice");
  check_entries(R"("w":{"shape":[],"shape":[]})", 0, "has \"shape\" twice");
  check_entries(R"("w":3)", 0, "\"w\" is not a JSON object");
  check_entries(R"("w":{"dtype":"U8","shape":[0]})", 0, "has no data_offsets");
  check_entries(R"("w":{"dtype":["U8"]})", 0, "dtype that is not a string");
  check_entries(R"("w":{"note":)" + std::string(100'000, '['), 0, "deeper than 64");
  check_entries(R"("__metadata__":{"epoch":3})", 0, "\"epoch\" that is not a string");
  check_entries(entry("w", "U8", "[0]", "[0,0,0]"), 0, "two data_offsets");
  for (const char* shape : {"[-1]", "[1.5]", "[[1]]", "[\"1\"]", "1", "null", "{}", "[9223372036854775808]"}) {
    check_entries(entry("w", "U8", shape, "[0,1]"), 1, "as its shape");
  }
}

}  // namespace
