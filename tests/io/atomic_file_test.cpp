#include "weft/io/atomic_file.hpp"

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <string_view>

#include "files.hpp"

namespace {

namespace fs = std::filesystem;
using namespace weft::test;

void save(const std::string& path, std::string_view contents) {
  weft::detail::write_atomically(path, path, {&contents, 1});
}

TEST_CASE("a new file gets the usual permissions, and an existing one keeps its own") {
  const Folder folder;
  const std::string old = folder.file("old");
  save(folder / "new", "new");
  CHECK(fs::status(folder / "new").permissions() == fs::status(old).permissions());
  fs::permissions(old, fs::perms{0640});
  save(old, "replaced");
  CHECK(contents_of(old) == "replaced");
  CHECK(fs::status(old).permissions() == fs::perms{0640});
  CHECK(folder.file_count() == 2);
}

TEST_CASE("symbolic links are written through, even to a file that does not exist yet") {
  const Folder folder;
  fs::create_symlink("target", folder / "inner");
  fs::create_symlink(folder / "inner", folder / "outer");
  for (const char* contents : {"first", "second"}) {
    save(folder / "outer", contents);
    CHECK(contents_of(folder / "target") == contents);
    CHECK(fs::is_symlink(folder / "outer"));
    CHECK(fs::is_symlink(folder / "inner"));
  }
}

TEST_CASE("a write that fails halfway leaves the old file and nothing else") {
  const Folder folder;
  const std::string path = folder.file("old");
  check_refused(path, "cannot write", [&] {
    struct SmallFiles {
      rlimit usual = {};
      void (*handler)(int) = std::signal(SIGXFSZ, SIG_IGN);
      SmallFiles() {
        ::getrlimit(RLIMIT_FSIZE, &usual);
        const rlimit small = {100, usual.rlim_max};
        ::setrlimit(RLIMIT_FSIZE, &small);
      }
      ~SmallFiles() {
        ::setrlimit(RLIMIT_FSIZE, &usual);
        std::signal(SIGXFSZ, handler);
      }
    } const limit;
    save(path, std::string(1000, 'x'));
  });
  CHECK(contents_of(path) == "old");
  CHECK(folder.file_count() == 1);
}

TEST_CASE("a write-protected file is not replaced" * doctest::skip(::geteuid() == 0)) {
  const Folder folder;
  const std::string path = folder.file("old");
  fs::permissions(path, fs::perms::owner_read);
  check_refused(path, "cannot write", [&] { save(path, "new"); });
  CHECK(contents_of(path) == "old");
}

TEST_CASE("destinations that cannot be files are refused") {
  const Folder folder;
  fs::create_directory(folder / "folder");
  fs::create_symlink("loop", folder / "loop");
  const auto check = [](const std::string& path, const char* cause) {
    check_refused(path, cause, [&] { save(path, "new"); });
  };
  check(folder / "folder", "not a regular file");
  check(folder / "loop", "symbolic links");
  check(folder / "missing/file", "cannot create");
  CHECK(folder.file_count() == 2);
}

}  // namespace
