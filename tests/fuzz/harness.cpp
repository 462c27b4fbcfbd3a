#include "harness.hpp"

#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>

std::filesystem::path written(const std::filesystem::path& name, std::string_view contents) {
  require((std::ofstream(name, std::ios::binary) << contents << std::flush).good(), "the working folder takes a file");
  return name;
}

void touch(const void* first, std::size_t bytes) {
  // The copy goes through AddressSanitizer's memcpy.
  const std::string copy(static_cast<const char*>(first), bytes);
  asm volatile("" : : "r"(copy.data()) : "memory");
}

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "finding: it is not true that %s\n", what);
  std::abort();
}

// The linker sends weft's mappings here. On the heap, AddressSanitizer sees a read past the end of a file, and a leak.
extern "C" void* __wrap_mmap(void* /*address*/, std::size_t size, int /*protection*/, int /*flags*/, int file,
                             off_t offset) {
  void* copy = std::malloc(size);
  require(::pread(file, copy, size, offset) == static_cast<ssize_t>(size), "a mapping lies within its file");
  return copy;
}

extern "C" int __wrap_munmap(void* address, std::size_t /*size*/) {
  std::free(address);
  return 0;
}

// It would clear heap memory.
extern "C" int __wrap_madvise(void* /*address*/, std::size_t /*size*/, int /*advice*/) { return 0; }

// Both limits count processor time, where libFuzzer's own would count the time that a busy machine gives to others.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  std::signal(SIGPROF, [](int /*signal*/) { require(false, "an input takes under 5 seconds"); });
  std::signal(SIGXCPU, [](int /*signal*/) { std::raise(SIGUSR1); });  // which asks libFuzzer to finish
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const itimerval limit = {{}, {5, 0}}, none = {};
  ::setitimer(ITIMER_PROF, &limit, nullptr);
  fuzz({data, size});
  ::setitimer(ITIMER_PROF, &none, nullptr);
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t room);

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room, unsigned seed) {
  Random random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, room);
  std::string input(data, size);
  mutate(input, random);
  return input.copy(data, room);
}
