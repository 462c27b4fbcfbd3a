#include <doctest/doctest.h>

#include <thread>

#include "support/counting_new.hpp"
#include "weft/core/scratch.hpp"

TEST_CASE("a thread's scratch memory is freed once, when the thread ends or before") {
  for (const bool releases : {false, true}) {
    CAPTURE(releases);
    const long before = expect::live_blocks;
    std::size_t held = 0;
    std::thread([&] {
      for (const int count : {1000, 5000}) weft::detail::Scratch().take<float>(count);
      held = weft::scratch_bytes();
      if (releases) weft::release_scratch();
    }).join();
    const long after = expect::live_blocks;
    CHECK(held >= 5000 * sizeof(float));
    CHECK(after == before);
  }
}
