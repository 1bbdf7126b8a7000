#include "io/cache_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>
#include <thread>

#include "base/hash.h"
#include "base/portable.h"
#include "base/text.h"
#include "base/threads.h"
#include "io/file.h"

namespace stoker {

namespace fs = std::filesystem;

std::string beside(const std::string& path, const std::string& ending) {
  return fs::path(path).replace_filename(concat(".", fs::path(path).filename().native(), ending));
}

Descriptor::Descriptor(const std::string& path, int flags)
    : number(open(path.c_str(), flags | O_CREAT | O_CLOEXEC, 0666)) {}

Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

CacheLock::CacheLock(const std::string& cache) : path_(beside(cache, ".lock")) {
  std::error_code ignored;
  fs::create_directories(fs::path(cache).parent_path(), ignored);
  file_.emplace(path_, O_RDWR);
  while (flock(file_->number, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    WaitScope::poll();
    std::this_thread::sleep_for(WaitScope::kInterval);
  }
}

CacheLock::~CacheLock() { unlink(path_.c_str()); }

std::string read_cache_file(const std::string& path, uint64_t most_bytes) {
  const File file(path);
  std::string bytes(std::min(most_bytes, file.stamp_at_open().size), '\0');
  file.read(0, {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()});
  return bytes;
}

void write_cache_file(const std::string& path, std::string_view bytes) {
  const std::string partial = beside(path, concat(".", std::random_device()()));
  const auto check = [&](bool is_done) {
    if (is_done) return;
    const int code = errno;
    unlink(partial.c_str());
    throw_io_error(path, code);
  };
  const Descriptor file(partial, O_WRONLY | O_EXCL);
  check(file.number >= 0);
  while (!bytes.empty()) {
    const ssize_t count = write(file.number, bytes.data(), bytes.size());
    check(count >= 0 || errno == EINTR);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  check(fsync(file.number) == 0 && rename(partial.c_str(), path.c_str()) == 0);
}

std::string with_checksum(std::string_view body) {
  std::string checksum(sizeof(uint64_t), '\0');
  store(checksum.data(), hash_bytes(as_bytes(body), 0));
  return concat(checksum, body);
}

Bytes without_checksum(Bytes bytes) {
  ByteCursor cursor(bytes);
  const auto checksum = load<uint64_t>(cursor.take(sizeof(uint64_t)).data());
  const Bytes body = cursor.take(cursor.remaining());
  if (hash_bytes(body, 0) != checksum) throw Malformed("its checksum does not match");
  return body;
}

}  // namespace stoker
