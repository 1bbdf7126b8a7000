#pragma once

#include <mutex>

// Clang checks these with -Wthread-safety. Other compilers ignore them.
#if defined(__clang__) && !defined(__CUDACC__)
#define STOKER_ANNOTATE(what) __attribute__((what))
#else
#define STOKER_ANNOTATE(what)
#endif
#define STOKER_GUARDED_BY(mutex) STOKER_ANNOTATE(guarded_by(mutex))
#define STOKER_REQUIRES(mutex) STOKER_ANNOTATE(requires_capability(mutex))

namespace stoker {

/// A `std::mutex` that the annotations can name.
class STOKER_ANNOTATE(capability("mutex")) Mutex : public std::mutex {
 public:
  /// For a lambda that runs under the lock, which Clang checks apart from its caller.
  void assert_held() const STOKER_ANNOTATE(assert_capability(this)) {}
};

/// Holds a `Mutex` while it lives. A `std::condition_variable` can wait on it.
class STOKER_ANNOTATE(scoped_lockable) Lock : public std::unique_lock<std::mutex> {
 public:
  explicit Lock(Mutex& mutex) STOKER_ANNOTATE(acquire_capability(mutex)) : unique_lock(mutex) {}
  ~Lock() STOKER_ANNOTATE(release_capability()) {}  // NOLINT(modernize-use-equals-default)

  void lock() STOKER_ANNOTATE(acquire_capability()) { unique_lock::lock(); }
  void unlock() STOKER_ANNOTATE(release_capability()) { unique_lock::unlock(); }
};

}  // namespace stoker
