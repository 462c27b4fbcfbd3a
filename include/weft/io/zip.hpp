#pragma once

// Without this, miniz defines macros such as `compress` and `crc32`.
#ifndef MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#endif
#include <miniz.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/io/atomic_file.hpp"
#include "weft/io/mapped_file.hpp"

// The only code that names miniz.

namespace weft::detail::inline WEFT_ISA {

inline constexpr std::size_t zip_member_limit = 250'000;

/// Ends a reader or a writer at the end of its scope.
struct ZipArchive : mz_zip_archive {
  ZipArchive() : mz_zip_archive{} {}
  ZipArchive(const ZipArchive&) = delete;
  ZipArchive& operator=(const ZipArchive&) = delete;
  ~ZipArchive() { mz_zip_end(this); }

  const char* last_error() { return mz_zip_get_error_string(mz_zip_get_last_error(this)); }
};

class ZipReader {
 public:
  ZipReader(std::string_view where, MappedFile file) : file_(std::move(file)) {
    const std::string_view bytes = file_.contents;
    if (!mz_zip_reader_init_mem(&zip_, bytes.data(), bytes.size(), MZ_ZIP_FLAG_DO_NOT_SORT_CENTRAL_DIRECTORY)) {
      fail(where,
           bytes.starts_with("PK") ? "a truncated or damaged zip archive: " : "not a zip archive: ", zip_.last_error());
    }
    if (size() > zip_member_limit) fail(where, "it has ", size(), " members, and the limit is ", zip_member_limit);
    check_places(where);
  }

  unsigned size() const { return zip_.m_total_files; }

  std::string name(unsigned member) {
    std::string text(mz_zip_reader_get_filename(&zip_, member, nullptr, 0), '\0');
    mz_zip_reader_get_filename(&zip_, member, text.data(), static_cast<mz_uint>(text.size()));
    if (!text.empty()) text.pop_back();
    return text;
  }

  struct Sizes {
    std::uint64_t packed, unpacked;
  };

  /// As the directory gives them. Refuses a member that cannot be unpacked.
  Sizes sizes(std::string_view where, unsigned member) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const mz_zip_archive_file_stat found = status(where, member);
    if (found.m_is_encrypted) fail(where, "it is encrypted");
    if (!found.m_is_supported) fail(where, "compression method ", found.m_method, " is neither stored nor deflated");
    const std::uint64_t bytes = found.m_uncomp_size;
    if (bytes == 0 || found.m_comp_size == 0) fail(where, "it is empty");
    if (found.m_method == 0 ? bytes != found.m_comp_size : bytes / deflate_ratio_limit > found.m_comp_size) {
      fail(where, "damaged: ", found.m_comp_size, " bytes cannot unpack to ", bytes);
    }
    if (!std::in_range<std::ptrdiff_t>(bytes)) fail(where, "its ", bytes, " bytes are too many for this machine");
    return {found.m_comp_size, bytes};
  }

  /// Up to `count` of a member's first bytes, unchecked.
  std::string head(unsigned member, std::size_t count) {
    const std::lock_guard<std::mutex> lock(mutex_);
    std::string bytes(count, '\0');
    mz_zip_reader_extract_iter_state* const reading = mz_zip_reader_extract_iter_new(&zip_, member, 0);
    bytes.resize(mz_zip_reader_extract_iter_read(reading, bytes.data(), count));
    mz_zip_reader_extract_iter_free(reading);
    return bytes;
  }

