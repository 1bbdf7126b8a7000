#pragma once

#include <optional>
#include <string>

#include "base/byte_cursor.h"

// Local files that several processes share, to spare each other some work.
namespace stoker {

/// A hidden name next to `path`, so that a dataset in the same folder passes over it.
std::string beside(const std::string& path, const std::string& ending);

/// Of a file that is made if it is not there. Negative if that fails.
struct Descriptor {
  Descriptor(const std::string& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  const int number;
};

/// Makes the cache's folder, and waits for other processes to have had their locks on the cache.
/// Where locks do not work, it does not wait. A `WaitScope` can stop the wait.
class CacheLock {
 public:
  explicit CacheLock(const std::string& cache);
  CacheLock(const CacheLock&) = delete;
  CacheLock& operator=(const CacheLock&) = delete;
  ~CacheLock();

 private:
  std::string path_;
  std::optional<Descriptor> file_;
};

/// Both throw `IoError`. A reader sees all that was written, or else what was there before.
std::string read_cache_file(const std::string& path, uint64_t most_bytes = UINT64_MAX);
void write_cache_file(const std::string& path, std::string_view bytes);

/// Puts the body's XXH64 in front of it.
std::string with_checksum(std::string_view body);
/// The body again. Throws `Malformed`.
Bytes without_checksum(Bytes bytes);

}  // namespace stoker
