#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace stoker {

/// Differs between a process and its forked children. Locks and threads that were made under
/// another generation must not be touched: their owners are gone.
uint32_t fork_generation();

/// Keeps `object` from ever being destroyed.
template <class T>
void abandon(T object) {
  new T(std::move(object));  // NOLINT(bugprone-unused-raii)
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)

/// The process's one `T`, made anew in a forked child. It is never destroyed, because batches may
/// be dropped during exit.
template <class T>
T& process_wide() {
  struct Holder {
    uint32_t generation = fork_generation();
    T value{};
  };
  static std::atomic<Holder*> current = nullptr;
  Holder* holder = current.load();
  if (holder == nullptr || holder->generation != fork_generation()) {
    auto* fresh = new Holder;
    if (current.compare_exchange_strong(holder, fresh)) return fresh->value;
    delete fresh;
  }
  return holder->value;
}

}  // namespace stoker
