#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <system_error>
#include <utility>

#include "weft/io/mapped_file.hpp"
#include "weft/io/raw_elements.hpp"
#include "weft/onnx/errors.hpp"
#include "weft/onnx/tensors.hpp"

namespace weft::detail::onnx {
namespace tensor_data {

/// By ONNX's number. Those that weft has are spelled as weft does.
inline constexpr std::string_view type_names[] = {
    "undefined", "float32",    "uint8",      "int8",         "uint16",         "int16",      "int32",
    "int64",     "string",     "bool",       "float16",      "float64",        "uint32",     "uint64",
    "complex64", "complex128", "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
    "uint4",     "int4",       "float4e2m1", "float8e8m0",   "uint2",          "int2"};

inline std::size_t byte_count(std::string_view key, std::string_view digits) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size()) {
    refuse("the external ", key, " ", in_quotes(digits), " is not a number of bytes");
  }
  return number;
}

inline bool lies_in(const std::filesystem::path& file, const std::filesystem::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

inline std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path real = std::filesystem::canonical(path, error);
  if (error) refuse("cannot open ", in_quotes(path.string()), ": ", error.message());
  return real;
}

}  // namespace tensor_data

std::string element_type_name(Index number) {
  using tensor_data::type_names;
  return number >= 0 && number < std::ssize(type_names) ? std::string(type_names[number]) : std::to_string(number);
}

DType element_type(Index number) {
  const std::string name = element_type_name(number);
  for (auto type = DType::boolean; type != DType::invalid; type = static_cast<DType>(static_cast<int>(type) + 1)) {
    if (to_string(type) == name) return type;
  }
  throw Unsupported("element type " + name);
}

Dims shape_from(const Integers& extents) {
  if (extents.size() > max_rank) throw Unsupported("a tensor of more than " + std::to_string(max_rank) + " axes");
  Dims shape;
  for (const Index extent : extents) shape.push_back(extent);
  return shape;
}

TensorStore::TensorStore(const std::filesystem::path& model) : path_(model), model_(map(model, "the model")) {}

TensorStore::Bytes TensorStore::map(const std::filesystem::path& path, std::string_view where) {
  MappedFile file = map_file(where, path);
  bytes_left_to_copy_ += file.contents.size();
  return {std::move(file.owner), file.contents};
}

std::filesystem::path TensorStore::resolve(std::string_view location) const {
  using namespace tensor_data;
  if (location.empty() || location.find('\0') != std::string_view::npos)
    refuse("its external data has no valid location");
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (!relative.has_root_path() && *relative.begin() != "..") {
    const std::filesystem::path folder = real_path(path_.has_parent_path() ? path_.parent_path() : ".");
    std::filesystem::path file = real_path(folder / relative);
    // In a Hugging Face cache the model and its data are both links into one folder of blobs.
    if (lies_in(file, folder) || file.parent_path() == real_path(path_).parent_path()) return file;
  }
  refuse("its external data ", in_quotes(location), " lies outside the model's folder");
}

TensorStore::Bytes TensorStore::external_bytes(const TensorMessage& tensor, std::size_t size) {
  std::string_view location;
  std::size_t offset = 0, length = size;
  for (const auto& [key, value] : tensor.external) {
    if (key == "location") {
      location = value;
    } else if (key == "offset") {
      offset = tensor_data::byte_count(key, value);
    } else if (key == "length") {
      length = tensor_data::byte_count(key, value);
    } else if (key != "checksum" && key != "basepath") {
      refuse("its external data has the unknown key ", in_quotes(key));
    }
  }
  const std::filesystem::path path = resolve(location);
  if (length == 0) return {};
  if (!files_.contains(path)) files_.emplace(path, map(path, in_quotes(location)));
  const Bytes& file = files_.at(path);
  if (offset > file.contents.size() || length > file.contents.size() - offset) {
    refuse(length, " bytes at offset ", offset, " run past the end of ", in_quotes(location), ", which has ",
           file.contents.size());
  }
  return {file.owner, file.contents.substr(offset, length)};
}

AnyConstant TensorStore::share_or_copy(const Bytes& bytes, DType type, const Dims& shape) {
  const std::string_view data = bytes.contents;
  if (reinterpret_cast<std::uintptr_t>(data.data()) % size_of(type) == 0 && type != DType::boolean) {
    // A buffer of its own gives each weight its own cache of packed forms.
    return AnyConstant(AnyElements(Buffer::keeping(bytes.owner), data.data(), type, shape));
  }
  const auto [place, is_new] = copies_.try_emplace({data.data(), data.size(), type});
  if (is_new) {
    if (data.size() > bytes_left_to_copy_) refuse("tensors overlap, and together claim more bytes than the files have");
    bytes_left_to_copy_ -= data.size();
    place->second = elements_from_raw(data, type, shape);
    release_pages(data);
  }
  return AnyConstant(AnyElements(place->second.buffer, place->second.data, type, shape));
}

AnyConstant TensorStore::read(const TensorMessage& tensor) {
  if (tensor.is_sparse_or_segmented) throw Unsupported("a sparse or segmented tensor");
  const DType type = element_type(tensor.element_type);
  const Dims shape = shape_from(tensor.shape);
  const std::size_t size = checked_bytes("AnyTensor", shape, size_of(type));
  const bool is_typed = !tensor.is_external && !tensor.raw;
  const std::string typed = is_typed ? typed_bytes(tensor, type) : std::string();
  const Bytes bytes =
      tensor.is_external ? external_bytes(tensor, size) : Bytes{model_.owner, tensor.raw.value_or(typed)};
  if (bytes.contents.size() != size) {
    refuse(type, " of shape ", shape, " needs ", size, " bytes, but the file gives ", bytes.contents.size());
  }
  if (is_typed || size == 0) return AnyConstant(elements_from_raw(bytes.contents, type, shape));
  return share_or_copy(bytes, type, shape);
}

}  // namespace weft::detail::onnx
