#pragma once

namespace stoker {

/// What readers have learnt of where rows lie in the files. Each format keeps its own kind, which
/// is thread-safe.
class SeekIndex {
 public:
  SeekIndex() = default;
  SeekIndex(const SeekIndex&) = delete;
  SeekIndex& operator=(const SeekIndex&) = delete;
  virtual ~SeekIndex() = default;
};

}  // namespace stoker
