#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>

#include "weft/core/buffer.hpp"
#include "weft/io/file.hpp"
#include "weft/io/posix.hpp"
#include "weft/io/windows.hpp"

namespace weft::detail::inline WEFT_ISA {

/// A whole file, read-only. It stays mapped while any copy of `owner` lives.
struct MappedFile {
  Buffer owner;
  std::string_view contents;
};

inline MappedFile map_file(std::string_view where, const std::filesystem::path& path) {
  const Descriptor file(open_to_read(path));
  if (file.number < 0) fail_with_errno(where, "open");
  const std::int64_t bytes = size_of_regular_file(where, file);
  if (bytes == 0) fail(where, "the file is empty");
  if (!std::in_range<std::ptrdiff_t>(bytes)) fail(where, "its ", bytes, " bytes are too many for this machine");

  const auto size = static_cast<std::size_t>(bytes);
  void* address = map_bytes(where, file, size);
  const auto unmap = [size](void* mapped) { unmap_bytes(mapped, size); };
  return {Buffer::keeping(std::unique_ptr<void, decltype(unmap)>(address, unmap)),
          {static_cast<const char*>(address), size}};
}

}  // namespace weft::detail::inline WEFT_ISA
