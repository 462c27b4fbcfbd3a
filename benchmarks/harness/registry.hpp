// Where each library's files announce what they can run.
#pragma once

#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/job.hpp"
#include "harness/problem.hpp"

namespace bench {

// A library may register several idioms for one operation: all are timed and the fastest counts.
struct Idiom {
  std::string operation;
  std::string name;
  std::function<Job(const Problem&)> prepare;
};

// Thrown by `prepare` when the idiom does not apply. The reason appears in the report.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct RegisteredIdiom {
  std::string library;
  Idiom idiom;
};

std::vector<RegisteredIdiom>& registry();

// Define one at namespace scope.
struct Registration {
  Registration(const char* library, std::initializer_list<Idiom> idioms);
};

}  // namespace bench
