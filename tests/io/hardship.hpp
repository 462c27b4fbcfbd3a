#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>
#include <string>

#include "files.hpp"

// Loading with little memory, and saving with little room.

namespace weft::test {

/// While it lives, allocations beyond 256 MB more fail. Mapped files do not count.
class LittleMemory {
 public:
  LittleMemory() {
    ::getrlimit(RLIMIT_DATA, &usual_);
#ifndef __SANITIZE_ADDRESS__  // which keeps what is freed
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != "VmData:";) {
    }
    rlim_t kilobytes = 0;
    REQUIRE(static_cast<bool>(status >> kilobytes));
    const rlimit little = {kilobytes * 1024 + 256'000'000, usual_.rlim_max};
    REQUIRE(::setrlimit(RLIMIT_DATA, &little) == 0);
#endif
  }
  LittleMemory(const LittleMemory&) = delete;
  LittleMemory& operator=(const LittleMemory&) = delete;
  ~LittleMemory() { ::setrlimit(RLIMIT_DATA, &usual_); }

 private:
  rlimit usual_ = {};
};

/// `check_refused` for `load(path)` of these contents, with little memory.
template <class Load>
void check_refused_cheaply(const std::string& contents, const std::string& cause, const Load& load) {
  const Folder folder;
  const std::string path = folder.file(contents);
  const LittleMemory limit;
  check_refused(path, cause, [&] { load(path); });
}

inline std::string repeated(const std::string& part, std::size_t count) {
  std::string text = part;
  while (text.size() < part.size() * count) text.append(text, 0, part.size() * count - text.size());
  return text;
}

inline std::map<std::string, std::string> files_in(const Folder& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder / ""))
    files[entry.path().filename().string()] = contents_of(entry.path().string());
  return files;
}

/// Runs `save` in processes that can write no file past some byte below `size`. There a write fails, or the process is
/// killed. The folder must stay as it was.
template <class Save>
void check_interrupted_saves(const Folder& folder, std::size_t size, const Save& save) {
  const auto before = files_in(folder);
  const int nameless = ::open((folder / "").c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (nameless >= 0) ::close(nameless);
  for (const bool killed : {false, true}) {
    for (const rlim_t limit : {std::size_t{0}, size / 16, size / 4, size / 2, size * 3 / 4, size - 1}) {
      const pid_t child = ::fork();
      if (child == 0) {
        std::signal(SIGXFSZ, killed ? +[](int /*signal*/) { std::raise(SIGKILL); } : SIG_IGN);
        const rlimit small = {limit, limit};
        ::setrlimit(RLIMIT_FSIZE, &small);
        try {
          save();
        } catch (const Error& error) {
          ::_exit(std::string(error.what()).find("cannot write: File too large") == std::string::npos ? 1 : 2);
        }
        ::_exit(0);
      }
      int status = 0;
      ::waitpid(child, &status, 0);
      INFO("at byte ", limit, ", killed: ", killed);
      CHECK((killed ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 2));
      auto after = files_in(folder);
      if (nameless < 0) std::erase_if(after, [](const auto& file) { return file.first.starts_with(".weft-"); });
      CHECK(after == before);
    }
  }
}

}  // namespace weft::test
