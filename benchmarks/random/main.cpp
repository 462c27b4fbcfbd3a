// bench_random SEED NUMBER...  times those cases once, and prints lines like those of harness/run_rows.cpp.
// bench_random SEED --list N   prints the names of the first N cases.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <limits>
#include <string_view>

#include "harness/compare.hpp"
#include "harness/registry.hpp"
#include "harness/timing.hpp"
#include "random/work.hpp"

namespace bench::random {
namespace {

bool is_peer(const Candidate& candidate) { return !candidate.library.starts_with("weft"); }

template <class Value>
void print(const Work& work, const Candidate& candidate, const char* kind, const Value& value) {
  std::cout << work.name << '\t' << candidate.library << '\t' << candidate.idiom << '\t' << kind << '\t' << value
            << '\n';
}

// Convolution and pooling take the main table's idioms, which copy the operands into their own memory.
void offer_main_idioms(Work& work, Candidates& candidates) {
  if (work.kind != Kind::window) return;
  Problem problem{.inputs = {}, .output = work.output, .window = work.window};
  for (std::size_t place = 0; place < work.inputs.size(); ++place) {
    const auto* first = reinterpret_cast<const float*>(work.inputs[place]);
    problem.inputs.push_back({work.operands[place].shape, {first, first + work.operands[place].capacity}});
  }
  for (const auto& [library, idiom] : registry()) {
    try {
      if (idiom.operation == work.operation) candidates.push_back({library, idiom.name, idiom.prepare(problem)});
    } catch (const Unsupported& reason) {
      print(work, {library, idiom.name, {}}, "unsupported", reason.what());
    }
  }
}

const Offer main_idioms(offer_main_idioms);

// The first result is a peer's, and the others must match it.
Candidates keep_correct(const Work& work, Candidates candidates) {
  std::stable_partition(candidates.begin(), candidates.end(), is_peer);
  if (!is_peer(candidates.front())) {
    print(work, candidates.front(), "failed", "no peer to check the result against");
    return {};
  }
  Candidates correct;
  std::vector<double> expected;
  for (const Candidate& candidate : candidates) {
    work.spoil_result();
    candidate.job.repeat(1);
    const std::vector<double> result = candidate.job.result ? candidate.job.result() : work.result();
    if (expected.empty()) expected = result;
    if (const auto mismatch = find_mismatch(result, expected, work.tolerance)) {
      print(work, candidate, "failed", "differs from " + candidates.front().library + ": " + *mismatch);
    } else {
      correct.push_back(candidate);
    }
  }
  return correct;
}

// Most of a run would go into the peers' idioms that cannot win, such as walking a large matrix across its rows.
void drop_hopeless_peers(Candidates& candidates) {
  using Seconds = std::chrono::duration<double>;
  std::vector<Seconds> times;
  Seconds best = Seconds::max();
  for (const Candidate& candidate : candidates) {
    const auto start = std::chrono::steady_clock::now();
    if (is_peer(candidate)) candidate.job.repeat(1);
    times.emplace_back(std::chrono::steady_clock::now() - start);
    if (is_peer(candidate)) best = std::min(best, times.back());
  }
  for (std::size_t number = candidates.size(); number-- > 0;) {
    if (times[number] > 3 * best + std::chrono::milliseconds(1)) {
      candidates.erase(candidates.begin() + static_cast<Index>(number));
    }
  }
}

void run(const Case& c) {
  Work work(c);
  Candidates candidates;
  for (const Offer::Function add_idioms : Offer::all()) add_idioms(work, candidates);
  candidates = keep_correct(work, candidates);
  drop_hopeless_peers(candidates);
  std::vector<Job> jobs;
  for (const Candidate& candidate : candidates) jobs.push_back(candidate.job);
  const std::vector<double> seconds = time_interleaved(jobs, {.samples = 4, .seconds = 0.0002});
  for (std::size_t number = 0; number < jobs.size(); ++number)
    print(work, candidates[number], "us", seconds[number] * 1e6);
  std::cout.flush();
}

}  // namespace
}  // namespace bench::random

int main(int argc, char** argv) {
  using bench::random::draw_case;
  if (argc < 3) {
    std::cerr << "usage: " << argv[0] << " SEED NUMBER... | SEED --list COUNT\n";
    return 2;
  }
  const std::uint64_t seed = std::stoull(argv[1]);
  if (argc == 4 && std::string_view(argv[2]) == "--list") {
    for (int number = 0; number < std::stoi(argv[3]); ++number) std::cout << draw_case(seed, number).name << '\n';
  } else {
    for (int place = 2; place < argc; ++place) bench::random::run(draw_case(seed, std::stoi(argv[place])));
  }
}
