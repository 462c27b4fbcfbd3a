#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "weft/graph/executor/arena_layout.hpp"
#include "weft/graph/executor/draft.hpp"

// Shares the arena among a plan's values by their lifetimes.

namespace weft::detail::planning {

/// An operand that dies in this stage and whose memory the result can take over, if there is one.
inline Storage* overwritten_by(const Pending& pending, std::size_t stage, std::span<Storage> storages) {
  const auto is_same_elements = [&](std::size_t position) {
    const Place& operand = pending.operands[position];
    return position >= pending.first_in_step && position < pending.last_in_step &&
           operand.layout == pending.result.layout && size_of(operand.type) == size_of(pending.result.type);
  };
  for (std::size_t position = pending.first_in_step; position < pending.last_in_step; ++position) {
    const std::size_t candidate = pending.operands[position].storage;
    if (candidate == Place::nowhere) continue;
    Storage& storage = storages[candidate];
    bool fits =
        storage.is_held && storage.last_read == stage && storage.bytes == storages[pending.result.storage].bytes;
    for (std::size_t other = 0; fits && other < pending.operands.size(); ++other) {
      fits = pending.operands[other].storage != candidate || is_same_elements(other);
    }
    if (fits) return &storage;
  }
  return nullptr;
}

/// Gives each storage of the arena its offset, and returns the arena's size.
inline std::size_t lay_out_arena(std::span<const Pending> stages, std::span<Storage> storages) {
  ArenaLayout arena;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    const Pending& pending = stages[stage];
    Storage& result = storages[pending.result.storage];
    if (result.block == Storage::arena && !result.is_held) {  // a batch may be written in parts
      Storage* overwritten = overwritten_by(pending, stage, storages);
      if (overwritten != nullptr) overwritten->is_held = false;
      result.offset = overwritten != nullptr ? overwritten->offset : arena.take(whole_lines(result.bytes));
      result.is_held = true;
    }
    const auto release_if_dead = [&](Storage& storage) {
      if (storage.last_read == stage && std::exchange(storage.is_held, false)) {
        arena.give_back(storage.offset, whole_lines(storage.bytes));
      }
    };
    release_if_dead(result);
    for (const Place& operand : pending.operands) {
      if (operand.storage != Place::nowhere) release_if_dead(storages[operand.storage]);
    }
  }
  return arena.size();
}

}  // namespace weft::detail::planning
