// One library's way to solve one problem, prepared so that only the work itself is left to time.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace bench {

struct Job {
  std::function<void(std::int64_t)> repeat;     // does the work that many times
  std::function<std::vector<double>()> result;  // the last output, row-major in the row's layout
  std::string detail{};                         // what the library chose, such as a kernel's name
};

// `step(output)` does the work once. The loop is compiled with it, because an indirect call for
// each step would be a large share of the smallest rows.
template <class Output, class Step>
Job make_job(Output output, Step step) {
  struct State {
    Output output;
    Step step;
  };
  const std::shared_ptr<State> state(new State{std::move(output), std::move(step)});
  const auto repeat = [state](std::int64_t count) {
    State& s = *state;
    for (std::int64_t i = 0; i < count; ++i) {
      s.step(s.output);
      asm volatile("" : : "r"(&s) : "memory");  // so that no step is merged with the next
    }
  };
  const auto result = [state] {
    const auto* first = state->output.data();
    return std::vector<double>(first, first + state->output.size());
  };
  return {repeat, result};
}

}  // namespace bench
