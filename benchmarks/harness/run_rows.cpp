// The main function of each family's executable: one round over the rows named as arguments.
// For each idiom it prints one line of tab-separated fields:
//   row, library, idiom, "us", microseconds
//   row, library, idiom, "unsupported" or "failed", the reason
// and for a row with a flop count also:
//   row, "core", "FMA loop", "gflops", the peak in float

#include <algorithm>
#include <iostream>
#include <optional>

#include "harness/compare.hpp"
#include "harness/peak.hpp"
#include "harness/registry.hpp"
#include "harness/timing.hpp"

namespace bench {
namespace {

struct Candidate {
  std::string library;
  std::string idiom;
  Job job{};
};

// "built-in" is the call that weft has for a spelled-out formula, and "weft graph" and the like are its other forms.
bool is_peer(const Candidate& candidate) {
  return !candidate.library.starts_with("weft") && candidate.library != "built-in";
}

template <class Value>
void print(const Row& row, const Candidate& candidate, const char* kind, const Value& value) {
  std::cout << row.name << '\t' << candidate.library << '\t' << candidate.idiom << '\t' << kind << '\t' << value
            << std::endl;
}

std::string on_one_line(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  return text;
}

// The peers come first, because the first result is the one that the others must match.
std::vector<Candidate> prepare_candidates(const Row& row) {
  const Problem problem = make_problem(row);
  std::vector<Candidate> candidates;
  for (const auto& [library, idiom] : registry()) {
    if (idiom.operation != row.operation) continue;
    Candidate candidate{library, idiom.name};
    try {
      candidate.job = idiom.prepare(problem);
      candidate.job.repeat(2);  // the second step is the kind that is timed: warm, on a used output
      if (!candidate.job.detail.empty()) candidate.idiom += " (" + candidate.job.detail + ")";
      candidates.push_back(candidate);
    } catch (const Unsupported& reason) {
      print(row, candidate, "unsupported", reason.what());
    } catch (const std::exception& error) {
      print(row, candidate, "failed", on_one_line(error.what()));
    }
  }
  std::stable_partition(candidates.begin(), candidates.end(), is_peer);
  return candidates;
}

std::vector<Candidate> keep_correct(const Row& row, const std::vector<Candidate>& candidates) {
  if (candidates.empty()) return {};
  const Candidate& reference = candidates.front();
  if (!is_peer(reference)) {
    print(row, reference, "failed", "no peer to check the result against");
    return {};
  }
  const std::vector<double> expected = reference.job.result();
  std::vector<Candidate> correct;
  for (const Candidate& candidate : candidates) {
    if (const auto mismatch = find_mismatch(candidate.job.result(), expected, row.tolerance)) {
      print(row, candidate, "failed", "differs from " + reference.library + ": " + *mismatch);
    } else {
      correct.push_back(candidate);
    }
  }
  return correct;
}

void run(const Row& row) {
  const std::vector<Candidate> candidates = keep_correct(row, prepare_candidates(row));
  std::vector<Job> jobs;
  jobs.reserve(candidates.size() + 1);
  for (const Candidate& candidate : candidates) jobs.push_back(candidate.job);
  if (row.flops > 0) jobs.push_back(make_peak_job());

  constexpr Sampling brief{.samples = 4, .seconds = 0.001};  // the operator table has hundreds of rows
  const std::vector<double> seconds = time_interleaved(jobs, row.in_operator_table ? brief : Sampling{});
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    print(row, candidates[i], "us", seconds[i] * 1e6);
  }
  if (row.flops > 0) {
    print(row, {"core", "FMA loop"}, "gflops", peak_job_flops() / seconds.back() / 1e9);
  }
}

std::optional<Row> find_row(const std::string& name) {
  for (const Family& family : families()) {
    for (const Row& row : family.rows) {
      if (row.name == name) return row;
    }
  }
  return std::nullopt;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: " << argv[0] << " ROW...\n";
    return 2;
  }
  for (int i = 1; i < argc; ++i) {
    const auto row = bench::find_row(argv[i]);
    if (!row) {
      std::cerr << "no row is named " << argv[i] << "; bench_list prints the names\n";
      return 2;
    }
    bench::run(*row);
  }
}
