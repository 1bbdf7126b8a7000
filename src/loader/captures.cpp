#include "loader/captures.h"

#include <atomic>

#include "base/fork.h"
#include "base/mutex.h"
#include "stoker/loader.h"

namespace stoker {
namespace {

struct Captures {
  /// Held while recording, so that a scope does not begin in the middle of that.
  Mutex mutex;
  std::atomic<int> scopes = 0;
};

}  // namespace

CaptureScope::CaptureScope() {
  auto& captures = process_wide<Captures>();
  const Lock lock(captures.mutex);
  ++captures.scopes;
}

CaptureScope::~CaptureScope() { --process_wide<Captures>().scopes; }

bool is_capture_declared() { return process_wide<Captures>().scopes > 0; }

void record_fences_outside_captures(Device& device) {
  auto& captures = process_wide<Captures>();
  const Lock lock(captures.mutex);
  if (captures.scopes <= 0) device.record_fences();
}

}  // namespace stoker
