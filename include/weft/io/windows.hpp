#pragma once

// What mapped_file.hpp and atomic_file.hpp need of the system, on 64-bit Windows. See posix.hpp.

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "weft/io/file.hpp"

#ifdef _WIN32

#include <fcntl.h>
#include <io.h>
#include <process.h>
#include <share.h>
#include <sys/stat.h>

// Declared here, under other names, because <windows.h> would give the user's program thousands of macros.
namespace weft::detail::win32 {

using Dword = unsigned long;
inline constexpr Dword page_readonly = 2, file_map_read = 4, dacl_security_information = 4;

void* create_file_mapping(std::intptr_t file, void* attributes, Dword protection, Dword size_high, Dword size_low,
                          const wchar_t* name) asm("CreateFileMappingW");
void* map_view_of_file(void* mapping, Dword access, Dword offset_high, Dword offset_low,
                       std::size_t bytes) asm("MapViewOfFile");
int unmap_view_of_file(const void* address) asm("UnmapViewOfFile");
int close_handle(void* handle) asm("CloseHandle");
int get_file_security(const wchar_t* path, Dword wanted, void* descriptor, Dword room,
                      Dword* needed) asm("GetFileSecurityW");
int set_file_security(const wchar_t* path, Dword given, const void* descriptor) asm("SetFileSecurityW");
Dword get_last_error() asm("GetLastError");

}  // namespace weft::detail::win32

namespace weft::detail::inline WEFT_ISA {

[[noreturn]] inline void fail_with_last_error(std::string_view where, const char* action) {
  const auto code = static_cast<int>(win32::get_last_error());
  fail(where, "cannot ", action, ": ", std::system_category().message(code));
}

inline int open_to_read(const std::filesystem::path& path) {
  return ::_wopen(path.c_str(), _O_RDONLY | _O_BINARY | _O_NOINHERIT);
}

inline std::int64_t size_of_regular_file(std::string_view where, const Descriptor& file) {
  struct _stat64 status = {};
  if (::_fstat64(file.number, &status) != 0) fail_with_errno(where, "open");
  if (!S_ISREG(status.st_mode)) fail(where, "not a regular file");
  return status.st_size;
}

inline void* map_bytes(std::string_view where, const Descriptor& file, std::size_t size) {
  const std::unique_ptr<void, decltype(&win32::close_handle)> mapping(
      win32::create_file_mapping(::_get_osfhandle(file.number), nullptr, win32::page_readonly, 0, 0, nullptr),
      win32::close_handle);
  void* address = mapping ? win32::map_view_of_file(mapping.get(), win32::file_map_read, 0, 0, size) : nullptr;
  if (address == nullptr) fail_with_last_error(where, "map");
  return address;
}

inline void unmap_bytes(void* address, std::size_t /*size*/) { win32::unmap_view_of_file(address); }
inline void release_pages(std::string_view /*mapped*/) {}

/// Windows cannot flush a folder.
inline void flush_folder(const std::filesystem::path& /*folder*/) {}

struct Permissions {
  std::string access_list;  ///< a security descriptor, or nothing on a file system that has none
};

/// Those of a file that is about to be replaced. Nothing if there is no such file.
inline std::optional<Permissions> permissions_to_keep(std::string_view where, const std::filesystem::path& path) {
  std::error_code missing;
  const std::filesystem::file_status status = std::filesystem::status(path, missing);
  if (missing) return std::nullopt;
  if (!std::filesystem::is_regular_file(status)) fail(where, "not a regular file");
  if (::_waccess(path.c_str(), W_OK) != 0) fail_with_errno(where, "write");
  constexpr win32::Dword room = 65536 + 256;  // the longest list, and what goes around it
  std::string list(room, '\0');
  win32::Dword needed = 0;
  if (win32::get_file_security(path.c_str(), win32::dacl_security_information, list.data(), room, &needed) == 0) {
    list.clear();
  }
  return Permissions{std::move(list)};
}

/// A new file beside a destination, which nobody else can open. It is removed again unless it `replace`s that.
class TemporaryFile {
 public:
  TemporaryFile(std::string_view where, const std::filesystem::path& folder, int /*mode*/) : where_(where) {
    constexpr int flags = _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY | _O_NOINHERIT;
    for (unsigned attempt = 0; file_.number < 0; ++attempt) {
      path_ = folder / (".weft-" + std::to_string(::_getpid()) + "-" + std::to_string(attempt) + ".tmp");
      file_.number = ::_wsopen(path_.c_str(), flags, _SH_DENYRW, _S_IREAD | _S_IWRITE);
      if (file_.number < 0 && errno != EEXIST) fail_with_errno(where_, "create a file in its folder");
    }
  }
  ~TemporaryFile() {
    if (file_.number >= 0) ::_close(std::exchange(file_.number, -1));  // an open file cannot be removed
    if (!path_.empty()) ::_wunlink(path_.c_str());
  }

  void copy_permissions(const Permissions& original) const {
    if (original.access_list.empty()) return;
    if (win32::set_file_security(path_.c_str(), win32::dacl_security_information, original.access_list.data()) == 0) {
      fail_with_last_error(where_, "keep the permissions");
    }
  }

  void write_at(std::uint64_t offset, std::string_view bytes) const {
    if (::_lseeki64(file_.number, static_cast<std::int64_t>(offset), SEEK_SET) < 0) fail_with_errno(where_, "write");
    constexpr std::size_t most_at_once = std::size_t{1} << 30U;  // the count is an int
    while (!bytes.empty()) {
      const int written =
          ::_write(file_.number, bytes.data(), static_cast<unsigned>(bytes.substr(0, most_at_once).size()));
      if (written < 0) fail_with_errno(where_, "write");
      bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  }

  void flush() const {
    if (::_commit(file_.number) != 0) fail_with_errno(where_, "write");
  }

  /// Windows refuses while the destination is open or mapped.
  void replace(const std::filesystem::path& destination) {
    flush();
    if (::_close(std::exchange(file_.number, -1)) != 0) fail_with_errno(where_, "write");
    std::error_code error;
    std::filesystem::rename(path_, destination, error);
    if (error) fail(where_, "cannot replace the file, which may be open or mapped: ", error.message());
    path_.clear();
  }

 private:
  std::string_view where_;
  std::filesystem::path path_;
  Descriptor file_{-1};
};

}  // namespace weft::detail::inline WEFT_ISA

#endif
