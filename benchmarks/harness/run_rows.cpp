// The main function of each family's executable: one round over the rows named as arguments.
// For each idiom it prints one line of tab-separated fields:
//   row, library, idiom, "us", microseconds
//   row, library, idiom, "unsupported" or "failed", the reason
//   row, library, idiom, "mib", the memory that a cold row took
// The libraries "arithmetic limit" and "memory limit" are the hardware's, and "weft on one thread" joins a run on more.

#include <algorithm>
#include <iostream>
#include <limits>
#include <optional>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "harness/cold.hpp"
#include "harness/compare.hpp"
#include "harness/limits.hpp"
#include "harness/registry.hpp"
#include "harness/timing.hpp"

namespace bench {
namespace {

struct Candidate {
  std::string library;
  std::string idiom;
  Job job{};
  double steps = 1;  // of the job, for one of the row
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

void add_single_threaded([[maybe_unused]] std::vector<Candidate>& candidates) {
#ifdef _OPENMP
  const int threads = omp_get_max_threads();
  for (std::size_t i = 0, count = candidates.size(); i < count && threads > 1; ++i) {
    if (candidates[i].library != "weft") continue;
    Candidate single = candidates[i];
    single.library = "weft on one thread";
    single.job.repeat = [threads, repeat = single.job.repeat](std::int64_t steps) {
      omp_set_num_threads(1);
      repeat(steps);
      omp_set_num_threads(threads);
    };
    candidates.push_back(single);
  }
#endif
}

// Prints the candidates' times, and returns them.
std::vector<double> measure(const Row& row, const std::vector<Candidate>& candidates, Sampling sampling) {
  std::vector<Job> jobs;
  jobs.reserve(candidates.size());
  for (const Candidate& candidate : candidates) jobs.push_back(candidate.job);
  std::vector<double> seconds = time_interleaved(jobs, sampling);
  for (std::size_t i = 0; i < candidates.size(); ++i)
    print(row, candidates[i], "us", seconds[i] * candidates[i].steps * 1e6);
  return seconds;
}

// Only an idiom that might be its library's fastest is worth more samples.
std::vector<Candidate> contenders(const std::vector<Candidate>& candidates, const std::vector<double>& seconds) {
  constexpr double noise = 1.4;
  std::vector<Candidate> kept;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    double best = std::numeric_limits<double>::infinity();
    for (std::size_t j = 0; j < candidates.size(); ++j) {
      if (candidates[j].library == candidates[i].library) best = std::min(best, seconds[j]);
    }
    if (seconds[i] <= noise * best) kept.push_back(candidates[i]);
  }
  return kept;
}

void run_warm(const Row& row) {
  std::vector<Candidate> candidates = keep_correct(row, prepare_candidates(row));
  add_single_threaded(candidates);
  if (row.in_operator_table) {
    measure(row, candidates, {.samples = 4, .seconds = 0.001});  // it has hundreds of rows
    return;
  }
  for (const Limit& limit : make_limits(row))
    candidates.push_back({limit.kind + " limit", limit.name, limit.job, limit.steps});
  const std::vector<double> first_look = measure(row, candidates, {.samples = 2, .seconds = 0.0005});
  measure(row, contenders(candidates, first_look), {.samples = 5, .seconds = 0.003});
}

// The results are checked afterwards, since that would warm the process that the timed ones are forked from.
void run_cold(const Row& row) {
  const Problem problem = make_problem(row);
  std::vector<std::pair<Candidate, ColdStep>> steps;
  for (const auto& [library, idiom] : registry()) {
    if (idiom.operation != row.operation) continue;
    const Job job = idiom.prepare(problem);
    for (int sample = 0; sample < 2; ++sample) {
      if (const auto step = step_in_new_process(job)) steps.emplace_back(Candidate{library, idiom.name}, *step);
    }
  }
  for (const Candidate& correct : keep_correct(row, prepare_candidates(row))) {
    for (const auto& [candidate, step] : steps) {
      if (candidate.library != correct.library || candidate.idiom != correct.idiom) continue;
      print(row, candidate, "us", step.seconds * 1e6);
      print(row, candidate, "mib", step.added_mib);
    }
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
    row->cold ? bench::run_cold(*row) : bench::run_warm(*row);
  }
}
