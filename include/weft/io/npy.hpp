#pragma once

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <filesystem>
#include <string>
#include <string_view>

#include "weft/io/atomic_file.hpp"
#include "weft/io/mapped_file.hpp"
#include "weft/io/npy_array.hpp"
#include "weft/weft.hpp"

namespace weft {
inline namespace WEFT_ISA {

/// The result is row-major and in the machine's byte order, whatever the file's.
inline AnyTensor load_npy(const std::filesystem::path& path) {
  const std::string where = detail::file_context("load_npy", path);
  return detail::parse_npy(where, detail::map_file(where, path).contents);
}

/// Replaces the file atomically. Unlike NumPy, it adds no ".npy" to the path.
template <detail::HasElements X>
void save_npy(const std::filesystem::path& path, const X& x) {
  const std::string where = detail::file_context("save_npy", path);
  const detail::AnyElements elements = detail::elements_of(x);
  const std::string header = detail::npy_header_bytes(where, elements.type, elements.shape);
  const std::string_view parts[] = {header, detail::raw_bytes(elements)};
  detail::write_atomically(where, path, parts);
}

}  // namespace WEFT_ISA
}  // namespace weft

#pragma pop_macro("max")
#pragma pop_macro("min")
