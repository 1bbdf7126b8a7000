#pragma once

#include <system_error>
#include <thread>
#include <utility>

#include "base/text.h"
#include "stoker/error.h"

namespace stoker {

/// Throws an `Error` if the system will not give the process another thread.
template <class Thread = std::thread, class Work>
Thread start_thread(Work&& work) {
  try {
    return Thread(std::forward<Work>(work));
  } catch (const std::system_error& error) {
    throw Error(concat("cannot start a thread: ", error.code().message(),
                       ". Close other loaders, lower threads=, or raise the limit on threads "
                       "(ulimit -u, or the container's pids.max) or on memory (ulimit -v)"));
  }
}

}  // namespace stoker
