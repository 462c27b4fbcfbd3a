#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>

#include "weft/core/buffer.hpp"
#include "weft/io/file.hpp"

namespace weft::detail::inline WEFT_ISA {

/// A whole file, read-only. It stays mapped while any copy of `owner` lives.
struct MappedFile {
  Buffer owner;
  std::string_view contents;
};

inline MappedFile map_file(std::string_view where, const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (file.number < 0 || ::fstat(file.number, &status) != 0) fail_with_errno(where, "open");
  if (!S_ISREG(status.st_mode)) fail(where, "not a regular file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) fail(where, "the file is empty");

  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (address == MAP_FAILED) fail_with_errno(where, "map");
  const auto unmap = [size](void* mapped) { ::munmap(mapped, size); };
  return {Buffer::keeping(std::unique_ptr<void, decltype(unmap)>(address, unmap)),
          {static_cast<const char*>(address), size}};
}

}  // namespace weft::detail::inline WEFT_ISA
