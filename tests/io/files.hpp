#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <iterator>
#include <string>
#include <vector>

#include "weft/core/error.hpp"

namespace weft::test {

/// A new, empty folder, which is removed with its contents.
class Folder {
 public:
  Folder() { REQUIRE(::mkdtemp(path_.data()) != nullptr); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  auto file_count() const { return std::distance(std::filesystem::directory_iterator(path_), {}); }

  /// Writes a file and returns its path.
  std::string file(const std::string& contents, const std::string& name = "sample") const {
    std::filesystem::remove(*this / name);
    std::ofstream(*this / name, std::ios::binary) << contents;
    return *this / name;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "weft-test-XXXXXX";
};

inline std::string contents_of(const std::string& path) {
  std::string contents(std::filesystem::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(contents.data(), std::ssize(contents));
  return contents;
}

template <class T>
std::string bytes_of(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

/// Whether an AnyTensor or AnyConstant holds these values.
template <class T, class Any>
bool has_values(const Any& x, std::initializer_list<T> values) {
  return std::vector<T>(x.template data<T>(), x.template data<T>() + x.size()) == std::vector<T>(values);
}

/// Checks that `action` throws an Error that names the file and the cause.
template <class Action>
void check_refused(const std::string& path, const std::string& cause, Action action) {
  std::string message = "nothing was thrown";
  try {
    action();
  } catch (const Error& error) {
    message = error.what();
  }
  INFO(message, "; expected: ", cause);
  CHECK(message.find(path) != std::string::npos);
  CHECK(message.find(cause) != std::string::npos);
}

}  // namespace weft::test
