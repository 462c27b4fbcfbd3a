#pragma once

// Runs weft's jobs on oneTBB's threads.

// windows.h defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include "weft/core/parallel.hpp"

namespace weft::inline WEFT_ISA {

/// A ParallelFor that runs in the calling thread's task arena. It may be called from inside a task.
inline void tbb_parallel_for(int count, Task task) {
  // A context bound to the caller's would be cancelled with it, and leave part of a result unwritten. The trait gives
  // the workers the caller's rounding and denormal modes, so that the bits do not depend on who takes a task.
  using Context = oneapi::tbb::task_group_context;
  Context context(Context::isolated, Context::fp_settings);
  // While it waits, this thread must not start another of the caller's tasks: it is in the middle of an assignment,
  // and may hold a lock of the caller's.
  oneapi::tbb::this_task_arena::isolate(
      [&] { oneapi::tbb::parallel_for(0, count, task, oneapi::tbb::simple_partitioner(), context); });
}

/// Splits large jobs into at most `threads` tasks for oneTBB. `set_parallel_for(nullptr, 0)` undoes it.
inline void use_tbb(int threads = oneapi::tbb::this_task_arena::max_concurrency()) {
  set_parallel_for(tbb_parallel_for, threads);
}

}  // namespace weft::inline WEFT_ISA

#pragma pop_macro("max")
#pragma pop_macro("min")
