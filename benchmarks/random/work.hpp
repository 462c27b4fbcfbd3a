// A case with its memory, and where each library offers its ways to do it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "harness/job.hpp"
#include "random/case.hpp"

namespace bench::random {

// All libraries read and write the same memory, so that none gains by where its pages fall in the caches.
struct Work : Case {
  explicit Work(const Case& c);

  // Memory on a cache line that lasts as long as this does.
  std::byte* allocate(DType element, Index count);
  std::vector<double> result() const;
  // Overwrites the result, so that no library passes by what another wrote.
  void spoil_result() const;

  std::vector<std::byte*> inputs;  // the first element of each operand
  std::byte* out;

 private:
  std::vector<std::shared_ptr<std::byte>> blocks_;
};

struct Candidate {
  std::string library;
  std::string idiom;
  Job job;  // its result is the work's, unless it has its own
};

using Candidates = std::vector<Candidate>;

// Define one at namespace scope. The function appends the idioms that apply.
struct Offer {
  using Function = void (*)(Work&, Candidates&);
  explicit Offer(Function function) { all().push_back(function); }
  static std::vector<Function>& all();
};

// Appends an idiom that does the work `times` times in each call.
void offer(Candidates& candidates, const Work& work, const char* library, const char* idiom,
           void (*run)(const Work& work, std::int64_t times));

// The loop is compiled with the step, because an indirect call would be a large share of the smallest cases. The
// compiler must assume that `state` changes between steps, as it would between calls in a program.
template <class Step>
[[gnu::always_inline]] inline void repeat(std::int64_t times, const void* state, const Step& step) {
  for (; times > 0; --times) {
    step();
    asm volatile("" : : "r"(state) : "memory");
  }
}

}  // namespace bench::random
