#include "weft/io/npy.hpp"

#include <doctest/doctest.h>

#include <cstdint>
#include <string>

#include "files.hpp"

namespace {

using namespace weft::test;
using weft::Dims;
using weft::DType;

std::string npy(const std::string& header, const std::string& data = "", char version = 1) {
  const std::string length = bytes_of({static_cast<std::uint32_t>(header.size())}).substr(0, version == 1 ? 2 : 4);
  return std::string("\x93NUMPY") + version + '\0' + length + header + data;
}

std::string header(const std::string& descr, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
}

/// What NumPy 2.5 saves for np.array([[1, 2, 3], [4, 5, 6]], "int16").
std::string from_numpy() {
  return npy(header("<i2", "(2, 3)") + std::string(58, ' ') + "\n", bytes_of<std::int16_t>({1, 2, 3, 4, 5, 6}));
}

weft::AnyTensor load(const std::string& contents) { return weft::load_npy(Folder().file(contents)); }

void check_damaged(const std::string& contents, const std::string& cause) {
  const Folder folder;
  const std::string path = folder.file(contents);
  check_refused(path, cause, [&] { weft::load_npy(path); });
}

TEST_CASE("a file of NumPy's loads, and saving gives the same bytes") {
  const weft::AnyTensor loaded = load(from_numpy());
  CHECK(loaded.shape() == Dims{2, 3});
  CHECK(has_values<std::int16_t>(loaded, {1, 2, 3, 4, 5, 6}));

  const Folder folder;
  const weft::Tensor<std::int16_t, 2> columns = {{1, 4}, {2, 5}, {3, 6}};
  weft::save_npy(folder / "any", loaded);
  weft::save_npy(folder / "slice", weft::transpose(columns));
  weft::save_npy(folder / "lazy", weft::transpose(columns) * 1);
  for (const char* name : {"any", "slice", "lazy"}) CHECK(contents_of(folder / name) == from_numpy());
}

TEST_CASE("every type keeps its NumPy name") {
  const std::pair<const char*, DType> types[] = {
      {"|b1", DType::boolean}, {"|i1", DType::int8},    {"<i2", DType::int16},   {"<i4", DType::int32},
      {"<i8", DType::int64},   {"|u1", DType::uint8},   {"<u2", DType::uint16},  {"<u4", DType::uint32},
      {"<u8", DType::uint64},  {"<f2", DType::float16}, {"<f4", DType::float32}, {"<f8", DType::float64}};
  const Folder folder;
  for (const auto& [descr, type] : types) {
    const std::string data(3 * weft::size_of(type), '\1');
    const weft::AnyTensor loaded = load(npy(header(descr, "(3,)"), data));
    CHECK(loaded.dtype() == type);
    weft::save_npy(folder / "saved", loaded);
    CHECK(contents_of(folder / "saved") == npy(header(descr, "(3,)") + std::string(60, ' ') + "\n", data));
  }
  check_refused(folder / "brain", "npy has no bfloat16",
                [&] { weft::save_npy(folder / "brain", weft::Tensor<weft::bfloat16, 1>()); });
  CHECK(folder.file_count() == 1);
}

TEST_CASE("versions, Python 2 and other writers' spellings") {
  const std::string data = bytes_of({1.5F, -2.0F});
  for (const std::string& contents :
       {npy(header("<f4", "(2, 1)"), data, 2), npy(header("<f4", "(2, 1)"), data, 3),
        npy(header("=f4", "(2L, 1L)"), data), npy(R"({"shape":(2,1,),u'descr':u'f4',"fortran_order":False})", data),
        npy(header("<f4", "(2, 1)"), data + from_numpy())}) {
    const weft::AnyTensor loaded = load(contents);
    CHECK(loaded.shape() == Dims{2, 1});
    CHECK(has_values(loaded, {1.5F, -2.0F}));
  }
}

TEST_CASE("big-endian elements") {
  const std::string data = "\1\2\3\4\5\6\7\x08";
  CHECK(has_values<std::uint16_t>(load(npy(header(">u2", "(4,)"), data)), {0x0102, 0x0304, 0x0506, 0x0708}));
  CHECK(has_values<std::int32_t>(load(npy(header(">i4", "(2,)"), data)), {0x01020304, 0x05060708}));
  CHECK(has_values<std::int64_t>(load(npy(header(">i8", "(1,)"), data)), {0x0102030405060708}));
}

TEST_CASE("Fortran order") {
  const weft::AnyTensor matrix = load(npy(header("<i4", "(2, 3)", "True"), bytes_of({1, 4, 2, 5, 3, 6})));
  CHECK(matrix.shape() == Dims{2, 3});
  CHECK(has_values(matrix, {1, 2, 3, 4, 5, 6}));
  const std::string cube = bytes_of<std::int8_t>({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
  CHECK(has_values<std::int8_t>(load(npy(header("|i1", "(2, 3, 2)", "True"), cube)),
                                {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
}

TEST_CASE("rank 0 and empty arrays") {
  const Folder folder;
  for (const char* fortran : {"False", "True"}) {
    weft::save_npy(folder / "scalar", load(npy(header("<f8", "()", fortran), bytes_of({2.5}))));
    CHECK(weft::load_npy(folder / "scalar").as<double, 0>().item() == 2.5);
    weft::save_npy(folder / "empty", load(npy(header(">f4", "(3, 0)", fortran))));
    CHECK(weft::load_npy(folder / "empty").shape() == Dims{3, 0});
  }
}

TEST_CASE("any bool byte but 0 is true") {
  const weft::AnyTensor loaded = load(npy(header("|b1", "(4,)"), bytes_of<std::uint8_t>({0, 1, 2, 255})));
  CHECK(std::string(reinterpret_cast<const char*>(loaded.bytes().data()), 4) == bytes_of<char>({0, 1, 1, 1}));
}

TEST_CASE("types that weft lacks are refused by name") {
  check_damaged(npy(header("|O", "(1,)")), "object arrays");
  check_damaged(npy(header("<c8", "(1,)")), "complex arrays");
  check_damaged(npy(header("<U3", "(1,)")), "string arrays");
  check_damaged(npy(header("<M8[ns]", "(1,)")), "date and time arrays");
  check_damaged(npy(header("<f16", "(1,)")), "long double arrays");
  check_damaged(npy(header("<", "(1,)")), "arrays of this type");
  check_damaged(npy("{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (1,), }"), "structured arrays");
}

TEST_CASE("a file cut at any length is refused") {
  const std::string whole = from_numpy();
  check_damaged("", "empty");
  for (std::size_t length = 1; length < whole.size(); ++length) check_damaged(whole.substr(0, length), "truncated");
  const std::string text = header("<f4", "(0, 3)");
  for (std::size_t length = 0; length < text.size(); ++length) check_damaged(npy(text.substr(0, length)), "header");
}

TEST_CASE("damaged files") {
  check_damaged("1,2,3\n", "not an npy file");
  check_damaged("PK\3\4", "npz");
  check_damaged(npy(header("<f4", "(0,)"), "", 4), "version 4.0");
  check_damaged(npy(std::string((1U << 20U) + 1, ' '), "", 2), "the limit is 1048576");
  check_damaged(npy(header("<f4", "(1000000, 1000000)")), "needs 4000000000000 bytes");
  check_damaged(npy(header("<f4", "(4294967296, 4294967296)")), "too large");
  check_damaged(npy(header("<f4", "(99999999999999999999,)")), "expected an extent");
  check_damaged(npy(header("<f4", "(-1,)")), "expected an extent");
  check_damaged(npy(header("<f4", std::string(5000, '('))), "expected an extent");
  check_damaged(npy(header("<f4", "(1,1,1,1,1,1,1,1,1)"), "1234"), "limit of 8");
  check_damaged(npy(header("<f4", "(0,)", "1")), "True or False");
  check_damaged(npy(header("<f4", "(0,), 'shape': (0,)")), "repeated key 'shape'");
  check_damaged(npy(header("<f4", "(0,)") + "x"), "nothing more");
  check_damaged(npy("{'descr': '<f4', 'fortran_order': False}"), "no 'shape'");
}

TEST_CASE("paths that are not files") {
  const Folder folder;
  check_refused(folder / "missing", "cannot open", [&] { weft::load_npy(folder / "missing"); });
  check_refused(folder / "", "not a regular file", [&] { weft::load_npy(folder / ""); });
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  check_refused(folder / "pipe", "not a regular file", [&] { weft::load_npy(folder / "pipe"); });
}

}  // namespace
