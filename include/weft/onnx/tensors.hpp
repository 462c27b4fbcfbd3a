#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "weft/onnx/model.hpp"
#include "weft/tensor/any_tensor.hpp"

namespace weft::detail::onnx {

/// The name of one of ONNX's element types, by its number.
std::string element_type_name(Index number);
/// Weft's type for one of ONNX's numbers. Throws Unsupported if there is none.
DType element_type(Index number);

/// Throws Unsupported if there are too many axes.
Dims shape_from(const Integers& extents);

/// Maps a model and the files of its external data, and makes constants of their tensors.
class TensorStore {
 public:
  explicit TensorStore(const std::filesystem::path& model);

  std::string_view model_bytes() const { return model_.contents; }
  /// Allocates only after it has found the data.
  AnyConstant read(const TensorMessage& tensor);

 private:
  struct Bytes {
    Buffer owner;
    std::string_view contents;
  };

  Bytes map(const std::filesystem::path& path, std::string_view where);
  std::filesystem::path resolve(std::string_view location) const;
  Bytes external_bytes(const TensorMessage& tensor, std::size_t size);
  AnyConstant share_or_copy(const Bytes& bytes, DType type, const Dims& shape);

  std::filesystem::path path_;
  /// Tensors that overlap in a file could otherwise be copied to any multiple of its size.
  std::size_t bytes_left_to_copy_ = 0;
  Bytes model_;
  std::map<std::filesystem::path, Bytes> files_;
  std::map<std::tuple<const char*, std::size_t, DType>, AnyElements> copies_;
};

}  // namespace weft::detail::onnx