  /// A member's bytes, checked against its CRC, at the start of a buffer of their own.
  Buffer extract(std::string_view where, unsigned member, Sizes sizes) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto bytes = static_cast<std::size_t>(sizes.unpacked);
    // A size far above the file's own gets no memory until a dry run has borne it out.
    const auto discard = [](void*, mz_uint64, const void*, std::size_t count) { return count; };
    if (bytes / 4 > sizes.packed && !mz_zip_reader_extract_to_callback(&zip_, member, discard, nullptr, 0)) {
      fail(where, "damaged: ", zip_.last_error());
    }
    Buffer buffer = Buffer::with_bytes(bytes);
    if (!mz_zip_reader_extract_to_mem(&zip_, member, buffer.data(), bytes, 0)) {
      fail(where, "damaged: ", zip_.last_error());
    }
    return buffer;
  }

 private:
  /// Two bits give at most 258 bytes.
  static constexpr std::uint64_t deflate_ratio_limit = 1032;

  mz_zip_archive_file_stat status(std::string_view where, unsigned member) {
    mz_zip_archive_file_stat found = {};
    if (!mz_zip_reader_file_stat(&zip_, member, &found)) fail(where, "damaged: ", zip_.last_error());
    return found;
  }

  /// Members that share their bytes would let a small file unpack to any size.
  void check_places(std::string_view where) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> places;
    for (unsigned member = 0; member < size(); ++member) {
      const mz_zip_archive_file_stat found = status(where, member);
      places.emplace_back(found.m_local_header_ofs, found.m_comp_size);
    }
    std::sort(places.begin(), places.end(), std::greater<>());
    std::uint64_t end = file_.contents.size();
    for (const auto& [start, packed] : places) {
      if (start >= end || packed > end - start) fail(where, "damaged: its members overlap or pass its end");
      end = start;
    }
  }

  MappedFile file_;
  ZipArchive zip_;
  std::mutex mutex_;  ///< miniz keeps its last error in the archive
};

/// Members carry no time, so the same contents give the same file.
class ZipWriter {
 public:
  ZipWriter(std::string_view where, const std::filesystem::path& path, bool is_large)
      : where_(where), file_(where, path) {
    zip_.m_pIO_opaque = this;
    zip_.m_pWrite = write;
    check(mz_zip_writer_init_v2(&zip_, 0, is_large ? MZ_ZIP_FLAG_WRITE_ZIP64 : 0));
  }

  void add(std::string name, std::string_view head, std::string_view body, bool compressed) {
    // miniz refuses a leading slash, which NumPy allows and ONNX's names often have. It is put back in the end.
    if (name.starts_with('/')) {
      name[0] = '_';
      slashes_.push_back(
          {zip_.m_archive_size + local_header_bytes, mz_zip_get_central_dir_size(&zip_) + directory_header_bytes});
    }
    std::string_view parts[] = {head, body};
    check(mz_zip_writer_add_read_buf_callback(&zip_, name.c_str(), read, parts, head.size() + body.size(), nullptr,
                                              nullptr, 0, compressed ? MZ_DEFAULT_LEVEL : MZ_NO_COMPRESSION, nullptr, 0,
                                              nullptr, 0));
  }

  void commit() {
    const std::uint64_t directory = zip_.m_archive_size;
    check(mz_zip_writer_finalize_archive(&zip_));
    for (const Slash& slash : slashes_) {
      file_.write_at(slash.in_file, "/");
      file_.write_at(directory + slash.in_directory, "/");
    }
    file_.commit();
  }

 private:
  /// What precedes a member's name, in each of the two places that hold it.
  static constexpr std::uint64_t local_header_bytes = 30, directory_header_bytes = 46;

  struct Slash {
    std::uint64_t in_file, in_directory;
  };

  static std::size_t read(void* context, mz_uint64 offset, void* to, std::size_t count) {
    std::size_t copied = 0;
    for (const std::string_view part : std::span(static_cast<const std::string_view*>(context), 2)) {
      if (offset < part.size()) {
        copied += part.copy(static_cast<char*>(to) + copied, count - copied, static_cast<std::size_t>(offset));
      }
      offset -= offset < part.size() ? offset : part.size();
    }
    return copied;
  }

  /// No exception may pass through miniz, which is C.
  static std::size_t write(void* context, mz_uint64 offset, const void* from, std::size_t count) {
    auto& writer = *static_cast<ZipWriter*>(context);
#ifdef __cpp_exceptions
    try {
#endif
      writer.file_.write_at(offset, {static_cast<const char*>(from), count});
#ifdef __cpp_exceptions
    } catch (...) {
      writer.failure_ = std::current_exception();
      return 0;
    }
#endif
    return count;
  }

  void check(mz_bool succeeded) {
    if (failure_) std::rethrow_exception(failure_);
    if (!succeeded) fail(where_, "cannot write: ", zip_.last_error());
  }

  std::string_view where_;
  AtomicFile file_;
  ZipArchive zip_;
  std::vector<Slash> slashes_;
  std::exception_ptr failure_;
};

}  // namespace weft::detail::inline WEFT_ISA
